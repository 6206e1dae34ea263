"""The form of a learned attribute: a weighted sum of a few terms, each pooled over the steps.

A term is the product of two factors, and a factor is a linear function of the inputs, clipped.
That one form covers x, x², x·y, (x − y)², |x| (x times its sign), hinges, sign changes, and
"x while y is high".
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import kernels
from rba_gym.attributes.inputs import Inputs
from rba_gym.data.clips import Clips

CONSTANT = -1
"""The column of the inputs that is always 1."""


class Pool(IntEnum):
    MEAN = kernels.MEAN
    SQUARED_MEAN = kernels.SQUARED_MEAN  # The mean of a square less this is a variance.
    SUM = kernels.SUM
    PEAK = kernels.PEAK


class Factor(NamedTuple):
    """clip(Σ weight × inputs[column], low, high), over (column, weight) pairs."""

    weights: tuple[tuple[int, float], ...]
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, column: int, weight: float = 1.0, shift: float = 0.0) -> "Factor":
        return cls(((int(column), float(weight)), (CONSTANT, float(shift))))

    def sign(self) -> "Factor":
        return Factor(tuple((column, 1e12 * weight) for column, weight in self.weights), -1.0, 1.0)


ONE = Factor.of(CONSTANT)


class Term(NamedTuple):
    left: Factor
    right: Factor = ONE
    pool: Pool = Pool.MEAN


@dataclass(frozen=True)
class Terms:
    """K terms as arrays. The first axis of size 2 holds the left and the right factors.

    Attributes:
        projections: [2, K, width]
        bounds: [2, K, 2] each factor's low and high.
        pools: [K]
    """

    projections: Array
    bounds: Array
    pools: Array

    @classmethod
    def of(cls, terms: list[Term], width: int) -> "Terms":
        projections, bounds = np.zeros((2, len(terms), width)), np.zeros((2, len(terms), 2))
        for k, term in enumerate(terms):
            for side, factor in enumerate((term.left, term.right)):
                bounds[side, k] = factor.low, factor.high
                for column, weight in factor.weights:
                    projections[side, k, column] += weight
        return cls(projections, bounds, np.array([term.pool for term in terms]))

    def __getitem__(self, chosen: Array) -> "Terms":
        return Terms(self.projections[:, chosen], self.bounds[:, chosen], self.pools[chosen])

    def of_clips(self, inputs: Inputs, clips: Clips) -> Array:
        """[len(clips), K]"""
        return np.reshape([self.pooled(inputs.of(clip)) for clip in clips], (-1, len(self.pools)))

    def pooled(self, inputs: Array) -> Array:
        """[K] each term pooled over one clip's [T, width] inputs."""
        low, high = self.bounds[..., :1], self.bounds[..., 1:]
        left, right = np.minimum(np.maximum(self.projections @ inputs.T, low), high)
        values = left * right
        total = values.sum(axis=1)
        mean = total / len(inputs)
        return np.asarray(self.pools.choose((mean, mean**2, total, values.max(axis=1))))


class RunningScores:
    """`weights.T @ Terms.pooled(inputs)`, kept up to date for a batch of episodes.

    Args:
        terms: the last of them is the constant 1, which counts the steps.
        weights: [K, A]
        memory: how much of the past each step keeps: 1 for the whole episode.
    """

    def __init__(
        self, inputs: Inputs, terms: Terms, weights: Array, memory: float, rows: int
    ) -> None:
        on_rows = inputs.for_rows(terms.projections.T).T
        self._factors = np.concatenate([on_rows, terms.bounds], axis=2).transpose(1, 0, 2).copy()
        self._weights, self._memory = np.column_stack([weights, terms.pools]), memory
        self._state, self._shape = np.zeros((rows, len(weights))), (rows, weights.shape[1])

    def update(self, rows: Array) -> Array:
        """Take in one step's [B, width] rows and return the [B, A] scores."""
        scores = np.empty(self._shape)
        kernels.advance_scores(
            rows, self._factors, self._weights, self._memory, self._state, scores
        )
        return scores

    def clear(self, rows: Array) -> None:
        self._state[rows] = 0.0
