"""A CSV, TSV or Parquet file as a lazy table of text, with a column for each role."""

import codecs
import csv
import gzip
import mmap
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from slate_env.importing.columns import Roles
from slate_env.importing.header import find_header
from slate_env.storage.files import PathLike

_HEAD_BYTES = 2**16  # the header must be within these
_POLARS_PROCESS: dict[str, int] = {}  # the one that started its threads, which a fork loses
_READING_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    UnicodeDecodeError,
    csv.Error,
)
_IF_TEXT = "if quotes are plain text in this file, say --quotes no"
FAULTS = {
    "too_long": "it has more cells than there are columns",
    "swallows": f"a quoted cell here seems to hold whole rows; {_IF_TEXT}, and else --quotes yes",
}


@dataclass(frozen=True)
class Source:
    name: str
    # The roles, every column by its number, "row" from 1 as an editor counts, "blank" and FAULTS.
    frame: pl.LazyFrame
    header: list[str]
    columns: dict[str, str]  # the file's name for each role
    named: Collection[str]  # the roles whose columns the user chose
    alternatives: dict[str, list[int]]  # for each role, unread columns whose names suggest it
    lines_above: int = 0  # the header
    padded: bool = False  # a space follows each separator of the header
    time_type: pl.DataType | None = None  # in Parquet; the text of a date or a span is its ticks


@contextmanager
def open_source(
    path: PathLike, roles: Roles, encoding: str, quotes: bool | None
) -> Iterator[Source]:
    """Within the block, a failure to read becomes a ValueError that names the file and the row."""
    if _POLARS_PROCESS.setdefault("id", os.getpid()) != os.getpid():
        raise RuntimeError(
            "this process was forked after a table was imported, and Polars would hang in it: "
            'start workers with multiprocessing.get_context("spawn")'
        )
    with tempfile.TemporaryDirectory(prefix="slate-env-") as folder:
        plain = _unpacked(Path(path), Path(folder, "unpacked"))
        is_parquet = _starts_with(plain, b"PAR1")
        if not is_parquet:
            plain = _in_utf_8(plain, encoding, Path(folder, "recoded"), str(path))
        try:
            if is_parquet:
                yield _parquet(plain, str(path), roles)
            else:
                yield _text(plain, str(path), roles, quotes, Path(folder, "line"))
        except _READING_ERRORS as error:
            fault = "the Parquet file is cut off or damaged" if is_parquet else _first_fault(plain)
            raise ValueError(f"{path}: {fault or str(error).splitlines()[0]}") from None


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _unpacked(path: Path, scratch: Path) -> Path:
    if not _starts_with(path, b"\x1f\x8b"):
        return path
    lines = 0
    try:
        with gzip.open(path) as packed, scratch.open("wb") as plain:
            while block := packed.read1(2**20):
                plain.write(block)
                lines += block.count(b"\n")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise ValueError(f"{path}: the file is cut off or damaged at row {lines + 1}") from None
    return scratch


def _in_utf_8(path: Path, encoding: str, scratch: Path, name: str) -> Path:
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return path
        with path.open(encoding=encoding) as text, scratch.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{name} cannot be read as {encoding}: {error}") from None
    return scratch


def _parquet(path: Path, name: str, roles: Roles) -> Source:
    frame = pl.scan_parquet(path.absolute(), glob=False)
    types = frame.collect_schema()
    header = types.names()
    found = roles.assign(header, name)
    alternatives = roles.alternatives(header, found)
    cells = {}
    for role, index in found.items():
        if (kind := types[header[index]]).is_nested():
            raise ValueError(f"{name}: {header[index]!r} holds {kind}, and not one value a row")
        cells[role] = _as_text(pl.nth(index), kind, role)
    cells |= {str(i): _as_text(pl.nth(i), kind) for i, kind in enumerate(types.dtypes())}
    frame = frame.select(
        **cells, blank=pl.all_horizontal(pl.all().is_null()), **dict.fromkeys(FAULTS, False)
    )
    columns = {role: header[index] for role, index in found.items()}
    frame, time_type = frame.with_row_index("row", 1), types.get(columns.get("time", ""))
    return Source(name, frame, header, columns, roles.named, alternatives, time_type=time_type)


def _as_text(cell: pl.Expr, kind: pl.DataType, role: str | None = None) -> pl.Expr:
    if kind.is_nested():  # never read, only compared
        cell = cell.hash()
    elif kind.is_temporal() and kind != pl.Time and (role == "time" or kind == pl.Duration):
        cell = cell.to_physical()
    elif kind == pl.Binary and role not in ("item", "user"):  # such as UUIDs
        cell = cell.bin.encode("hex")
    elif kind.is_float():
        cell = cell.fill_nan(None)
    return cell.cast(pl.String)


