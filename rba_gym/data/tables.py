"""Delimited text files, as spreadsheets save and open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from rba_gym.arrays import FilePath
from rba_gym.storage import atomic_write

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_table(path: FilePath, columns: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The line number and the named cells of every filled row below the header."""
    try:
        text = unicodedata.normalize("NFC", Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{str(path)!r} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(rows):
            header = [cell.casefold() for cell in cells]
            if set(columns) <= set(header):
                return _named_cells(path, header, rows[index + 1 :], columns)
    raise ValueError(
        f"{str(path)!r} has no header row with the columns {', '.join(columns)}. Add one, "
        "separated by commas, semicolons or tabs."
    )


def _named_cells(
    path: FilePath, header: list[str], rows: list[tuple[int, list[str]]], columns: Sequence[str]
) -> list[tuple[int, list[str]]]:
    for column in columns:
        if header.count(column) > 1:
            raise ValueError(f"{str(path)!r} has two columns named {column!r}. Remove one.")
    places = [header.index(column) for column in columns]
    table = [(line, [row[i] if i < len(row) else "" for i in places]) for line, row in rows]
    return [
        (line, [cell.removeprefix("'") if _FORMULA.match(cell) else cell for cell in cells])
        for line, cells in table
        if any(cells) and [cell.casefold() for cell in cells] != list(columns)
    ]


def write_table(path: FilePath, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in (columns, *rows)
    )
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to see UTF-8.
