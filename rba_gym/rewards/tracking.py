"""The default reward: closeness to the target, discounted where the model has no evidence."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.kernels import closeness_and_doubt
from rba_gym.attributes.model import AttributeModel, Timing
from rba_gym.attributes.networks import BoundNetwork
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Ending
from rba_gym.rewards.protocol import Transitions

_FOR_EVER = 100.0  # The steps that a reward repeated for ever is worth, at SB3's usual γ of 0.99.
_USUAL, _FORGIVING = (0.25, 4.0), (0.6, 20.0)  # A width and a tolerance.
_LEAD = 30.0


class TrackingReward:
    """Pays `closeness × evidence`, where

        closeness = exp(−‖running scores − target‖ / width)
        evidence  = 1 / (1 + the guide's surprise / tolerance)

    For ongoing attributes that is each step's reward. It is positive, so ending early never pays.
    A step that ends the episode in success is paid as if it went on, so stalling does not either.

    A body that can fall starts far from any gait, and must learn from single steps. So its reward
    is more forgiving, and 30 steps' worth is paid ahead, as it changes, and taken back at a fall.

    For whole-episode attributes, the steps pay only an advance, for progress through the task.
    Finishing pays the rest of the evidence, in proportion to the final closeness. So an episode
    on target adds up to its evidence, and one that stalls or fails to no more than the advance.

    Args:
        width: in ranges of the reference scores. By default 0.25, or 0.6 where bodies fall.
        tolerance: the surprise that halves the evidence. A step of the corpus has at most about 1.
            By default 4, or 20 where bodies fall.
        advance: the share that leads a new agent through the task before it has ever finished.
        discount: the agent's γ, which says what going on is worth; 0.99 is assumed. With it, whole
            episodes also get a hint at each step of how close they are so far. The hints cancel
            in the discounted return (Ng et al. 1999).
        from_scratch: False for an agent that already moves as the corpus does, and seldom falls.
    """

    def __init__(
        self,
        width: float | None = None,
        tolerance: float | None = None,
        advance: float = 0.25,
        discount: float | None = None,
        from_scratch: bool = True,
    ) -> None:
        if not all(given is None or given > 0 for given in (width, tolerance)):
            raise ValueError(f"width={width} and tolerance={tolerance} must be above 0.")
        if not 0 <= advance < 1:
            raise ValueError(f"advance={advance} must be in [0, 1).")
        if discount is not None and not 0 <= discount <= 1:
            raise ValueError(f"discount={discount} must be in [0, 1].")
        self.width, self.tolerance, self.advance = width, tolerance, advance
        self.discount, self.from_scratch = discount, from_scratch
        self._targets: Targets | None = None

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        if targets is not self._targets:
            self._bind(model, targets)
        guided = self._guide(batch.rows) if self._guide else self._unguided
        # The distance is Euclidean, so a small miss in one attribute cannot hide a large one.
        closeness_and_doubt(
            batch.scores, self._levels, self._gap_weights, guided, self._tolerance, self._results
        )
        if model.timing.episodic:
            phase = guided[:, -1] if self._guide else None
            return self._instalments(model.timing, batch.endings, phase)
        rewards: Array = self._results[0] / self._results[1]
        for row, ending in batch.endings.items():
            if ending.terminated and ending.success:
                rewards[row] *= self._going_on(model.timing, ending)
        return rewards + self._paid_ahead(batch.endings) if self._forgiving else rewards

    def clear(self, rows: Array) -> None:
        if self._targets:
            self._results[2, rows] = self._doubts[rows] = self._phase[rows] = self._paid[rows] = 0.0
            self._credit[rows] = self._hinted[rows] = 0.0

    def _bind(self, model: AttributeModel, targets: Targets) -> None:
        rows = len(targets.scores)
        if self._targets is None:
            self._doubts, self._phase, self._paid = (np.zeros(rows) for _ in range(3))
            self._credit, self._hinted, self._evidence = (np.zeros(rows) for _ in range(3))
            self._results, self._unguided = np.zeros((3, rows)), np.zeros((rows, 1))
            self._forgiving = self.from_scratch and model.timing.falls and not model.timing.episodic
            width, tolerance = _FORGIVING if self._forgiving else _USUAL
            self._width, self._tolerance = self.width or width, float(self.tolerance or tolerance)
            first = model.inputs.blocks.old.start
            self._guide = BoundNetwork(model.guide, first, rows) if model.guide else None
        self._targets, self._gap_weights = targets, ~targets.free / self._width
        self._levels = model.levels(targets.scores)
        if self._guide:
            self._guide.aim(targets.scores, targets.free)

    def _going_on(self, timing: Timing, ending: Ending) -> float:
        """How many steps' reward an agent would lose by ending here."""
        if self.discount is None:
            return _FOR_EVER
        if self.discount < 1:
            return 1 / (1 - self.discount)
        return max(timing.episode_steps[2] - ending.steps, 0) + 1

    def _paid_ahead(self, endings: dict[int, Ending]) -> Array:
        """The change in a potential. Closeness alone answers an action a clip's length late."""
        closeness, doubt, steps = self._results
        ahead = np.minimum(steps, _LEAD)
        self._evidence += (1 / doubt - self._evidence) / ahead
        before, self._paid = self._paid, ahead * closeness * self._evidence
        for row, ending in endings.items():
            self._paid[row] *= not ending.terminated
        change: Array = self._paid - before
        return change

    def _instalments(
        self, timing: Timing, endings: dict[int, Ending], phase: Array | None
    ) -> Array:
        """The change in what each episode has earned so far."""
        shortest, usual, longest = timing.episode_steps
        closeness, doubt, steps = self._results
        self._doubts += doubt
        evidence = steps / self._doubts
        before = self._phase
        # No faster than usual, or dashing to a state that looks late, and failing there, would pay.
        on_time = np.minimum(self._phase + 1 / usual, 1.0)
        if phase is None or not timing.terminates:
            self._phase = on_time
        else:
            self._phase = np.minimum(np.maximum(phase, self._phase), on_time)
        self._credit += (self._phase - before) / doubt
        # A surprise costs its own step's credit at once, and all the rest through the total.
        # A mean in place of that total could be diluted by idling somewhere predictable.
        advanced = self.advance * self._credit * usual / (usual + self._doubts - steps)
        earned = advanced.copy()
        if timing.terminates is False:
            # Lasting is the whole task, so closeness can be paid as the time passes.
            earned += (1 - self.advance) * evidence * self._phase * closeness
        for row, ending in endings.items():
            if timing.finished(ending):
                # The corpus is no evidence about episodes far shorter or longer than its own.
                usualness = min(1.0, ending.steps / shortest, 1.5 * longest / ending.steps)
                full = max(usualness * evidence[row], advanced[row])
                earned[row] = advanced[row] + closeness[row] * (full - advanced[row])
            else:
                earned[row] = advanced[row]
        rewards: Array = earned - self._paid
        self._paid = earned
        if self.discount is not None and timing.terminates is not False:
            hint = self._phase * closeness
            hint[list(endings)] = 0.0
            rewards += self.discount * hint - self._hinted
            self._hinted = hint
        return rewards
