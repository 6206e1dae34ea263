"""From a sentence to remarks.

Embeddings find which attribute a clause is about. They barely tell "faster" from "slower", so
the direction comes from a small vocabulary of scales and from the grammar around its words.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from rba_gym.arrays import Array
from rba_gym.embedding import embed
from rba_gym.steering.clauses import Clause, split_clauses
from rba_gym.steering.remarks import REMARKS, usual_spelling
from rba_gym.steering.vocabulary import KINDS, own_pole, stems, words_of

_MAX_CHARACTERS = 1_000
# What is added to the likeness of a clause and an attribute, and what the sum must reach.
_SAME_SCALE, _NAMED, _SHARED_WORD = 0.45, 0.6, 0.1
_ENOUGH, _CLEAR_WISH, _LEAD, _LEAD_ON_ONE_SCALE = 0.45, 0.1, 0.04, 0.15


class Unclear(ValueError):
    """The text has no one reading. The message is the question to ask back."""


class _Aside(Unclear):
    """A clause that asks for no change. Beside one that does, it can be passed over."""


def interpret(text: str, descriptions: Mapping[str, str]) -> dict[str, str]:
    """Remarks by attribute, given what each attribute measures.

    Remarks of the form "much more speed" or "speed ok" need no language model.
    """
    if len(text) > _MAX_CHARACTERS:
        raise Unclear(f"That is over {_MAX_CHARACTERS} characters. What should change, in short?")
    literal = [_literal(part, descriptions) for part in re.split(r"[,;]| and ", text.lower())]
    found, doubts = [x for x in literal if x], list[Unclear]()
    if not all(literal):
        found = []
        for clause in map(Clause, split_clauses(text)):
            try:
                found += [_read(clause, descriptions)] if clause.topic else []
            except _Aside as aside:
                doubts.append(aside)
    remarks: dict[str, str] = {}
    for name, remark in found:
        if remark:
            earlier = remarks.setdefault(name, remark)
            if earlier.split()[-1] != remark.split()[-1]:
                raise Unclear(f"Do you want {earlier!r} or {remark!r} of {name}?")
            remarks[name] = max(earlier, remark, key=len)
    for name in [name for name, _ in found if name not in remarks]:
        if set(remarks.values()) != {"ok"}:  # As in "speed and bounce are fine".
            raise Unclear(f"Do you want more {name}, or less?")
        remarks[name] = "ok"
    if not remarks:
        raise doubts[0] if doubts else Unclear(f"What should change? {_choices(descriptions)}")
    return remarks


def _literal(text: str, descriptions: Mapping[str, str]) -> tuple[str, str | None] | None:
    spaced = " ".join(words_of(text))
    if len(descriptions) == 1 and (remark := usual_spelling(spaced)):
        return next(iter(descriptions)), remark
    for name in descriptions:
        word = " ".join(words_of(name))
        for rest in {spaced.removeprefix(word), spaced.removesuffix(word)} - {spaced}:
            if remark := usual_spelling(rest):
                return name, remark
    return None


def _read(clause: Clause, descriptions: Mapping[str, str]) -> tuple[str, str | None]:
    name = _attribute(clause, descriptions)
    if clause.approves:
        return name, "ok"
    way = clause.direction(name, own_pole(name, descriptions[name]))
    return name, REMARKS[way * clause.size] if way else None


def _attribute(clause: Clause, descriptions: Mapping[str, str]) -> str:
    names, said = list(descriptions), stems(*clause.topic)
    owns = [own_pole(name, descriptions[name]) for name in names]
    fits = _meanings(tuple(descriptions.items())) @ embed([" ".join(clause.topic)])[0]
    for row, name in enumerate(names):
        described = stems(*set(words_of(descriptions[name])) - KINDS["filler"])
        kinships = (pole.kinship(owns[row]) * (1 + 0.2 * pole.comparative) for pole in clause.poles)
        fits[row] += _SAME_SCALE * max(kinships, default=0.0) + _SHARED_WORD * bool(
            said & described
        )
        fits[row] += _NAMED * all(stems(word) & said for word in words_of(name))
    best, *others = map(int, np.argsort(-fits))
    if fits[best] < _ENOUGH - _CLEAR_WISH * clause.is_wish:
        question = f"Which attribute is {clause.text!r} about? {_choices(descriptions)}"
        raise Unclear(question) if clause.is_wish else _Aside(question)
    if len(others):
        own, other = owns[best], others[0]
        alike = own is not None and own.kinship(owns[other]) == 1
        if fits[best] - fits[other] < (_LEAD_ON_ONE_SCALE if alike else _LEAD):
            raise Unclear(f"Is {clause.text!r} about {names[best]} or about {names[other]}?")
    return names[best]


def _choices(descriptions: Mapping[str, str]) -> str:
    return f"I can change {', '.join(descriptions)}."


@lru_cache(maxsize=8)
def _meanings(described: tuple[tuple[str, str], ...]) -> Array:
    return embed([f"{name.replace('_', ' ')}: {description}" for name, description in described])
