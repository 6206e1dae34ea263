"""The dictionary of clip statistics from which an attribute's few terms are chosen."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.summaries import Summaries
from rba_gym.attributes.terms import CONSTANT, ONE, Factor, Pool, Term
from rba_gym.data.clips import Clip

Expansion = list[tuple[Term, float]]
_LONGEST_RUN = 24
_LARGEST_VECTOR = 3


class _Family(NamedTuple):
    """Statistics of one shape.

    Attributes:
        values: [clips, P]
        expand: the weighted terms whose sum is a statistic.
        cost: how much less likely, in nats, the family is a priori than plain means.
    """

    values: Array
    expand: Callable[[int], Expansion]
    cost: float


class Candidates:
    """Statistics of some clips, each scaled to unit spread.

    Attributes:
        values: [clips, P]
        costs: [P] minus the log prior of each statistic: simple ones need less evidence.
        families: [P] the number of each statistic's family.
    """

    def __init__(self, inputs: Inputs, clips: list[Clip], whole_episodes: bool | None) -> None:
        values, costs, spreads, places, self._expanders = [], [], [], [], []
        for family in _families(inputs, Summaries(inputs, clips), whole_episodes):
            centred = family.values - family.values.mean(axis=0)
            spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
            varied = np.flatnonzero(spread > 1e-5 * np.abs(family.values[0]) + 1e-30)
            values.append((centred[:, varied] / spread[varied]).astype(np.float32, copy=False))
            costs.append(np.full(len(varied), family.cost + np.log(max(len(varied), 1))))
            spreads.append(spread[varied])
            places.append(varied)
            self._expanders.append(family.expand)
        self.values, self.costs = np.hstack(values), np.concatenate(costs)
        self.families = np.repeat(np.arange(len(places)), [len(part) for part in places])
        self._spreads, self._places = np.concatenate(spreads), np.concatenate(places)

    def cost(self, subset: tuple[int, ...]) -> float:
        """Minus the log prior of a set. Each statistic makes others of its family likelier."""
        counts = Counter(self.families[list(subset)].tolist()).values()
        return float(self.costs[list(subset)].sum()) - sum(math.lgamma(n + 1) for n in counts)

    def expand(self, index: int) -> Expansion:
        """The weighted terms whose sum is statistic `index`, up to a constant."""
        terms = self._expanders[self.families[index]](int(self._places[index]))
        return [(term, weight / float(self._spreads[index])) for term, weight in terms]


def _families(inputs: Inputs, clips: Summaries, whole_episodes: bool | None) -> Iterator[_Family]:
    def pooled_as(pool: Pool, expand: Callable[[int], Expansion], i: int) -> Expansion:
        return [(term._replace(pool=pool), weight) for term, weight in expand(i)]

    # Clips of one length with no recorded ending are taken for windows.
    open_ended = np.ptp(clips.lengths) > 0 if whole_episodes is None else whole_episodes
    for totals, expand, cost in (*_single(inputs, clips), *_paired(inputs, clips)):
        yield _Family(totals / clips.lengths.astype(totals.dtype), expand, cost)
        if open_ended and np.ptp(clips.lengths) > 0:
            # Without a recorded ending, a mean is the safer reading of a close call.
            yield _Family(
                totals, partial(pooled_as, Pool.SUM, expand), cost + 2 * (not whole_episodes)
            )
    yield _Family(
        clips.totals["x²"] / clips.lengths - (clips.totals["x"] / clips.lengths) ** 2,
        lambda j: [(_square(j), 1.0), (Term(Factor.of(j), ONE, Pool.SQUARED_MEAN), -1.0)],
        1.0,
    )
    if open_ended:
        high, low = clips.totals["max"], -clips.totals["min"]
        for peaks, term in ((high, _plain), (low, _negated), (np.maximum(high, low), _size)):
            yield _Family(
                peaks, partial(pooled_as, Pool.PEAK, _alone(term)), 1 if whole_episodes else 4
            )


def _single(inputs: Inputs, clips: Summaries) -> Iterator[_Family]:
    """Totals of functions of one input, and of the same function over neighbouring inputs."""
    totals, gates = clips.totals, clips.gates
    runs = [
        range(first, stop)
        for block in inputs.blocks
        for first in range(block.start, block.stop)
        for stop in range(first + 2, min(block.stop, first + _LONGEST_RUN) + 1)
    ]

    def over_run(term: Callable[[int], Term], i: int) -> Expansion:
        return [(term(j), 1.0) for j in runs[i]]

    for name, term, cost in (("x", _plain, 0.0), ("|x|", _size, 0.5), ("x²", _square, 0.5)):
        yield _Family(totals[name], _alone(term), cost)
        # Neighbouring columns tend to be alike (joints, axes), and often count together.
        before = np.cumsum(np.pad(totals[name], ((0, 0), (1, 0))), axis=1)
        sums = before[:, [run.stop for run in runs]] - before[:, [run.start for run in runs]]
        yield _Family(sums, partial(over_run, term), 1.5)

    def hinge(side: float, g: int) -> Term:
        return Term(Factor.of(gates.columns[g], side, -side * gates.knots[g])._replace(low=0.0))

    def same_side(i: int) -> Term:
        value, change, level = (part[i].item() for part in clips.crossings)
        earlier = Factor(((value, 1.0), (change, -1.0), (CONSTANT, -level)))
        return Term(Factor.of(value, 1.0, -level).sign(), earlier.sign())

    below = totals["above"] - totals["x"][:, gates.columns] + clips.lengths * gates.knots
    yield _Family(clips.lengths, _alone(lambda _: Term(ONE)), 2.0)
    yield _Family(totals["gate"], _alone(lambda g: Term(gates.factor(g))), 1.5)
    yield _Family(totals["above"], _alone(partial(hinge, 1.0)), 1.5)
    yield _Family(below, _alone(partial(hinge, -1.0)), 1.5)
    yield _Family(totals["same side"], _alone(same_side), 1.0)


def _paired(inputs: Inputs, clips: Summaries) -> Iterator[_Family]:
    """Totals of products, of gated inputs, and of squared distances between short vectors."""
    paired, pairs = clips.paired, clips.totals["pairs"]
    first, second = np.triu_indices(len(paired), 1)

    def product(i: int) -> Term:
        return Term(Factor.of(paired[first[i]]), Factor.of(paired[second[i]]))

    def gated(i: int) -> Term:
        return Term(clips.gates.factor(i // len(paired)), Factor.of(paired[i % len(paired)]))

    yield _Family(pairs[:, first, second], _alone(product), 1.5)
    yield _Family(pairs[:, len(paired) :].reshape(len(pairs), -1), _alone(gated), 2.0)
    # The observations come first, so their places among the paired inputs start at 0.
    seen = int((paired < inputs.blocks.new.stop).sum())
    squares = pairs[:, range(seen), range(seen)]
    gaps = squares[:, :, None] + squares[:, None] - 2 * pairs[:, :seen, :seen]

    def distance(size: int, a: Array, b: Array, i: int) -> Expansion:
        ends = zip(paired[a[i] : a[i] + size].tolist(), paired[b[i] :].tolist(), strict=False)
        offsets = (Factor(((here, 1.0), (there, -1.0))) for here, there in ends)
        return [(Term(offset, offset), 1.0) for offset in offsets]

    for size in range(1, min(_LARGEST_VECTOR, seen // 2) + 1):
        a, b = np.triu_indices(seen - size + 1, size)
        totals = np.sum([gaps[:, a + k, b + k] for k in range(size)], axis=0)
        yield _Family(totals, partial(distance, size, a, b), 1.5)


def _alone(term: Callable[[int], Term]) -> Callable[[int], Expansion]:
    return lambda index: [(term(index), 1.0)]


def _plain(column: int) -> Term:
    return Term(Factor.of(column))


def _negated(column: int) -> Term:
    return Term(Factor.of(column, -1.0))


def _square(column: int) -> Term:
    return Term(Factor.of(column), Factor.of(column))


def _size(column: int) -> Term:
    return Term(Factor.of(column), Factor.of(column).sign())
