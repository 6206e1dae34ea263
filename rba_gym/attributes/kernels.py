"""The arithmetic of one environment step, compiled.

On arrays this small, NumPy spends its time starting calls, and the same work takes about twice
as long. The kernels use no threads, so they are safe in forked workers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rba_gym.arrays import Array

Kernel = TypeVar("Kernel", bound=Callable[..., None])


MEAN, SQUARED_MEAN, SUM, PEAK = range(4)


def compiled(function: Kernel, reorder: bool = True) -> Kernel:
    """Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning."""
    liberties = {"contract", "reassoc"} if reorder else {"contract"}
    options: Any = {"cache": True, "error_model": "numpy", "fastmath": liberties}
    return cast(Kernel, numba.njit(**options)(function))


@compiled
def advance_scores(
    rows: Array, factors: Array, weights: Array, memory: float, state: Array, scores: Array
) -> None:
    """Pool one more step into `state`, and write the scores.

    Args:
        rows: [B, width]
        factors: [K, 2, width + 2] each factor's projection, then its low and high. The last term
            is the constant 1, so its total is the number of steps.
        weights: [K, A + 1] each term's weights, then its `Pool`.
        state: [B, K] each term's total or peak.
        scores: [B, A]
    """
    width, attributes = rows.shape[1], scores.shape[1]
    for b in range(len(rows)):
        steps = state[b, -1] * memory + 1.0
        for a in range(attributes):
            scores[b, a] = 0.0
        for k in range(len(factors)):
            value = 1.0
            for side in range(2):
                factor = 0.0
                for i in range(width):
                    factor += rows[b, i] * factors[k, side, i]
                value *= min(max(factor, factors[k, side, width]), factors[k, side, width + 1])
            pool = weights[k, attributes]
            if pool == PEAK:
                pooled = state[b, k] = value if steps == 1 else max(value, state[b, k])
            else:
                total = state[b, k] = state[b, k] * memory + value
                pooled = total if pool == SUM else total / steps
                pooled *= pooled if pool == SQUARED_MEAN else 1.0
            for a in range(attributes):
                scores[b, a] += pooled * weights[k, a]


@compiled
def interpolate(values: Array, knots: Array, results: Array) -> None:
    """Map each column of [B, A] values through its [A, 2, N] knots, with slope 1 beyond them."""
    last = knots.shape[2] - 1
    for b in range(len(values)):
        for a in range(values.shape[1]):
            value, low, size = values[b, a], 0, last + 1
            while size > 1:
                half = size // 2
                low += half * (knots[a, 0, low + half] <= value)
                size -= half
            slope = 1.0
            if low < last and value >= knots[a, 0, 0]:
                rise = knots[a, 1, low + 1] - knots[a, 1, low]
                slope = rise / (knots[a, 0, low + 1] - knots[a, 0, low])
            results[b, a] = knots[a, 1, low] + slope * (value - knots[a, 0, low])


@partial(compiled, reorder=False)
def _add_product(values: Array, weights: Array, first: int, totals: Array) -> None:
    """Add [N] `values` times the N rows of `weights` from `first` on to the [H] `totals`."""
    grouped = len(values) - len(values) % 8
    for start in range(0, grouped, 8):  # Eight at a time, since storing a total is the slow part.
        for j in range(len(totals)):
            total = totals[j]
            for i in range(8):
                total += values[start + i] * weights[first + start + i, j]
            totals[j] = total
    for i in range(grouped, len(values)):
        for j in range(len(totals)):
            totals[j] += values[i] * weights[first + i, j]


@compiled
def run_network(
    rows: Array, first: int, bias: Array, hidden: Array, last: Array, outputs: Array
) -> None:
    """Two layers of H rectified units on D columns of the rows, starting at `first`.

    Args:
        rows: [B, width]
        bias: [B, H]
        hidden: [D + H, H] the first layer's weights above the second's.
        last: [P, H + width] weights on the second layer, then straight on the row.
        outputs: [B, P]
    """
    units = hidden.shape[1]
    inputs = np.empty(len(hidden) - units, np.float32)
    lower, upper = np.empty(units, np.float32), np.empty(units, np.float32)
    for b in range(len(rows)):
        for j in range(units):
            lower[j], upper[j] = bias[b, j], 0.0
        for i in range(len(inputs)):
            inputs[i] = rows[b, first + i]
        _add_product(inputs, hidden, 0, lower)
        for j in range(units):
            lower[j] = max(lower[j], np.float32(0.0))
        _add_product(lower, hidden, len(inputs), upper)
        for p in range(len(last)):
            total = 0.0
            for j in range(units):
                total += max(upper[j], np.float32(0.0)) * last[p, j]
            for i in range(rows.shape[1]):
                total += rows[b, i] * last[p, units + i]
            outputs[b, p] = total


@compiled
def closeness_and_doubt(
    scores: Array,
    goals: Array,
    weights: Array,
    errors: Array,
    tolerance: float,
    results: Array,
) -> None:
    """Write exp(−‖(scores − goals)·weights‖) and 1 + ‖errors‖² / tolerance, and count the step.

    Args:
        scores, goals, weights: [B, A]
        errors: [B, P + 1], of which the last column is not an error.
        results: [3, B] the two values, and the steps of each episode so far.
    """
    for b in range(len(scores)):
        distance, surprise = 0.0, 0.0
        for a in range(scores.shape[1]):
            distance += ((scores[b, a] - goals[b, a]) * weights[b, a]) ** 2
        for p in range(errors.shape[1] - 1):
            surprise += errors[b, p] ** 2
        results[2, b] += 1.0
        results[0, b] = np.exp(-np.sqrt(distance))
        results[1, b] = 1.0 + surprise / tolerance
