"""Queries that polars or DuckDB runs anew for each pass. Their plans say if rows have an order."""

import functools
import glob
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd

from linreg.data.chunks import CHUNK_ROWS, LocalSource, reading
from linreg.data.columns import kind_of, normalize
from linreg.data.table import ColumnTable, Table, as_table, refuse_repeated
from linreg.data.written import column_records, index_columns, path_keys, typed_keys
from linreg.errors import DataError, UnavailableError
from linreg.extras import require

# Steps of a polars plan, which is printed from the last step to the first.
_FIRST_FILE = re.compile(r"^\s*Parquet SCAN \[(.+?)(?:, |\]$)", re.MULTILINE)
_SORT = re.compile(r"^\s*SORT BY", re.MULTILINE)
_BRANCHES = re.compile(r"^\s*(UNION|HCONCAT)", re.MULTILINE)
_SHUFFLE = re.compile(r"^\s*((AGGREGATE|UNIQUE)\[maintain_order: false|\w+ JOIN)", re.MULTILINE)
_SEVERAL_FILES = re.compile(r"^\s*\w+ SCAN \[.*, ", re.MULTILINE)

_QUOTED_FILES = re.compile(r"""['"]([^'"]+\.parquet)['"]""")  # in SQL
# Steps of a DuckDB plan.
_SORTS = ("ORDER_BY", "TOP_N")
_KEEP_ORDER = ("PROJECTION", "FILTER", "LIMIT", "STREAMING_LIMIT", "STREAMING_WINDOW")


class PolarsSource(LocalSource):
    """A LazyFrame."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.name = frame, "The LazyFrame"
        self.misread: dict[str, str | None] = {}  # partition keys, each with one of its values
        with self._reading():
            schema, self.plan = frame.collect_schema(), frame.explain(optimized=False)
            self.header = ColumnTable({name: [] for name in schema}, 0)
            for path in filter(os.path.isfile, _FIRST_FILE.findall(self.plan)):
                self._recall(path, schema)

    def _reading(self) -> AbstractContextManager[None]:
        errors = sys.modules["polars"].exceptions
        return reading(self.name, errors.PolarsError, errors.PanicException)

    def _recall(self, path: str, schema: Any) -> None:
        """Take what pandas recorded in a scanned file, which polars ignores."""
        text = sys.modules["polars"].read_parquet_metadata(path).get("pandas", "{}")
        metadata = json.loads(text)
        self.header.stored_index |= index_columns(metadata)
        for name, key in path_keys(path).items():
            written = normalize(typed_keys([key], column_records(metadata).get(name, {})))
            is_number = name in schema and schema[name].is_numeric()
            is_cast = f'col("{name}").strict_cast' in self.plan
            if is_number and not is_cast and kind_of(written) in ("text", "category"):
                self.misread[name] = key

    def why_unordered(self) -> str | None:
        after_sort = _SORT.split(self.plan)[0]
        steps = self.plan if _BRANCHES.search(after_sort) else after_sort
        if _SHUFFLE.search(steps):
            return "it joins or groups rows. End the query with .sort() by time."
        if _SEVERAL_FILES.search(steps):
            return (
                "it scans several files, and polars puts file 10 before file 2. End the query "
                "with .sort() by time."
            )
        return None

    @functools.cached_property
    def _rows(self) -> int:
        return self.frame.select(sys.modules["polars"].len()).collect(engine="streaming").item()

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        for name in columns:
            if name in self.misread:
                raise DataError(
                    f"The partition key {name!r} was written as labels, such as "
                    f"{self.misread[name]!r}, but polars reads numbers. Pass the path of the "
                    f"folder, or scan it with hive_schema={{{name!r}: pl.String}}."
                )
        selected = self.frame.select(sys.modules["polars"].selectors.by_name(*columns))
        rows = 0
        with self._reading():
            for table, name in _numbered(selected.collect_batches(chunk_size=CHUNK_ROWS)):
                rows += len(table)
                yield table, name
            # When a reader of polars panics, the batches end as if they were complete.
            if rows != self._rows:
                raise DataError(
                    f"{self.name} gave {rows:,} of its {self._rows:,} rows, so a file is damaged "
                    "or has changed. Read each one with pl.read_parquet to find it."
                )


class DuckDBSource(LocalSource):
    """A relation."""

    def __init__(self, relation: Any) -> None:
        self._relation, self.name = relation, "The DuckDB relation"
        self.header = ColumnTable({name: [] for name in relation.columns}, 0)
        refuse_repeated(self.header.names, relation.columns)
        with self._reading():
            for pattern in _QUOTED_FILES.findall(relation.sql_query()):
                matches = glob.iglob(os.path.expanduser(pattern), recursive=True)
                if path := next(filter(os.path.isfile, matches), None):
                    metadata = require("pyarrow.parquet").read_schema(path).pandas_metadata
                    self.header.stored_index |= index_columns(metadata)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_relation": None}

    @property
    def relation(self) -> Any:
        """The query, unless it was left behind with its connection."""
        if self._relation is None:
            raise UnavailableError(
                "This needs the rows again, and a DuckDB relation is not saved with a fit. Refit."
            )
        return self._relation

    def _reading(self) -> AbstractContextManager[None]:
        return reading(self.name, sys.modules["duckdb"].Error, require("pyarrow").ArrowException)

    def why_unordered(self) -> str | None:
        with self._reading():
            step = json.loads(self.relation.explain(format="json"))[0]
        while step["name"] in _KEEP_ORDER:
            step = step["children"][0]
        return None if step["name"] in _SORTS else "end the query with ORDER BY the time."

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        quoted = ", ".join('"{}"'.format(name.replace('"', '""')) for name in columns)
        with self._reading():
            batches = self.relation.select(quoted).to_arrow_reader(CHUNK_ROWS)
            yield from _numbered(map(_with_ordered_enums, batches))


def _with_ordered_enums(batch: Any) -> Any:
    """An ENUM declares its order, but comes as a dictionary that does not say so."""
    arrow = require("pyarrow")
    columns = [
        arrow.DictionaryArray.from_arrays(column.indices, column.dictionary, ordered=True)
        if arrow.types.is_dictionary(column.type)
        else column
        for column in batch.columns
    ]
    return arrow.table(columns, names=batch.schema.names)


def _numbered(batches: Iterator[Any]) -> Iterator[tuple[Table, str]]:
    start = 0
    for table in map(as_table, batches):
        table.index = pd.RangeIndex(start, start := start + len(table))
        yield table, f"rows {table.index.start:,} to {start:,}"
