"""The dictionary of clip statistics from which an attribute's few terms are chosen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.terms import ONE, Factor, Pool, Term, factor_values
from rba_gym.data.clips import Clip

Expansion = list[tuple[Term, float]]
_GATE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_LONGEST_RUN = 24
_MAX_PAIRED_INPUTS = 128
_MAX_VALUES = 60_000_000  # Clips × pair statistics; beyond it the pairs are left out.
_CHUNK_STEPS = 2_000


@dataclass(frozen=True)
class _Family:
    """Statistics of one shape: [clips, P] values, and the terms that make up each."""

    values: Array
    expand: Callable[[int], Expansion]
    surprise: float
    """How much less likely, in nats, the family is a priori than plain means."""


class Candidates:
    """Statistics of some clips, each scaled to unit spread.

    Attributes:
        values: [clips, P]
        costs: [P] minus the log prior of each statistic: simple ones need less evidence.
    """

    def __init__(self, inputs: Inputs, clips: list[Clip], whole_episodes: bool | None) -> None:
        self._families = list(_families(inputs, clips, whole_episodes))
        values, costs, spreads, places = [], [], [], []
        for number, family in enumerate(self._families):
            centred = family.values - family.values.mean(axis=0)
            spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
            varied = np.flatnonzero(spread > 1e-6 * np.abs(family.values[0]) + 1e-30)
            values.append((centred[:, varied] / spread[varied]).astype(np.float32, copy=False))
            costs.append(np.full(len(varied), family.surprise + np.log(max(len(varied), 1))))
            spreads.append(spread[varied])
            places.append(np.column_stack([np.full(len(varied), number), varied]))
        self.values, self.costs = np.hstack(values), np.concatenate(costs)
        self._spreads, self._places = np.concatenate(spreads), np.vstack(places)

    def expand(self, index: int) -> Expansion:
        """The weighted terms whose sum is statistic `index`, up to a constant."""
        family, place = self._places[index]
        spread = float(self._spreads[index])
        return [(term, weight / spread) for term, weight in self._families[family].expand(place)]


def _families(inputs: Inputs, clips: list[Clip], whole_episodes: bool | None) -> Iterator[_Family]:
    stride = max(1, sum(map(len, clips)) // 4_000)
    sample = np.vstack([inputs.of(clip)[i % stride :: stride] for i, clip in enumerate(clips)])
    columns = np.arange(inputs.width - 1)
    gates, knots = _gates(sample[:, :-1])
    paired = np.flatnonzero(np.ptp(sample[:, :-1], axis=0) > 0)
    lengths = np.array([len(clip) for clip in clips], float)[:, None]
    summed = whole_episodes is not False and np.ptp(lengths) > 0
    size = len(clips) * len(paired) * (len(paired) + len(gates)) * (1 + summed)
    if len(paired) > _MAX_PAIRED_INPUTS or size > _MAX_VALUES:
        paired = paired[:0]
    stats = _summarise(inputs, clips, gates, knots, paired)

    def linear(j: int) -> Term:
        return Term(Factor(int(j)))

    def square(j: int) -> Term:
        return Term(Factor(int(j)), Factor(int(j)))

    def magnitude(j: int) -> Term:
        return Term(Factor(int(j)), Factor(int(j), 1e12, 0.0, -1.0, 1.0))

    def hinge(g: int, side: float) -> Term:
        return Term(Factor(gates[g].column, side, -side * knots[g], 0.0))

    def pooled(totals: Array, terms: Callable[[int], list[Term]], cost: float) -> Iterator[_Family]:
        def expand(pool: Pool, i: int) -> Expansion:
            return [(term._replace(pool=pool), 1.0) for term in terms(i)]

        yield _Family(totals / lengths.astype(totals.dtype), partial(expand, Pool.MEAN), cost)
        if summed:  # Without a recorded ending, a mean is the safer reading of a close call.
            yield _Family(totals, partial(expand, Pool.SUM), cost + (0 if whole_episodes else 2))

    runs = np.array(
        [
            (first, stop)
            for block in inputs.blocks
            for first in range(block.start, block.stop)
            for stop in range(first + 2, min(block.stop, first + _LONGEST_RUN) + 1)
        ],
        int,
    ).reshape(-1, 2)

    def over_run(term: Callable[[int], Term], i: int) -> list[Term]:
        return [term(j) for j in range(*runs[i])]

    def alone(term: Callable[[int], Term], j: int) -> list[Term]:
        return [term(j)]

    for name, term, cost in (("x", linear, 0.0), ("|x|", magnitude, 0.5), ("x²", square, 0.5)):
        yield from pooled(stats[name], partial(alone, term), cost)
        # Neighbouring columns tend to be alike (joints, axes), and often count together.
        prefix = np.cumsum(np.pad(stats[name], ((0, 0), (1, 0))), axis=1)
        totals = prefix[:, runs[:, 1]] - prefix[:, runs[:, 0]]
        yield from pooled(totals, partial(over_run, term), 1.5)
    yield from pooled(lengths, lambda _: [Term(ONE)], 2.0)
    yield from pooled(stats["gate"], lambda g: [Term(gates[g])], 1.5)
    yield from pooled(stats["above"], lambda g: [hinge(g, 1.0)], 1.5)
    gated = [gate.column for gate in gates]
    below = stats["above"] - stats["x"][:, gated] + lengths * knots
    yield from pooled(below, lambda g: [hinge(g, -1.0)], 1.5)
    yield _Family(
        stats["x²"] / lengths - (stats["x"] / lengths) ** 2,
        lambda j: [(square(j), 1.0), (linear(j)._replace(pool=Pool.SQUARED_MEAN), -1.0)],
        1.0,
    )
    if len(paired):
        first, second = np.triu_indices(len(paired), 1)
        yield from pooled(
            stats["pairs"][:, first, second],
            lambda i: [Term(Factor(int(paired[first[i]])), Factor(int(paired[second[i]])))],
            1.5,
        )
        yield from pooled(
            stats["pairs"][:, len(paired) :].reshape(len(clips), -1),
            lambda i: [Term(gates[i // len(paired)], Factor(int(paired[i % len(paired)])))],
            2.0,
        )
    if whole_episodes is not False:
        peaks = [Term(Factor(int(j), side)) for side in (1.0, -1.0) for j in columns]
        yield _Family(
            np.hstack([stats["max"], -stats["min"], np.maximum(stats["max"], -stats["min"])]),
            lambda i: [
                (
                    (peaks[i] if i < len(peaks) else magnitude(i - len(peaks)))._replace(
                        pool=Pool.PEAK
                    ),
                    1.0,
                )
            ],
            0.0 if whole_episodes else 3.0,
        )


def _gates(sample: Array) -> tuple[list[Factor], Array]:
    """Soft steps from 0 to 1 at some quantiles of each column of [N, D], and their places."""
    quantiles = np.quantile(sample, _GATE_QUANTILES, axis=0, method="nearest").T
    gates, knots = [], []
    for column, (places, values) in enumerate(zip(quantiles, sample.T, strict=True)):
        for knot in np.unique(places[(places > values.min()) & (places < values.max())]):
            steepness = float(10 / values.std())
            gates.append(Factor(column, steepness, float(0.5 - steepness * knot), 0.0, 1.0))
            knots.append(knot)
    return gates, np.array(knots, float)


def _summarise(
    inputs: Inputs, clips: list[Clip], gates: list[Factor], knots: Array, paired: Array
) -> dict[str, Array]:
    """Totals and extremes over each clip's steps, as [clips, ...] arrays."""
    gate_array = np.array(gates, float).reshape(-1, 5)
    gated = gate_array[:, 0].astype(int)
    stats: dict[str, Array] = {}
    for row, clip in enumerate(clips):
        steps = inputs.of(clip)[:, :-1]
        for start in range(0, len(steps), _CHUNK_STEPS):
            x = steps[start : start + _CHUNK_STEPS]
            opened, few = factor_values(gate_array, x), x[:, paired].astype(np.float32)
            totals = {
                "x": x.sum(axis=0),
                "|x|": np.abs(x).sum(axis=0),
                "x²": np.einsum("ij,ij->j", x, x),
                "gate": opened.sum(axis=0),
                "above": np.maximum(x[:, gated] - knots, 0.0).sum(axis=0),
                "pairs": np.hstack([few, opened], dtype=np.float32).T @ few,
            }
            if not stats:
                stats = {k: np.zeros((len(clips), *v.shape), v.dtype) for k, v in totals.items()}
                stats |= {name: np.zeros_like(stats["x"]) for name in ("max", "min")}
            for name, total in totals.items():
                stats[name][row] += total
        stats["max"][row], stats["min"][row] = steps.max(axis=0), steps.min(axis=0)
    return stats
