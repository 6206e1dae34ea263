"""Where one attribute's wanted value lies, given the remarks so far.

Values are *places* from 0 to 1: the mean of a score and its strength. Equal steps in place are
then a compromise between equal steps in the attribute and equal shares of the corpus.
"""

from typing import Protocol

import numpy as np
from scipy.special import expit

from rba_gym.arrays import Array

_PLACES = np.linspace(0, 1, 501)
_TOLERANCES = np.geomspace(0.008, 0.12, 7)[:, None]
_SOFTNESS = 0.004
_MISTAKES, _CHANGE_OF_MIND = 0.05, 0.015
# The distances at which a remark that is graded at all stops being "a bit" and becomes "much".
_A_BIT, _MUCH, _VAGUENESS = 0.13, 0.3, 0.3


class Belief(Protocol):
    place: float
    """The one to try next."""

    def hear(self, grade: int, shown: float) -> None:
        """Take in a remark about a behaviour at the place `shown`."""

    def settle(self, place: float) -> None:
        """The user has named this place."""


class Posterior:
    """A distribution over the wanted place and over how close this user needs to be.

    Any remark may be a mistake and the wish may change, so no place is ever ruled out.
    """

    def __init__(self) -> None:
        self.place = 0.5
        self._mass = _normalised(np.ones((len(_TOLERANCES), len(_PLACES))))
        self._grading = False

    def hear(self, grade: int, shown: float) -> None:
        self._grading |= grade % 2 == 1
        fits = self._likelihood(grade, _PLACES - shown)
        expected = (1 - _CHANGE_OF_MIND) * self._mass + _CHANGE_OF_MIND / self._mass.size
        self._mass = _normalised(expected * ((1 - _MISTAKES) * fits + _MISTAKES / 3))
        if grade:
            # The next try takes the remark at its word, so that "more" always gives more.
            mass = (expected * fits).sum(axis=0) * (grade * (_PLACES - self.place) > 0)
            if mass.any():
                self.place = float(_PLACES[np.searchsorted(mass.cumsum(), mass.sum() / 2)])

    def settle(self, place: float) -> None:
        self.place = place
        self._mass = _normalised(self._mass * 0 + np.exp(-np.abs(_PLACES - place) / 0.1))

    def _likelihood(self, grade: int, gaps: Array) -> Array:
        ahead = np.abs(gaps) if grade == 0 else np.sign(grade) * gaps
        beyond: Array = expit((ahead - _TOLERANCES) / _SOFTNESS)
        if grade == 0:
            return 1 - beyond
        size = np.log(np.abs(gaps) + 1e-6)
        small, large = (
            expit(1.7 * x / _VAGUENESS) for x in (np.log(_A_BIT) - size, size - np.log(_MUCH))
        )
        # From someone who grades, a plain remark hints at a middling distance.
        plain = 1 - 0.7 * (small + large) if self._grading else 1.0
        graded: Array = beyond * (small, plain, large)[abs(grade) - 1]
        return graded


class Bisection:
    """The paper's search, which never reopens a bound, and ignores degrees."""

    def __init__(self) -> None:
        self._low, self._high, self.place = 0.0, 1.0, 0.5

    def hear(self, grade: int, shown: float) -> None:
        if grade:
            self._low, self._high = (
                (self.place, self._high) if grade > 0 else (self._low, self.place)
            )
            self.place = (self._low + self._high) / 2

    def settle(self, place: float) -> None:
        self._low, self._high, self.place = 0.0, 1.0, place


def _normalised(mass: Array) -> Array:
    normalised: Array = mass / mass.sum()
    return normalised
