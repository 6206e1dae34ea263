"""Between raw scores and strengths, which are ranks among the reference clips."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.kernels import interpolate


class RankScale:
    """A rising, piecewise-linear map for each attribute.

    Args:
        reference: [N, A] scores of the reference clips, which run from 0 to 1.
    """

    def __init__(self, reference: Array) -> None:
        self._knots = []
        for scores in reference.T:
            # Rounded, so that clips whose scores differ by arithmetic noise share a rank.
            values, counts = np.unique(scores.round(9), return_counts=True)
            ranks = (np.cumsum(counts) - (counts + 1) / 2) / max(len(scores) - 1, 1)
            self._knots.append(np.array([values, ranks]))
        # Padded to one length with more knots on the straight continuation.
        size = max(knots.shape[1] for knots in self._knots)
        self._padded = np.array(
            [np.hstack([k, k[:, -1:] + np.arange(1, size - k.shape[1] + 1)]) for k in self._knots]
        )

    def strengths(self, scores: Array) -> Array:
        """[N, A] strengths of [N, A] scores."""
        strengths = np.empty(scores.shape)
        interpolate(scores, self._padded, strengths)
        return strengths

    def scores(self, strengths: Array) -> Array:
        """[N, A] scores, within the reference range, that [N, A] strengths stand for."""
        pairs = zip(strengths.T, self._knots, strict=True)
        return np.column_stack([np.interp(column, ranks, x) for column, (x, ranks) in pairs])