def _text(path: Path, name: str, roles: Roles, quotes: bool | None, scratch: Path) -> Source:
    with path.open("rb") as file:
        head = codecs.getincrementaldecoder("utf-8-sig")().decode(file.read(_HEAD_BYTES))
        file.seek(max(path.stat().st_size - _HEAD_BYTES, 0))
        tail = re.split(r"\r\n|[\r\n]", file.read().decode(errors="replace"))
    line_end = "\r" if "\r" in head and "\n" not in head else "\n"
    number, separator, header, skipped = find_header(head.split(line_end), name, roles, scratch)
    found, width = roles.assign(header, f"{name}, row {number}"), len(header)
    if not re.search(r"\S", "".join(head.split(line_end)[skipped:])) and len(head) < _HEAD_BYTES:
        raise ValueError(f"{name} has a header and no rows")

    frame = pl.scan_csv(
        path.absolute(),
        has_header=False,
        separator=separator,
        eol_char=line_end,
        quote_char=None if quotes is False else '"',
        skip_lines=skipped,
        schema={str(index): pl.String for index in range(width + 1)},  # one more, to see long rows
        truncate_ragged_lines=True,
        missing_columns="insert",
        glob=False,
    )
    cells = [pl.nth(index) for index in range(width + 1)]
    alone = pl.all_horizontal(cell.is_null() for cell in cells[1:])  # the first cell is

    def has_text(cell: pl.Expr) -> pl.Expr:
        return (cell.str.strip_chars() != "").fill_null(False)

    def swallows(cell: pl.Expr) -> pl.Expr:
        """As two stray quotes do: the cell has just the separators of one or more of its lines."""
        ends, separators = (cell.str.count_matches(x, literal=True) for x in (line_end, separator))
        return (
            (ends > 0)
            & (separators > 0)
            & (separators % (width - 1) == 0)
            & (separators <= ends * (width - 1))
        ).fill_null(False)

    alternatives = roles.alternatives(header, found)
    frame = frame.select(
        **{role: cells[index] for role, index in found.items()},
        **{str(index): cells[index] for index in range(width)},
        blank=alone & ~has_text(pl.when(alone).then(cells[0])),
        too_long=has_text(cells[-1]),
        swallows=pl.any_horizontal(map(swallows, cells))
        if quotes is None and _has_quote(path)
        else False,
    ).with_row_index("row", skipped + 1)
    ends_in_an_id = width - 1 in (found.get("time"), found.get("item"))
    if _is_cut_off(tail, separator, width, ends_in_an_id):
        rows = frame.select(pl.col("row").max()).collect().item()
        raise ValueError(
            f"{name}, row {rows}: the file is cut off after {tail[-1][-60:]!r}. If it is whole, "
            "end it with a line break"
        )
    columns = {role: header[index].strip() for role, index in found.items()}
    padded = all(cell[:1] == " " for cell in header[1:])
    return Source(name, frame, header, columns, roles.named, alternatives, number - 1, padded)


def _has_quote(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"') >= 0


def _is_cut_off(tail: list[str], separator: str, width: int, compare_last_cell: bool) -> bool:
    """The last line has no end, and too few cells or a last cell that alone is short."""
    if not tail[-1].strip() or tail[-1].count('"') % 2:
        return False
    *others, last = (
        next(csv.reader([line], delimiter=separator)) for line in tail[1:][-50:] or tail
    )
    lengths = {len(cells[-1]) for cells in others if cells}
    alone = len(others) >= 5 and len(lengths) == 1 and len(last[-1]) < min(lengths)
    return len(last) < width or (compare_last_cell and alone)


def _first_fault(path: Path) -> str | None:
    """Polars says what went wrong, and not where."""
    opened = None
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                text = line.decode()
            except UnicodeDecodeError:
                return (
                    f"row {number} is not UTF-8 text: save the file as CSV in UTF-8, or give its "
                    "encoding, such as --encoding cp1252 or --encoding utf-16"
                )
            if not opened and (
                text.count('"') % 2 or re.search(r'"[^",;|\t]+"[^",;|\t\r\n]', text)
            ):
                opened = number
    return (
        f"row {opened} opens a quote that does not close with its cell; {_IF_TEXT}"
        if opened
        else None
    )
