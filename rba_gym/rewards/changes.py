"""RBA-Local's training data: small changes in one attribute, and what is not such a change."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rba_gym.arrays import Array


@dataclass(frozen=True)
class Changes:
    """[K] changes between numbered clips. Direction 2a raises attribute a; 2a + 1 lowers it."""

    anchors: Array
    changed: Array
    directions: Array

    @classmethod
    def of(cls, stronger: Array, weaker: Array, attributes: Array) -> "Changes":
        """Each labelled pair is a change both ways."""
        directions = np.concatenate([2 * attributes, 2 * attributes + 1])
        return cls(np.r_[weaker, stronger], np.r_[stronger, weaker], directions)

    def negatives(self) -> list[Array]:
        """For each change, clips that the labels show to be something else.

        Those are the anchor itself, a change from it in another attribute or direction, a second
        step the same way, and a step aside from the changed clip.
        """
        leaving = defaultdict(list)
        for anchor, clip, direction in zip(
            self.anchors, self.changed, self.directions, strict=True
        ):
            leaving[anchor].append((clip, direction))
        found = []
        for anchor, clip, direction in zip(
            self.anchors, self.changed, self.directions, strict=True
        ):
            right = {other for other, way in leaving[anchor] if way == direction}
            near = {anchor, *(other for other, _ in leaving[anchor] + leaving[clip])}
            found.append(np.array(sorted(near - right)))
        return found
