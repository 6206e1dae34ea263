"""The form of a learned attribute: a weighted sum of a few terms, each pooled over the steps.

A term is the product of two factors, and a factor is `clip(scale * input + shift, low, high)`.
That one form covers x, x², x·y, |x| (x times its sign), hinges, and "x while y is high".
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs


class Pool(IntEnum):
    MEAN = 0
    SQUARED_MEAN = 1  # Subtracted from the mean of a square, it gives a variance.
    SUM = 2
    PEAK = 3


class Factor(NamedTuple):
    column: int
    scale: float = 1.0
    shift: float = 0.0
    low: float = -np.inf
    high: float = np.inf


ONE = Factor(-1)


class Term(NamedTuple):
    left: Factor
    right: Factor = ONE
    pool: Pool = Pool.MEAN


def factor_values(factors: Array, inputs: Array) -> Array:
    """[T, F] values of [F, 5] factors on [T, width] inputs."""
    column, scale, shift, low, high = factors.T.astype(inputs.dtype)
    values: Array = inputs[:, column.astype(int)] * scale + shift
    return np.minimum(np.maximum(values, low, out=values), high, out=values)


@dataclass(frozen=True)
class Terms:
    """K terms as arrays.

    Attributes:
        factors: [2, K, 5] the left and right `Factor` of each term.
        pools: [K] the `Pool` of each term.
    """

    factors: Array
    pools: Array

    @classmethod
    def of(cls, terms: list[Term]) -> "Terms":
        factors = [[term.left for term in terms], [term.right for term in terms]]
        return cls(np.array(factors, float), np.array([term.pool for term in terms]))

    def pooled(self, inputs: Array) -> Array:
        """[K] each term pooled over one clip's [T, width] inputs."""
        values = factor_values(self.factors[0], inputs) * factor_values(self.factors[1], inputs)
        total = values.sum(axis=0)
        mean = total / len(values)
        return np.asarray(np.choose(self.pools, (mean, mean**2, total, values.max(axis=0))))


class RunningScores:
    """`Terms.pooled(inputs) @ weights + offsets`, kept up to date for a batch of episodes.

    Args:
        weights: [K, A]
        offsets: [A]
        memory: how much of the past each step keeps: 1 for the whole episode.
    """

    def __init__(
        self, inputs: Inputs, terms: Terms, weights: Array, offsets: Array, memory: float, rows: int
    ) -> None:
        # A last, constant term counts the steps, and its mean of 1 carries the offsets.
        factors = np.concatenate([terms.factors, np.array([[ONE], [ONE]], float)], axis=1)
        pools, weights = np.append(terms.pools, Pool.MEAN), np.vstack([weights, offsets])
        column, scale, shift, low, high = factors.reshape(-1, 5).T
        projection = np.zeros((inputs.width, len(column)))
        projection[column.astype(int), np.arange(len(column))] = scale
        projection[-1] += shift
        self._projection = inputs.for_rows(projection)
        # Constants have their full shape, since broadcasting costs more than this arithmetic.
        self._bounds = np.tile(low, (rows, 1)), np.tile(high, (rows, 1))
        self._clips = bool(np.isfinite(low).any())
        self._count = len(pools)
        self._memory = np.full((rows, self._count), memory)
        self._mean, self._squared, self._sum, self._peak = (
            weights * (pools == pool)[:, None] if (pools == pool).any() else None for pool in Pool
        )
        self._totals = np.zeros((rows, self._count))
        self._peaks = np.full((rows, self._count), -np.inf)

    def update(self, rows: Array) -> Array:
        """Take in one step's [B, width] rows and return the [B, A] scores."""
        factors = rows.dot(self._projection)
        if self._clips:
            factors = np.minimum(np.maximum(factors, self._bounds[0]), self._bounds[1])
        values = factors[:, : self._count] * factors[:, self._count :]
        self._totals = totals = self._totals * self._memory + values
        means = totals / totals[:, -1:]
        scores: Array = means.dot(self._mean)
        if self._squared is not None:
            scores += (means * means).dot(self._squared)
        if self._sum is not None:
            scores += totals.dot(self._sum)
        if self._peak is not None:
            self._peaks = np.maximum(self._peaks, values)
            scores += self._peaks.dot(self._peak)
        return scores

    def clear(self, rows: Array) -> None:
        self._totals[rows] = 0.0
        self._peaks[rows] = -np.inf
