"""The words of `words.toml`, and finding them in a text."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rba_gym.arrays import Array
from rba_gym.embedding import embed

_FILE = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
KINDS = {kind: set(text.split()) for kind, text in _FILE["kinds"].items()}
_SCALES = _FILE["scales"]
_POLES = {
    word: (name, sign)
    for name, scale in _SCALES.items()
    for end, sign in (("high", 1), ("low", -1))
    for word in scale[end].split()
}
_ENDINGS = {
    "": ["", "s", "ly", "ness", "er", "est", "ing", "ed", "es"],
    "e": ["er", "est", "ing", "ed"],
    "y": ["ily", "ier", "iest", "iness"],
    "le": ["ly"],
}
_SYNONYM = 0.65


@dataclass(frozen=True)
class Pole:
    """A word at the high (+1) or low (−1) end of a scale."""

    word: str
    scale: str
    sign: int

    @property
    def comparative(self) -> bool:
        return self.word in ("farther", "further") or (
            self.word.endswith("er") and self.word not in _POLES
        )

    def kinship(self, own: "Pole | None") -> float:
        """1 on the scale of the attribute whose own word is `own`, less on a related one, or 0."""
        if own is None:
            return 0.0
        return (
            1.0
            if self.scale == own.scale
            else 0.4 * (self.scale in _SCALES[own.scale]["akin"].split())
        )

    def along(self, own: "Pole | None") -> int:
        """+1 if more of this word is more of that attribute, or else −1."""
        if own is None or not self.kinship(own):
            return self.sign
        return self.sign * own.sign


def plainly(text: str) -> str:
    """In lower case, without apostrophes, and with idioms put plainly."""
    text = re.sub("['’]", "", text.lower())
    for idiom, meaning in _FILE["idioms"].items():
        text = re.sub(rf"\b(?:{idiom})\b", meaning, text)
    return text


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def stems(*words: str) -> set[str]:
    cut = {
        word.removesuffix(end) + put
        for word in words
        for put, ends in _ENDINGS.items()
        for end in ends
        if word.endswith(end)
    }
    return {x for stem in cut for x in (stem, re.sub(r"(.)\1$", r"\1", stem)) if len(x) > 2}


def poles_in(words: list[str]) -> list[Pole]:
    found = ((word, sorted(stems(word) & _POLES.keys(), key=len)) for word in words)
    return [Pole(word, *_POLES[known[-1]]) for word, known in found if known]


def poles_like(words: list[str]) -> list[Pole]:
    """For words outside the vocabulary, the pole of a close synonym within it."""
    likeness = embed(words) @ _meanings().T
    row, column = divmod(int(likeness.argmax()), likeness.shape[1])
    return [Pole(words[row], *list(_POLES.values())[column])] if likeness.max() > _SYNONYM else []


def own_pole(name: str, description: str) -> Pole | None:
    """The first word of an attribute that says which end of which scale more of it is."""
    return next(iter(poles_in(words_of(f"{name} {description}"))), None)


@cache
def _meanings() -> Array:
    return embed(list(_POLES))
