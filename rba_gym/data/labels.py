"""Comparisons between clips: which of two has more of an attribute."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rba_gym.arrays import FilePath
from rba_gym.data.tables import read_table, write_table

ANSWERS = ("a", "b", "tie")
UNSURE = "unsure"
"""In a file, marks a pair that was looked at and gives no label."""
Question = tuple[str, str, str]
"""An attribute and the ids of two clips."""
_NEAR_PLACES = 8


class Label(NamedTuple):
    attribute: str
    a: str
    b: str
    stronger: str


@dataclass(frozen=True, repr=False)
class Labels:
    """An immutable sequence of comparisons. Add two to merge them.

    >>> Labels.from_ranking("speed", ["run", ["walk", "limp"]])[2]
    Label(attribute='speed', a='walk', b='limp', stronger='tie')
    """

    pairs: tuple[Label, ...] = ()

    @classmethod
    def from_pairs(cls, pairs: Iterable[Sequence[str]]) -> "Labels":
        """From (attribute, id of clip a, id of clip b, "a" or "b" or "tie") rows."""
        return cls(tuple(_checked(pair, f"Label {index}") for index, pair in enumerate(pairs)))

    @classmethod
    def from_ranking(cls, attribute: str, ranking: Sequence[str | Sequence[str]]) -> "Labels":
        """From clip ids, strongest first, with clips that tie grouped in an inner list.

        Each clip is paired with the next 8 and then with the 16th, 32nd, ... after it. That
        implies the whole order without the square growth of all pairs.
        """
        groups = [[group] if isinstance(group, str) else group for group in ranking]
        placed = [(place, clip) for place, group in enumerate(groups) for clip in group]
        if len({clip for _, clip in placed}) < len(placed):
            raise ValueError(f"The ranking of {attribute!r} names a clip twice. Keep one place.")
        gaps = [*range(1, _NEAR_PLACES + 1), *(_NEAR_PLACES << k for k in range(1, 24))]
        return cls.from_pairs(
            (attribute, clip, placed[i + gap][1], "tie" if placed[i + gap][0] == place else "a")
            for i, (place, clip) in enumerate(placed)
            for gap in gaps
            if i + gap < len(placed)
        )

    @classmethod
    def read_csv(cls, path: FilePath) -> "Labels":
        """From a table with the columns attribute, a, b and stronger, however it was saved."""
        labels = [
            _checked(cells, f"Line {line} of {str(path)!r}")
            for line, cells in read_table(path, Label._fields)
            if cells[3].lower() != UNSURE and not _is_open(cells)
        ]
        return cls(tuple(labels)).respelled()

    def respelled(self) -> "Labels":
        """With attribute names that differ only in case all in their commonest spelling."""
        spellings = Counter(label.attribute for label in self).most_common()
        usual = {name.casefold(): name for name, _ in reversed(spellings)}
        if len(usual) == len(spellings):
            return self
        return Labels(tuple(x._replace(attribute=usual[x.attribute.casefold()]) for x in self))

    def write_csv(self, path: FilePath) -> None:
        write_table(path, Label._fields, self.pairs)

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attribute names, in order of first appearance."""
        return tuple(dict.fromkeys(label.attribute for label in self))

    @property
    def clip_ids(self) -> tuple[str, ...]:
        """The clips that are compared, in order of first appearance."""
        return tuple(dict.fromkeys(clip for label in self for clip in (label.a, label.b)))

    def check_among(self, clip_ids: Iterable[str]) -> None:
        if missing := set(self.clip_ids) - set(clip_ids):
            raise ValueError(
                f"The labels name {len(missing)} missing clip(s), such as {min(missing)!r}. Give "
                "the clips that were labelled too, or use other labels."
            )

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.pairs)

    def __getitem__(self, index: int) -> Label:
        return self.pairs[index]

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(self.pairs + other.pairs)

    def __repr__(self) -> str:
        return f"<{len(self)} labels of {list(self.attributes)}>"


def open_questions(path: FilePath) -> list[Question]:
    """The rows of a label file whose answers are still blank."""
    rows = (cells for _, cells in read_table(path, Label._fields) if _is_open(cells))
    return [(attribute, a, b) for attribute, a, b, _ in rows]


def _is_open(cells: Sequence[str]) -> bool:
    return all(cells[:3]) and not cells[3]


def _checked(cells: Sequence[str], where: str) -> Label:
    if len(cells) != len(Label._fields):
        raise ValueError(f"{where} is {cells!r}. Give (attribute, a, b, stronger).")
    for column, cell in zip(Label._fields, cells, strict=True):
        if not isinstance(cell, str) or not cell.strip():
            raise ValueError(f"{where} has {cell!r} as its {column!r}. Fill it in with text.")
    attribute, a, b, stronger = map(str, cells)
    if stronger.lower() not in ANSWERS:
        raise ValueError(f"{where} has stronger={stronger!r}. Use 'a', 'b' or 'tie'.")
    if a == b and stronger.lower() != "tie":
        raise ValueError(f"{where} says that clip {a!r} is stronger than itself. Correct one id.")
    return Label(attribute, a, b, stronger.lower())
