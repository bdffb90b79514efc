"""The files that paths name, and whether their names put them in an order."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from linreg.data.written import path_keys
from linreg.errors import DataError, listing

Path = str | os.PathLike[str]

_ORDER_CURE = "Pass a list of the files in order, or a polars or DuckDB query that sorts by time."
# pandas' reader of each other format, its arguments, and whether it can read in chunks.
_READERS: dict[str, tuple[str, str, bool]] = {
    suffix: reader
    for suffixes, reader in {
        ".csv .txt .dat": ("read_csv", "", True),
        ".tsv .tab": ("read_csv", r", sep='\t'", True),
        ".jsonl .ndjson": ("read_json", ", lines=True", True),
        ".dta": ("read_stata", "", True),
        ".sas7bdat .xpt": ("read_sas", "", True),
        ".json": ("read_json", "", False),
        ".xlsx .xlsm .xls .ods": ("read_excel", "", False),
        ".feather .arrow": ("read_feather", "", False),
        ".sav": ("read_spss", "", False),
    }.items()
    for suffix in suffixes.split()
}


class Files(NamedTuple):
    """Absolute paths in the order of reading."""

    paths: list[str]
    root: str  # partition keys are the folders below it
    why_unordered: str | None


def find_files(given: Sequence[Path]) -> Files:
    """Files, folders and patterns in the order given, and the files of each in natural order."""
    if "" in given:
        raise DataError("The path is empty. For the current folder write '.'.")
    places = [os.path.abspath(os.path.expanduser(path)) for path in given]
    groups = [sorted(_expand(place), key=natural) for place in places]
    paths = [path for group in groups for path in group]
    folders = [*filter(os.path.isdir, places), *map(os.path.dirname, paths)]
    reason = next(filter(None, map(why_no_order, groups)), None)
    return Files(paths, os.path.commonpath(folders), reason)


def _expand(place: str) -> set[str]:
    if os.path.isfile(place):
        return {place}
    matches = [place] if os.path.isdir(place) else glob.glob(place, recursive=True)
    if not matches:
        raise DataError(f"There is no file or folder {place!r}. Check the path.")
    below = (os.path.join(glob.escape(match), "**") for match in filter(os.path.isdir, matches))
    found = [*matches, *(path for each in below for path in glob.glob(each, recursive=True))]
    # Writers keep their own records in _SUCCESS, _metadata and _temporary/.
    named = set(PurePath(place).parts)
    files = {
        path
        for path in filter(os.path.isfile, found)
        if not any(p.startswith("_") and "=" not in p for p in set(PurePath(path).parts) - named)
    }
    if not files:
        raise DataError(f"{place!r} has no files.")
    return files


def natural(path: str) -> tuple[list[str | int], str]:
    """A sort key that puts part.2 before part.10."""
    pieces = re.split(r"(\d+)", path)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path


def why_no_order(paths: Sequence[str]) -> str | None:
    """Names give an order if they differ only in one number, or in a date with the year first."""
    if len(paths) < 2:
        return None
    keys = [path_keys(path) for path in paths]
    if varying := [name for name in keys[0] if any(k.get(name) != keys[0][name] for k in keys)]:
        return f"its rows are grouped into folders by {listing(varying)}. {_ORDER_CURE}"
    root = os.path.commonpath(paths)
    names = [path.removeprefix(root).lstrip("/\\") for path in paths]
    if len({re.sub(r"\d+", "0", name) for name in names}) == 1:
        numbers = list(zip(*(re.findall(r"\d+", name) for name in names)))
        changing = [at for at, each in enumerate(numbers) if len(set(each)) > 1]
        has_year_first = any(re.match(r"(19|20)\d\d", n[0]) for n in numbers[: changing[0] + 1])
        if len(changing) == 1 or has_year_first:
            return None
    return f"the names of its files ({listing(names, 2)}) do not give one. {_ORDER_CURE}"


def refuse_other_formats(paths: Sequence[str]) -> None:
    """Show how to read a file whose name says that it is not Parquet."""
    for path in paths:
        suffix = PurePath(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", path.lower())).suffix
        if suffix in _READERS:
            reader, options, has_chunks = _READERS[suffix]
            call = f"pd.{reader}({path!r}{options}"
            chunked = f", or for a file beyond memory lambda: {call}, chunksize=100_000)"
            raise DataError(
                f"Only Parquet is read by path, and this is a {suffix} file. "
                f"Pass {call}){chunked if has_chunks else ''}."
            )
