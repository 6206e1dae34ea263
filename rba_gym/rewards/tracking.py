"""The default reward: closeness to the target, discounted where the model has no evidence."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.guide import Surprise
from rba_gym.attributes.model import AttributeModel, Timing
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Ending
from rba_gym.rewards.protocol import Transitions

_ADVANCE = 0.5  # The share of closeness that an episode is paid before it has finished.


class TrackingReward:
    """Pays `evidence × (floor + (1 − floor) × closeness)`, a value in (0, 1].

    For ongoing attributes that is each step's reward, so ending early never pays. For
    whole-episode attributes it is what a finished episode's rewards add up to, so stalling never
    pays, and an episode that fails keeps at most the floor.

    Args:
        width: the distance from the target, in reference ranges, at which closeness is a half.
        tolerance: how much surprise, beyond that of a corpus step, halves the evidence.
        floor: the share paid for evidence alone, which leads a new agent toward the corpus.
    """

    def __init__(self, width: float = 0.15, tolerance: float = 4.0, floor: float = 0.25) -> None:
        if not (width > 0 and tolerance > 0 and 0 <= floor < 1):
            raise ValueError("width and tolerance must be above 0, and floor must be in [0, 1).")
        self.width, self.tolerance, self.floor = width, tolerance, floor
        self._targets: Targets | None = None
        self._steps = self._evidence = self._paid = np.zeros(0)

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        if targets is not self._targets:
            self._bind(model, targets)
        distance = np.vecdot(np.abs(batch.scores - targets.scores), self._distance_weights)
        closeness = self._share / (distance + self._ones)
        evidence = self._ones
        if self._surprise:
            surprise = np.maximum(self._surprise(batch.rows), self._ones)
            evidence = self._tolerance / (surprise + self._slack)
        if model.timing.episodic:
            return self._instalments(model.timing, batch.endings, evidence, closeness)
        rewards: Array = evidence * (closeness + self._floor)
        return rewards

    def clear(self, rows: Array) -> None:
        if self._targets:
            self._steps[rows] = self._evidence[rows] = self._paid[rows] = 0.0

    def _bind(self, model: AttributeModel, targets: Targets) -> None:
        rows = len(targets.scores)
        if self._targets is None:
            self._steps, self._evidence, self._paid = (np.zeros(rows) for _ in range(3))
        self._targets = targets
        self._distance_weights = ~targets.free / self.width
        self._surprise = Surprise(model.guide, targets.scores, targets.free) if model.guide else None
        # NumPy combines two small arrays much faster than an array and a Python number.
        self._ones, self._share, self._floor, self._tolerance, self._slack = (
            np.full(rows, value, float)
            for value in (1, 1 - self.floor, self.floor, self.tolerance, self.tolerance - 1)
        )

    def _instalments(
        self, timing: Timing, endings: dict[int, Ending], evidence: Array, closeness: Array
    ) -> Array:
        """The change in what each episode has earned so far."""
        shortest, usual, longest = timing.episode_steps
        self._steps += self._ones
        self._evidence += evidence
        # The mean evidence, times the share of a usual episode that has passed.
        progress = self._evidence / np.maximum(self._steps, usual)
        earned = progress * (_ADVANCE * closeness + self._floor)
        for row, ending in endings.items():
            if timing.finished(ending):
                # The corpus is no evidence about episodes far shorter or longer than its own.
                usualness = min(1.0, ending.steps / shortest, 1.5 * longest / ending.steps)
                mean_evidence = self._evidence[row] / ending.steps
                earned[row] = usualness * mean_evidence * (closeness[row] + self.floor)
            else:
                earned[row] = progress[row] * self.floor
        rewards: Array = earned - self._paid
        self._paid = earned
        return rewards
