"""The grammar of one remark: whether it asks for more or less of its words, and by how much."""

import re

from rba_gym.steering.vocabulary import KINDS, Pole, plainly, poles_in, poles_like, stems, words_of

_BREAK = re.compile(
    r"[,;.!?\n]|\s[-–—&]\s|\b(?:but|then|while|whilst|also|though|although|however|plus|yet|and)\b"
    r"|(?=\bwithout\b)|\b(?:with|at)(?= (?:\w+ ){0,3}(?:more|less|same|\w{3,}er \w+)\b)"
)
_NO_DEGREE = re.compile(
    r"\b(?:so|as|that|too|how) (?:much|little)\b|\b(?:the|its|your|that|this) way\b"
)
_MARKERS = {"more", "less", "too", "so", "as", "that", "very"}


class Clause:
    """One stretch of text about at most one attribute.

    Attributes:
        topic: its words, without those of grammar.
        poles: those of them that lie on a scale.
    """

    def __init__(self, text: str) -> None:
        self.text, self._words = text, words_of(text)
        self._has = {kind: words & set(self._words) for kind, words in KINDS.items()}
        grammar = set().union(*self._has.values())
        self.topic = [word for word in self._words if word not in grammar]
        self.poles = poles_in(self.topic) or (poles_like(self.topic) if self.topic else [])
        self._comparing = any(pole.comparative for pole in self.poles)

    @property
    def is_wish(self) -> bool:
        return bool(self.poles or self._changing or self.approves or "enough" in self._words)

    @property
    def approves(self) -> bool:
        if self._changing or self._comparing:
            return False
        if self._has["negating"]:
            return bool(self._has["altering"]) and not self._modified()
        return "enough" in self._words or bool(self._has["content"])

    @property
    def size(self) -> int:
        """1 for "a bit", 3 for "much", and 2 for no degree."""
        degrees = set(words_of(_NO_DEGREE.sub("", self.text)))
        return 1 if degrees & KINDS["small"] else 3 if degrees & KINDS["large"] else 2

    def direction(self, name: str, own: Pole | None) -> int | None:
        """+1 for more of the attribute whose own word is `own`, −1 for less, None if unsaid."""
        pole = self._deciding_pole(name, own)
        way = (pole.along(own) if pole else 1) * (-1 if self._has["lowering"] else 1)
        if self._has["complaining"]:
            return -way
        if self._has["negating"]:
            return way if "enough" in self._words else -way
        if self._changing:
            return way
        if pole is None or (pole.word in words_of(name) and len(self.topic) == len(words_of(name))):
            return None
        # "It is so slow" is a complaint, where "go slow" is a request.
        describing = self._has["copulas"] and "be" not in self._words and not pole.comparative
        return -way if describing else way

    @property
    def _changing(self) -> bool:
        return bool(self._has["raising"] or self._has["lowering"] or self._has["complaining"])

    def _modified(self) -> list[Pole]:
        """The poles that follow a word such as "more" or "too", or that come before "enough"."""
        pairs = list(zip(self._words, self._words[1:], strict=False))
        marked = {b for a, b in pairs if a in _MARKERS} | {a for a, b in pairs if b == "enough"}
        return [pole for pole in self.poles if pole.word in marked]

    def _deciding_pole(self, name: str, own: Pole | None) -> Pole | None:
        """In "a shorter gap" the adjective decides, and the noun only names the attribute."""
        modified = self._modified()

        def weight(pole: Pole) -> tuple[bool, bool, bool, float]:
            names_it = bool(stems(pole.word) & stems(*words_of(name)))
            return pole.comparative, pole in modified, not names_it, pole.kinship(own)

        related = [pole for pole in self.poles if pole.kinship(own) or pole.comparative]
        return max(related, key=weight, default=None)


def split_clauses(text: str) -> list[str]:
    return [part.strip() for part in _BREAK.split(plainly(text)) if part.strip()]
