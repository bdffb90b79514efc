"""What a frame was before it was written: its index, and the types that Parquet loses.

pandas records both in a file's metadata, which is the dict that these functions take.
"""

import datetime
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import pandas as pd

Metadata = Mapping[str, Any]

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# No number is written with a leading zero, so 01 is a code.
_INTEGER = r"0|-?[1-9]\d*"
_FLOAT = r"-?((0|[1-9]\d*)(\.\d+)?([eE][+-]\d+)?|inf)|nan|NaN"
_DATE = r"\d{4}-\d\d-\d\d"


def index_columns(metadata: Metadata | None) -> frozenset[str]:
    """The columns that hold the index. A range is described by a dict, and has none."""
    described = (metadata or {}).get("index_columns", ())
    return frozenset(name for name in described if isinstance(name, str))


def is_unnamed_index(name: str) -> bool:
    """Whether pandas or Dask made up this name for an index, which shows it without metadata."""
    return name.startswith("__index_level_") or name == "__null_dask_index__"


def column_records(metadata: Metadata | None) -> dict[str, Metadata]:
    """The record of each column, in the frame's order."""
    return {c.get("field_name", c["name"]): c for c in (metadata or {}).get("columns", ())}


def is_categorical(record: Metadata) -> bool:
    """Whether the column was a Categorical."""
    return record.get("pandas_type") == "categorical"


def path_keys(path: str, root: str = "") -> dict[str, str | None]:
    """The partition keys that folders such as ``region=01`` give the file, below ``root``."""
    folders = PurePath(os.path.dirname(path).removeprefix(root)).parts
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {name: None if text == _NULL_KEY else text for name, text in pairs}


def typed_keys(texts: Sequence[str | None], record: Metadata) -> pd.Series:
    """The values of one key, in the type on record, or else in the one that they all spell."""
    keys = pd.Series(texts, dtype="string")
    was = {record.get("pandas_type"), record.get("numpy_type")}
    if was & {"unicode", "str", "string", "bytes"}:
        return keys
    try:
        values = _parsed(keys, record)
    except ValueError:  # 2020-13-45, or an integer past 64 bits
        values = keys
    return values.astype("category") if is_categorical(record) else values


def _parsed(keys: pd.Series, record: Metadata) -> pd.Series:
    def spell(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text) for text in keys.dropna())

    if spell("[Tt]rue|[Ff]alse"):
        return keys.str.lower() == "true"
    if spell(_INTEGER) and not record.get("pandas_type", "").startswith("float"):
        return pd.Series([None if text is pd.NA else int(text) for text in keys], dtype=object)
    if spell(_FLOAT):
        numbers = keys.fillna("nan").map(float)
        # Versions 1.1 and 1.10 are not one number.
        return numbers if numbers.nunique() == keys[numbers.notna()].nunique() else keys
    if spell(_DATE):
        return keys.map(datetime.date.fromisoformat, na_action="ignore")
    if spell(_DATE + r"[ T]\d\d:.*"):
        has_zone = not spell(r".{11}[\d:.]*")
        times = pd.to_datetime(keys, format="ISO8601", utc=has_zone)
        zone = (record.get("metadata") or {}).get("timezone")
        return times.dt.tz_convert(zone) if has_zone and zone else times
    return keys
