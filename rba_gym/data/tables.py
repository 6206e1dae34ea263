"""Delimited text files, as spreadsheets save and open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rba_gym.arrays import FilePath
from rba_gym.storage import atomic_write

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEAD_CHARACTERS = 200_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


class Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


def read_table(path: FilePath, columns: Sequence[str]) -> Rows:
    """The named cells of every filled row below the header."""
    header = find_header(path, columns)
    places = [header.names.index(column) for column in columns]
    table = [(line, [row[i] for i in places]) for line, row in _rows_below(path, header)]
    return [(line, cells) for line, cells in table if any(cells)]


def read_numbers(path: FilePath, names: Sequence[str]) -> list[tuple[int, dict[str, float]]]:
    """Each row's line, and its filled cells in whichever of the columns `names` there are."""
    known = {folded(name): name for name in names}
    found = find_header(path, list(known), needed=1)
    header, table = found.names, []
    for line, cells in _rows_below(path, found):
        numbers = {}
        for place, cell in enumerate(cells):
            column = header[place] if place < len(header) else ""
            value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None
            where = f"Line {line} of {str(path)!r} has {cell!r}"
            if column in known and value is not None:
                numbers[known[column]] = value
            elif column in known and cell:
                raise ValueError(f"{where} under {column!r}. Write a number, or leave it empty.")
            elif value is not None and place >= len(header):
                raise ValueError(f"{where} beyond the header. Put decimal commas in quotes.")
            elif value is not None and column and value % 1:  # Whole numbers may number the rows.
                raise ValueError(f"{where} under {column!r}, which is not one of {list(names)}.")
        if numbers:
            table.append((line, numbers))
    return table


def find_header(path: FilePath, columns: Sequence[str], needed: int | None = None) -> Header:
    """The row near the start that names most of the columns. By default all are `needed`."""
    text, most, header = _text(path, _HEAD_CHARACTERS), 0, Header("", 0, [])
    for separator in ";,\t|":  # A lone column is then not split at its decimal commas.
        with suppress(csv.Error):
            for line, cells in _rows(text, separator):
                names = [cell.casefold() for cell in cells]
                if (found := len(set(names) & set(columns))) > most:
                    most, header = found, Header(separator, line, names)
                if most == len(columns):
                    break
    if most < (needed or len(columns)):
        raise ValueError(
            f"{str(path)!r} has no header row with the columns {', '.join(columns)}. Add one, "
            "separated by commas, semicolons or tabs."
        )
    for column in columns:
        if header.names.count(column) > 1:
            raise ValueError(f"{str(path)!r} has two columns named {column!r}. Remove one.")
    return header


def _rows_below(path: FilePath, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Padded to the header's length, and without any repeats of it."""
    try:
        for line, row in _rows(_text(path), header.separator):
            row += [""] * (len(header.names) - len(row))
            if line > header.line and [cell.casefold() for cell in row] != header.names:
                yield line, row
    except csv.Error as error:
        raise ValueError(f"{str(path)!r} cannot be read ({error}). Check its quotes.") from error


def _text(path: FilePath, size: int = -1) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return unicodedata.normalize("NFC", file.read(size))
    except UnicodeDecodeError as error:
        raise ValueError(f"{str(path)!r} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [_as_typed(cell) for cell in row]) for row in reader)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _as_typed(cell: str) -> str:
    cell = cell.strip()
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def write_table(path: FilePath, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(_for_spreadsheet, row) for row in (columns, *rows)
    )
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to see UTF-8.


def _for_spreadsheet(cell: object) -> object:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    return "" if cell != cell else cell  # NaN.
