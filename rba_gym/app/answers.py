"""The page's label file: an ordinary one, with a column that names each answer's question."""

import threading
from collections.abc import Sequence
from pathlib import Path

from rba_gym.data.labels import UNSURE, Label, Labels
from rba_gym.data.tables import find_header, read_table, write_table
from rba_gym.fingerprints import digest

_COLUMNS = (*Label._fields, "question")


def question_id(attribute: str, clips: Sequence[str]) -> str:
    """The same in every tab and after a restart, so that a repeated answer is recognised."""
    return "q" + digest(repr((attribute, sorted(clips))).encode())[:12]


class Answers:
    """Every change is on disk before its method returns."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._rows: list[list[str]] = []
        self._written: int | None = None
        self._refresh()

    def labels(self) -> Labels:
        with self._lock:
            self._refresh()
            return Labels(tuple(Label(*row[:4]) for row in self._rows if row[3] != UNSURE))

    def questions(self, attribute: str) -> set[frozenset[str]]:
        """The groups of clips that have been answered, and each pair within them."""
        groups: dict[str, set[str]] = {}
        rows = [row for row in self._rows if row[0].casefold() == attribute.casefold()]
        for _, a, b, _, question in rows:
            groups.setdefault(question, set()).update((a, b))
        return {*map(frozenset, groups.values()), *(frozenset(row[1:3]) for row in rows)}

    def of(self, question: str) -> list[list[str]]:
        return [row[:4] for row in self._rows if row[4] == question]

    def add(self, question: str, labels: Sequence[Sequence[str]]) -> bool:
        """Whether these labels are now its answer. A question that has another one keeps that."""
        with self._lock:
            self._refresh()
            if not self.of(question):
                self._write([*self._rows, *([*label, question] for label in labels)])
            return self.of(question) == list(map(list, labels))

    def remove(self, question: str) -> None:
        with self._lock:
            self._refresh()
            self._write([row for row in self._rows if row[4] != question])

    def _write(self, rows: list[list[str]]) -> None:
        write_table(self._path, _COLUMNS, rows)
        self._rows, self._written = rows, self._path.stat().st_mtime_ns

    def _refresh(self) -> None:
        """Take in any edit made outside, as in a spreadsheet."""
        if not self._path.exists() or self._path.stat().st_mtime_ns == self._written:
            return
        if tuple(filter(None, find_header(self._path, ["attribute"]).names)) != _COLUMNS:
            raise ValueError(
                f"{str(self._path)!r} has other columns than the page writes, which would be lost. "
                "Give it after the clips as earlier labels, and choose another --out."
            )
        Labels.read_csv(self._path)  # Names the line of any fault.
        rows = [cells for _, cells in read_table(self._path, _COLUMNS)]
        self._rows = [[*row[:3], row[3].lower(), row[4]] for row in rows]
        self._written = self._path.stat().st_mtime_ns
