"""Choosing the comparisons of one attribute from which its model would learn most."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit

from rba_gym.arrays import Array
from rba_gym.attributes.fitting import fit
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Labels

_POOL = 600
_FIRST_RANDOM, _RANDOM_SHARE, _CANDIDATES = 10, 0.15, 1_500
_NOTICEABLE = 0.02
_LOOK_BACK, _SETTLED = 20, 0.02


@dataclass(frozen=True)
class Progress:
    """`change` is the share of pairs whose order the last 20 labels reversed; None before 30."""

    labels: int
    change: float | None

    @property
    def settled(self) -> bool:
        return self.change is not None and self.change < _SETTLED


class Chooser:
    """Asks where the ensemble's members disagree, or else where the answer is a close call.

    It works on a random pool of the clips, so its cost does not grow with the corpus. `learn` may
    run on one thread while another calls `choose`.
    """

    def __init__(self, clips: Clips, seed: int | None = 0) -> None:
        self._clips, self._rng = clips, np.random.default_rng(seed)
        usable = clips.reference()
        self._pool = usable[np.sort(self._rng.permutation(len(usable))[:_POOL])]
        self._votes: Array | None = None
        self._rankings: dict[int, Array] = {}
        self.progress = Progress(0, None)

    def learn(self, labels: Labels) -> None:
        """Refit on all the labels of the attribute."""
        count = len(labels)
        if not _can_be_fitted(labels):
            self._votes, self.progress = None, Progress(count, None)
            return
        self._rankings = {n: x for n, x in self._rankings.items() if n < count}
        before = Labels(labels.pairs[:-_LOOK_BACK])
        if _can_be_fitted(before) and min(self._rankings, default=count) > len(before):
            self._rankings[len(before)] = self._fitted(before)[0]
        self._rankings[count], self._votes = self._fitted(labels)
        change = None
        if earlier := [n for n in self._rankings if n <= count - _LOOK_BACK]:
            now, then = (
                np.sign(x[:, None] - x)
                for x in (self._rankings[count], self._rankings[max(earlier)])
            )
            change = float(np.abs(now - then).mean() / 2)
        self.progress = Progress(count, change)

    def choose(self, size: int, taken: set[frozenset[str]]) -> list[str] | None:
        """The ids of `size` clips to compare that are not `taken`, or None if none are found."""
        ids, votes = np.array(self._pool.ids), self._votes
        size = min(size, len(ids))
        groups = self._rng.integers(len(ids), size=(_CANDIDATES, size))
        groups = groups[(np.diff(np.sort(groups), axis=1) > 0).all(axis=1)]
        if votes is not None and self._rng.random() > _RANDOM_SHARE:
            first, second = np.triu_indices(size, 1)
            leads = votes[:, groups[:, first]] - votes[:, groups[:, second]]
            groups = groups[np.argsort(-_worth(leads).sum(axis=1))]
        fresh = (ids[group].tolist() for group in groups)
        return next((group for group in fresh if frozenset(group) not in taken), None)

    def _fitted(self, labels: Labels) -> tuple[Array, Array]:
        """[N] scores of the pool, and [M, N] each member's."""
        clips = self._pool + self._clips[sorted(set(labels.clip_ids) - set(self._pool.ids))]
        with warnings.catch_warnings(action="ignore"):
            model = fit(clips, labels, reference=self._pool, guide=False)
        return model.reference_scores[:, 0], model.votes(self._pool)[..., 0]


def _can_be_fitted(labels: Labels) -> bool:
    return len(labels) >= _FIRST_RANDOM and any(label.stronger != "tie" for label in labels)


def _worth(leads: Array) -> Array:
    """[...] what an answer would tell, from [M, ...] leads by each member's scores."""

    def entropy(chance: Array) -> Array:
        doubt: Array = entr(chance) + entr(1 - chance)
        return doubt

    chances = expit(leads / _NOTICEABLE)
    about_members = entropy(chances.mean(axis=0)) - entropy(chances).mean(axis=0)
    # Where they agree, a lead that is small but visible tests the model hardest.
    worth: Array = about_members + 0.05 * np.exp(
        -((np.abs(leads.mean(axis=0)) / _NOTICEABLE - 1.5) ** 2)
    )
    return worth
