"""Data that is read in chunks, as often as needed, and never held whole."""

import functools
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cloudpickle
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from linreg.errors import DataError, LinregError
from linreg.extras import require
from linreg.progress import progress
from linreg.tables.table import ColumnTable, Table, as_table

CHUNK_ROWS = 2**18
_FAN_IN = 8

Summarize = Callable[[Table, str], Any]  # a chunk and its name
Merge = Callable[[Any, Any], Any]


class Source(ABC):
    """``header`` has the names of the columns."""

    name: str
    header: Table

    @abstractmethod
    def reduce(
        self, columns: Sequence[str], summarize: Summarize, merge: Merge, first_only: bool = False
    ) -> Any:
        """Summarize each chunk that has rows and merge in order. None if there is no such chunk.

        Summaries merge in a tree, and Dask may run a merge twice, so ``merge`` has to be
        associative and to leave its arguments as they are.
        """


class _LocalSource(Source):
    @abstractmethod
    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        """Each chunk with its name."""

    def reduce(
        self, columns: Sequence[str], summarize: Summarize, merge: Merge, first_only: bool = False
    ) -> Any:
        # Runs of equally many chunks merge, as digits carry. A summary that grows with the rows
        # is then copied once for each doubling, and not once for each chunk.
        runs: list[tuple[int, Any]] = []
        with progress("Reading", "rows") as bar:
            for table, name in self.chunks(columns):
                size, summary = 1, _summarize(summarize, table, name)
                bar.update(len(table))
                if first_only and summary is not None:
                    return summary
                while runs and runs[-1][0] == size:
                    size, summary = 2 * size, _merge_all(merge, runs.pop()[1], summary)
                runs.append((size, summary))
        return _merge_all(merge, *(summary for _, summary in runs))


class _FunctionSource(_LocalSource):
    def __init__(self, function: Callable[[], Iterable[Any]]) -> None:
        self.function, self.name = function, f"The source {getattr(function, '__name__', '')}()"
        first = next((table for table in self._tables() if len(table)), None)
        if first is None:
            raise DataError(f"{self.name} gave no rows.")
        self.header = first.part(first.names, np.arange(min(len(first), 50)))

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.__dict__)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(cloudpickle.loads(state))

    def _tables(self) -> Iterator[Table]:
        frames = self.function()
        if not isinstance(frames, Iterator | list | tuple):
            frames = [frames]
        return (as_table(frame, lasting=False) for frame in frames)

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        started = False
        for number, table in enumerate(self._tables(), 1):
            if len(table) and not started:
                # A shared iterator would otherwise lose its first chunks without a trace.
                started, rows = True, np.arange(min(len(table), len(self.header)))
                shared = [name for name in columns if name in table.names]
                if (
                    not table.part(shared, rows)
                    .frame()
                    .equals(self.header.part(shared, rows).frame())
                ):
                    raise changed(self, "it starts with other rows")
            yield table, f"chunk {number}"
        if not started:
            raise changed(self, "it is now empty")


class _ArrowSource(_LocalSource):
    def __init__(self, data: Any) -> None:
        self.name, self._open = "The dataset", None
        if isinstance(data, str | os.PathLike | list):
            paths = list(map(os.path.abspath, data if isinstance(data, list) else [data]))
            self.name = f"The Parquet source {str(data)!r}"
            if absent := [path for path in paths if not os.path.exists(path)]:
                raise DataError(f"There is no file or folder {absent[0]!r}. Check the path.")
            datasets = require("pyarrow.dataset")
            cure = " Only Parquet is read by path; read other files with pandas."
            source = paths if isinstance(data, list) else paths[0]
            self._open = functools.partial(datasets.dataset, source, partitioning="hive")
            data = self._guarded(self._open, cure)
        self.dataset = data
        self.header = ColumnTable({name: [] for name in data.schema.names}, 0)
        if not self.header.names:
            raise DataError(f"{self.name} has no files.")

    def _guarded(self, read: Callable[[], Any], cure: str = "") -> Any:
        try:
            return read()
        except (OSError, require("pyarrow").ArrowException) as error:
            raise DataError(f"{self.name} cannot be read: {error}{cure}") from error

    def _with_common_types(self, columns: Sequence[str]) -> Any:
        """pyarrow would cast every file to the first one's types, and fill absent columns."""
        arrow, dataset = require("pyarrow"), self.dataset
        schema, holders = dataset.schema, {}
        files = {
            path: self._guarded(functools.partial(dataset.format.inspect, path, dataset.filesystem))
            for path in getattr(dataset, "files", ())
        }
        for path, own in files.items():
            holders.update({name: path for name in columns if name in own.names})
        for path, own in files.items():
            for name in holders:
                if name not in own.names:
                    raise DataError(f"The file {path!r} has no column {name!r}, but others do.")
                pair = [arrow.schema([each.field(name)]) for each in (schema, own)]
                try:
                    common = arrow.unify_schemas(pair, promote_options="permissive").field(0)
                except arrow.ArrowException as error:
                    raise DataError(
                        f"The column {name!r} is {own.field(name).type} in {path!r}, but "
                        f"{schema.field(name).type} in earlier files. Write it with one type."
                    ) from error
                schema = schema.set(schema.get_field_index(name), common)
        # A dataset of the user's keeps its own schema, and its filter.
        return self._open(schema) if self._open and schema != dataset.schema else dataset

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        arrow, dataset = require("pyarrow"), self._with_common_types(columns)
        options = {"batch_size": CHUNK_ROWS, "batch_readahead": 2, "fragment_readahead": 1}
        batches, start = dataset.scanner(columns=list(columns), **options).scan_batches(), 0
        while (tagged := self._guarded(lambda: next(batches, None))) is not None:
            table = as_table(arrow.Table.from_batches([tagged.record_batch]))
            table.index = pd.RangeIndex(start, start := start + len(table))
            yield table, getattr(tagged.fragment, "path", "the dataset")


