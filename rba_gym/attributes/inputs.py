"""What a model may look at in one step."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip
from rba_gym.data.layout import Layout


class Blocks(NamedTuple):
    """The columns of a row's four parts. Among the inputs, the earlier values are changes."""

    new: slice
    old: slice
    action: slice
    previous: slice


@dataclass(frozen=True)
class Inputs:
    """The two views of a step, which have the same width.

    A *row* is [next observation, observation, action, previous action, 1], which a wrapper can
    assemble in one call. The *inputs* are [next observation, its change, action, its change, 1],
    which is what attributes are simple functions of. The first step repeats its own action.
    """

    observations: Layout
    actions: Layout | None

    @cached_property
    def blocks(self) -> Blocks:
        d, a = self.observations.width, self.actions.width if self.actions else 0
        return Blocks(*(slice(*ends) for ends in pairwise(accumulate([0, d, d, a, a]))))

    @property
    def width(self) -> int:
        return int(self.blocks.previous.stop) + 1

    @cached_property
    def names(self) -> list[str]:
        """The name of each input but the constant."""
        states = self.observations.column_names("obs")
        moves = self.actions.column_names("action") if self.actions else []
        return [*states, *(f"Δ{x}" for x in states), *moves, *(f"Δ{x}" for x in moves)]

    def rows(self, clip: Clip) -> Array:
        """[T, width]. The action columns are zero for a clip that has none."""
        new, old, action, previous = self.blocks
        states = self.observations.flatten(clip.observations, len(clip) + 1)
        rows = np.zeros((len(clip), self.width))
        rows[:, new], rows[:, old], rows[:, -1] = states[1:], states[:-1], 1.0
        if self.actions and clip.actions is not None:
            moves = self.actions.flatten(clip.actions, len(clip))
            rows[:, action], rows[1:, previous], rows[0, previous] = moves, moves[:-1], moves[0]
        return rows

    def of(self, clip: Clip) -> Array:
        """[T, width] inputs."""
        new, old, action, previous = self.blocks
        rows = self.rows(clip)
        rows[:, old] = rows[:, new] - rows[:, old]
        rows[:, previous] = rows[:, action] - rows[:, previous]
        return rows

    def for_rows(self, weights: Array) -> Array:
        """Turn [width, ...] weights on the inputs into those that give the same sums on rows."""
        new, old, action, previous = self.blocks
        folded = np.array(weights, float, order="C")
        for value, change in ((new, old), (action, previous)):
            folded[value] += weights[change]
            folded[change] = -weights[change]
        return folded
