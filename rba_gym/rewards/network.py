"""The base of the rewards that are one small network on a step and a condition."""

from abc import ABC, abstractmethod

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import BoundNetwork, Layers
from rba_gym.attributes.targets import Targets
from rba_gym.rewards.protocol import Transitions


class NetworkReward(ABC):
    """The condition is worked out when the targets change, and never in between."""

    _targets: Targets | None = None

    @abstractmethod
    def layers(self, model: AttributeModel) -> Layers:
        """The network, which reads a wrapper's rows."""

    @abstractmethod
    def conditions(self, model: AttributeModel, targets: Targets) -> Array:
        """[B, C] what the network is told of each row's target."""

    def prepare(self, model: AttributeModel) -> None:
        self.network, self._targets = self.layers(model), None

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        if targets is not self._targets:
            if self._targets is None:
                self._bound = BoundNetwork(self.network, 0, len(targets.scores))
            self._targets = targets
            self._bound.condition(self.conditions(model, targets))
        return self._bound(batch.rows)[:, 0]

    def clear(self, rows: Array) -> None:  # noqa: B027
        """It keeps no history."""
