"""Delimited text files, as spreadsheets save and open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rba_gym.arrays import FilePath
from rba_gym.storage import atomic_write

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEAD_CHARACTERS = 200_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def read_table(path: FilePath, columns: Sequence[str]) -> Rows:
    """The named cells of every filled row below the header."""
    (_, _, header), rows = _header_and_rows(path, columns, lambda found: found == len(columns))
    places = [header.index(column) for column in columns]
    table = [(line, [row[i] for i in places]) for line, row in rows]
    return [(line, cells) for line, cells in table if any(cells)]


def read_numbers(path: FilePath, names: Sequence[str]) -> list[tuple[int, dict[str, float]]]:
    """Each row's line, and its filled cells in whichever of the columns `names` there are."""
    known = {folded(name): name for name in names}
    (_, _, header), rows = _header_and_rows(path, list(known), bool)
    table = []
    for line, cells in rows:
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


def find_header(path: FilePath, column: str) -> tuple[str, int, list[str]]:
    """The separator, and the header's line and names, from the start of a table of any size."""
    return _header_and_rows(path, [column], bool, _HEAD_CHARACTERS)[0]


def _header_and_rows(
    path: FilePath, columns: Sequence[str], enough: Callable[[int], bool], size: int = -1
) -> tuple[tuple[str, int, list[str]], Rows]:
    """The row that names most of the columns, and the padded rows below it that differ from it."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = unicodedata.normalize("NFC", file.read(size))
    except UnicodeDecodeError as error:
        raise ValueError(f"{str(path)!r} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    most, place, header = 0, ("", 0), list[str]()
    for separator in ";,\t|":  # A lone column is then not split at its decimal commas.
        with suppress(csv.Error):
            for line, cells in _rows(text[:_HEAD_CHARACTERS], separator):
                if (found := len({cell.casefold() for cell in cells} & set(columns))) > most:
                    most, place, header = found, (separator, line), [x.casefold() for x in cells]
                if most == len(columns):
                    break
    if not enough(most):
        raise ValueError(
            f"{str(path)!r} has no header row with the columns {', '.join(columns)}. Add one, "
            "separated by commas, semicolons or tabs."
        )
    for column in columns:
        if header.count(column) > 1:
            raise ValueError(f"{str(path)!r} has two columns named {column!r}. Remove one.")
    try:
        below = [(line, row) for line, row in _rows(text, place[0]) if line > place[1]]
    except csv.Error as error:
        raise ValueError(f"{str(path)!r} cannot be read ({error}). Check its quotes.") from error
    padded = ((line, row + [""] * (len(header) - len(row))) for line, row in below)
    return (*place, header), [
        (line, row) for line, row in padded if [x.casefold() for x in row] != header
    ]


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
