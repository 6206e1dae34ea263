"""What a reward plugin is given, and what it must provide."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Ending


@dataclass(slots=True)
class Transitions:
    """One step of each of B environments. Observations and actions are flattened, and read-only.

    Attributes:
        rows: [B, width] next observation, observation, action, previous action and a 1.
        scores: [B, A] the running scores, this step included.
        strengths: [B, A] the running strengths.
        endings: the rows whose episode ends with this step, and how. Usually empty.
    """

    inputs: Inputs
    rows: Array
    scores: Array
    strengths: Array
    endings: dict[int, Ending]

    @property
    def next_observations(self) -> Array:
        return self.rows[:, self.inputs.blocks.new]

    @property
    def observations(self) -> Array:
        return self.rows[:, self.inputs.blocks.old]

    @property
    def actions(self) -> Array:
        """[B, 0] if the model was fitted without actions."""
        return self.rows[:, self.inputs.blocks.action]


@runtime_checkable
class RewardPlugin(Protocol):
    """A reward. Each wrapper works on its own deep copy, so a plugin may keep state by row.

    A plugin may also define `prepare(model)`, which runs once when a wrapper is made.
    """

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        """[B] rewards."""

    def clear(self, rows: Array) -> None:
        """Forget the history of these row numbers, whose episodes are about to begin."""
