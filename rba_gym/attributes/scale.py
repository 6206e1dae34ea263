"""Between raw scores and strengths, which are ranks among the reference clips."""

import numpy as np

from rba_gym.arrays import Array

_REACH = 1e4  # How far past either end the straight continuation goes, in reference ranges.


class RankScale:
    """A rising, piecewise-linear map for each attribute.

    Args:
        reference: [N, A] scores of the reference clips, which run from 0 to 1.
    """

    def __init__(self, reference: Array) -> None:
        self._knots = []
        for scores in reference.T:
            # Rounded, so that clips whose scores differ by arithmetic noise share a rank.
            values, counts = np.unique(scores.round(7), return_counts=True)
            ranks = (np.cumsum(counts) - (counts + 1) / 2) / max(len(scores) - 1, 1)
            self._knots.append(
                (
                    np.concatenate([[values[0] - _REACH], values, [values[-1] + _REACH]]),
                    np.concatenate([[ranks[0] - _REACH], ranks, [ranks[-1] + _REACH]]),
                )
            )
        # Side by side on the imaginary line of scores, one interpolation serves all attributes.
        self._shifts = 4 * _REACH * np.arange(reference.shape[1])
        self._scores = np.concatenate(
            [x + shift for (x, _), shift in zip(self._knots, self._shifts, strict=True)]
        )
        self._ranks = np.concatenate([ranks for _, ranks in self._knots])

    def strengths(self, scores: Array) -> Array:
        """[N, A] strengths of [N, A] scores."""
        strengths: Array = np.interp(scores + self._shifts, self._scores, self._ranks)
        return strengths

    def scores(self, strengths: Array) -> Array:
        """[N, A] scores, within the reference range, that [N, A] strengths stand for."""
        pairs = zip(strengths.T, self._knots, strict=True)
        return np.column_stack([np.interp(s, ranks[1:-1], x[1:-1]) for s, (x, ranks) in pairs])
