"""The base of the rewards that are one small network on a step and a condition."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel, load
from rba_gym.attributes.networks import BoundNetwork, Layers
from rba_gym.attributes.targets import Targets
from rba_gym.rewards.protocol import Transitions
from rba_gym.storage import under_prefix

Trainer = Callable[[AttributeModel], AttributeModel]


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


def held_or_trained(model: AttributeModel, name: str, trainer: Trainer) -> Layers:
    """The network that the model holds under this name, or else the one that `trainer` adds."""
    return under_prefix(name, model.extras) or _trained_once(model.uri, name, trainer)


@lru_cache(maxsize=8)
def _trained_once(uri: str, name: str, trainer: Trainer) -> Layers:
    """Keyed by content, so that the wrappers of a vector environment share one training."""
    return under_prefix(name, trainer(load(uri)).extras)
