"""The default reward: closeness to the target, discounted where the model has no evidence."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.guide import BoundGuide
from rba_gym.attributes.model import AttributeModel, Timing
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Ending
from rba_gym.rewards.protocol import Transitions


class TrackingReward:
    """Pays `closeness × evidence`, where

        closeness = exp(−‖running scores − target‖ / width)
        evidence  = 1 / (1 + the guide's surprise / tolerance)

    For ongoing attributes that is each step's reward. It is positive, so ending early never pays.

    For whole-episode attributes, a finished episode's rewards add up to
    `evidence × (advance + (1 − advance) × closeness)`, with the final scores and the mean
    surprise. Until the end only the advance is paid, and only for progress through the task. So
    neither stalling nor failing can earn more than the advance.

    Args:
        width: in ranges of the reference scores.
        tolerance: the surprise that halves the evidence. A step of the corpus has at most about 1.
        advance: the share that leads a new agent through the task before it has ever finished.
    """

    def __init__(self, width: float = 0.25, tolerance: float = 4.0, advance: float = 0.25) -> None:
        if not (width > 0 and tolerance > 0 and 0 <= advance < 1):
            raise ValueError("width and tolerance must be above 0, and advance must be in [0, 1).")
        self.width, self.tolerance, self.advance = width, tolerance, advance
        self._targets: Targets | None = None

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        if targets is not self._targets:
            self._bind(model, targets)
        # Euclidean, so that a small miss in one attribute cannot block the way to a distant other.
        gaps = (batch.scores - targets.scores) * self._gap_weights
        remoteness = np.exp(np.minimum(np.hypot.reduce(gaps, axis=1, initial=0.0), self._farthest))
        doubt, phase = self._guide(batch.rows) if self._guide else (self._ones, None)
        if model.timing.episodic:
            return self._instalments(model.timing, batch.endings, remoteness, doubt, phase)
        rewards: Array = np.reciprocal(remoteness * doubt)
        return rewards

    def clear(self, rows: Array) -> None:
        if self._targets:
            self._steps[rows] = self._doubts[rows] = self._phase[rows] = self._paid[rows] = 0.0

    def _bind(self, model: AttributeModel, targets: Targets) -> None:
        rows = len(targets.scores)
        if self._targets is None:
            self._steps, self._doubts, self._phase, self._paid = (np.zeros(rows) for _ in range(4))
            # NumPy combines two small arrays much faster than an array and a Python number.
            self._ones, self._farthest = np.ones(rows), np.full(rows, 500.0)
            self._guide = BoundGuide(model.guide, rows, self.tolerance) if model.guide else None
        self._targets, self._gap_weights = targets, ~targets.free / self.width
        if self._guide:
            self._guide.aim(targets.scores, targets.free)

    def _instalments(
        self,
        timing: Timing,
        endings: dict[int, Ending],
        remoteness: Array,
        doubt: Array,
        phase: Array | None,
    ) -> Array:
        """The change in what each episode has earned so far."""
        shortest, usual, longest = timing.episode_steps
        self._steps += self._ones
        self._doubts += doubt
        evidence = self._steps / self._doubts
        if phase is None or not timing.terminates:
            phase = self._steps / usual
        self._phase = np.minimum(np.maximum(phase, self._phase), self._ones)
        earned = self.advance * evidence * self._phase
        if timing.terminates is False:
            # Lasting is the whole task, so closeness can be paid as the time passes.
            earned += (1 - self.advance) * evidence * self._phase / remoteness
        for row, ending in endings.items():
            if timing.finished(ending):
                # The corpus is no evidence about episodes far shorter or longer than its own.
                usualness = min(1.0, ending.steps / shortest, 1.5 * longest / ending.steps)
                share = self.advance + (1 - self.advance) / remoteness[row]
                earned[row] = usualness * evidence[row] * share
            else:
                earned[row] = self.advance * evidence[row] * self._phase[row]
        rewards: Array = earned - self._paid
        self._paid = earned
        return rewards
