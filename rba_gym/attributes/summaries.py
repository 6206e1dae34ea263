"""One pass over the clips that gathers the totals from which every candidate is made."""

from typing import NamedTuple

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.terms import Factor
from rba_gym.data.clips import Clip

_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_SAMPLED_STEPS = 4_000
_CHUNK_STEPS = 2_000
_MAX_PAIRED_INPUTS = 128
_MAX_PAIR_VALUES = 40_000_000  # Clips × pairs; beyond either limit the pairs are left out.


class Gates(NamedTuple):
    """[G] soft steps from 0 to 1, each on one input and centred on one of its quantiles."""

    columns: Array
    knots: Array
    steepness: Array

    def factor(self, g: int) -> Factor:
        line = Factor.of(
            self.columns[g], self.steepness[g], 0.5 - self.steepness[g] * self.knots[g]
        )
        return line._replace(low=0.0, high=1.0)


class Summaries:
    """Totals and extremes over each clip's steps, for D inputs.

    Attributes:
        lengths: [clips, 1]
        paired: [V] the inputs whose products are kept.
        crossings: for each of C sign changes: an input, its change, and the level crossed.
        totals: [clips, D] "x", "|x|", "x²", "max" and "min"; [clips, G] "gate" and "above" (the
            knot); [clips, C] "same side"; [clips, V + G, V] "pairs".
    """

    def __init__(self, inputs: Inputs, clips: list[Clip]) -> None:
        self.lengths = np.array([len(clip) for clip in clips], float)[:, None]
        stride = max(1, int(self.lengths.sum()) // _SAMPLED_STEPS)
        sample = np.vstack(
            [
                inputs.of(c)[i % min(stride, len(c)) :: stride, :-1].copy()
                for i, c in enumerate(clips)
            ]
        )
        self.gates = _gates(sample)
        self.paired = np.flatnonzero(np.ptp(sample, axis=0) > 0)
        size = len(clips) * len(self.paired) * (len(self.paired) + len(self.gates.knots))
        if len(self.paired) > _MAX_PAIRED_INPUTS or size > _MAX_PAIR_VALUES:
            self.paired = self.paired[:0]
        new, change, action, action_change = inputs.blocks
        values, changes = np.r_[new, action], np.r_[change, action_change]
        levels = np.concatenate([np.zeros(len(values)), sample[:, values].mean(axis=0)])
        self.crossings = np.tile(values, 2), np.tile(changes, 2), levels
        self.totals: dict[str, Array] = {}
        for row, clip in enumerate(clips):
            self._add(row, inputs.of(clip)[:, :-1])

    def _add(self, row: int, steps: Array) -> None:
        totals = self._sums(steps[:_CHUNK_STEPS])
        for start in range(_CHUNK_STEPS, len(steps), _CHUNK_STEPS):
            more = self._sums(steps[start : start + _CHUNK_STEPS])
            totals = {name: total + more[name] for name, total in totals.items()}
        for name, total in {**totals, "max": steps.max(axis=0), "min": steps.min(axis=0)}.items():
            if name not in self.totals:
                self.totals[name] = np.zeros((len(self.lengths), *total.shape), total.dtype)
            self.totals[name][row] = total

    def _sums(self, x: Array) -> dict[str, Array]:
        past_knots = x[:, self.gates.columns] - self.gates.knots
        opened = np.minimum(np.maximum(past_knots * self.gates.steepness + 0.5, 0.0), 1.0)
        few = x[:, self.paired].astype(np.float32)
        values, changes, levels = self.crossings
        now = x[:, values] - levels
        return {
            "x": x.sum(axis=0),
            "|x|": np.abs(x).sum(axis=0),
            "x²": np.einsum("ij,ij->j", x, x),
            "gate": opened.sum(axis=0),
            "above": np.maximum(past_knots, 0.0).sum(axis=0),
            "same side": np.sign(now * (now - x[:, changes])).sum(axis=0),
            "pairs": np.hstack([few, opened], dtype=np.float32).T @ few,
        }


def _gates(sample: Array) -> Gates:
    knots = np.quantile(sample, _QUANTILES, axis=0, method="nearest")
    distinct = np.diff(knots, axis=0, prepend=-np.inf) > 0
    inside = (knots > sample.min(axis=0)) & (knots < sample.max(axis=0))
    quantiles, columns = np.nonzero(distinct & inside)
    return Gates(columns, knots[quantiles, columns], 10 / sample.std(axis=0)[columns])