class _PolarsSource(_LocalSource):
    def __init__(self, frame: Any) -> None:
        self.frame, self.name = frame, "The LazyFrame"
        self.header = ColumnTable({name: [] for name in self._guarded(frame.collect_schema)}, 0)

    def _guarded(self, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except (OSError, sys.modules["polars"].exceptions.PolarsError) as error:
            raise DataError(f"{self.name} cannot be read: {error}") from error

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[Table, str]]:
        selected = self.frame.select(sys.modules["polars"].selectors.by_name(*columns))
        batches, start = iter(selected.collect_batches(chunk_size=CHUNK_ROWS)), 0
        while (batch := self._guarded(lambda: next(batches, None))) is not None:
            table = as_table(batch)
            table.index = pd.RangeIndex(start, start := start + len(table))
            yield table, f"rows {table.index.start:,} to {start:,}"


class DaskSource(Source):
    """Workers summarize partitions and merge them in a tree; only the total comes back."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.name = frame.copy(), "The Dask DataFrame"
        self.header = ColumnTable({label: [] for label in frame.columns}, 0)

    def reduce(
        self, columns: Sequence[str], summarize: Summarize, merge: Merge, first_only: bool = False
    ) -> Any:
        delayed = require("dask").delayed
        labels = [self.header.labels[self.header.names[name]] for name in columns]
        partitions = self.frame[labels].to_delayed()[: 1 if first_only else None]
        # One node of the graph holds the work, so that it is not copied for each partition.
        work = delayed(functools.partial(_summarize, summarize), traverse=False)
        level = [
            delayed(_run)(work, partition, f"partition {number}")
            for number, partition in enumerate(partitions)
        ]
        join = delayed(functools.partial(_merge_all, merge))
        while len(level) > 1:
            level = [join(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def _run(work: Callable[[Table, str], Any], partition: Any, name: str) -> Any:
    return work(as_table(partition, lasting=False), name)


def _summarize(summarize: Summarize, table: Table, name: str) -> Any:
    try:
        return summarize(table, name) if len(table) else None
    except LinregError as error:
        raise type(error)(f"In {name}: {error}") from error


def _merge_all(merge: Merge, *summaries: Any) -> Any:
    present = [summary for summary in summaries if summary is not None]
    return functools.reduce(merge, present) if present else None


def changed(source: Source, how: str) -> DataError:
    """The error for a source that does not repeat itself."""
    return DataError(
        f"{source.name} gave different rows on another pass: {how}. It must give the same rows "
        "in the same order every time: open files anew, seed generators and sort queries."
    )


def as_source(data: Any) -> Source | None:
    """The chunked source that ``data`` is, or None if it is in memory."""
    if isinstance(data, pd.DataFrame | Table):
        return None
    if isinstance(data, Source):
        return data
    if nw.dependencies.is_dask_dataframe(data):
        return DaskSource(data)
    if nw.dependencies.is_polars_lazyframe(data):
        return _PolarsSource(data)
    is_paths = isinstance(data, list) and data and isinstance(data[0], str | os.PathLike)
    is_dataset = type(data).__module__.startswith("pyarrow._dataset")
    if is_paths or is_dataset or isinstance(data, str | os.PathLike):
        return _ArrowSource(data)
    if isinstance(data, Iterator):
        raise DataError(
            "An iterator can be read only once. Pass a function that makes a new one, such as "
            "lambda: pd.read_csv(path, chunksize=100_000)."
        )
    return _FunctionSource(data) if callable(data) else None
