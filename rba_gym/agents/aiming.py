"""From the target that was asked for to the goal that a conditioned policy is shown.

The policy only ever sees complete goals, since one that must also handle free attributes is
less precise on all of them. And it is trained with noise, so without noise it lands a little off.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Target
from rba_gym.wrappers.observing import FREE, KEY

_MAX_GOALS, _CENTRES = 1_000, 48
_NEAR, _SMOOTHNESS = 0.05, 0.15
_LARGEST_MISS, _RIDGE = 0.1, 1.0
_REMEMBERED = 16


@dataclass(frozen=True, eq=False)
class Aim:
    """Fills in free attributes, and offsets the goal by what the policy is known to miss by.

    Attributes:
        goals: [N, A] scores that the corpus demonstrates, in random order.
        offsets: [C + 1, A] weights on a bump at each of the first C goals, and on a constant.
    """

    model: AttributeModel
    goals: Array
    offsets: Array
    _shown: dict[bytes, Array] = field(default_factory=dict, init=False)

    @classmethod
    def straight(cls, model: AttributeModel, goals: Array, rng: np.random.Generator) -> "Aim":
        kept = rng.permutation(np.unique(goals, axis=0))[:_MAX_GOALS]
        return cls(model, kept, np.zeros((min(len(kept), _CENTRES) + 1, kept.shape[1])))

    @property
    def arrays(self) -> dict[str, Array]:
        return {"goals": self.goals, "offsets": self.offsets}

    def completed(self, target: Target) -> dict[str, float]:
        asked = np.array([[target.get(name, FREE) for name in self.model.attributes]])
        return dict(zip(self.model.attributes, self._goals_for(asked)[0].tolist(), strict=True))

    def corrected(self, asked: Array, achieved: Array) -> "Aim":
        """The aim that makes up for episodes that were asked [N, A] scores and achieved others."""
        bumps = self._bumps(asked)
        misses = (asked - achieved).clip(-_LARGEST_MISS, _LARGEST_MISS)
        change = np.linalg.solve(
            bumps.T @ bumps + _RIDGE * np.eye(bumps.shape[1]), bumps.T @ misses
        )
        return replace(self, offsets=self.offsets + change)

    def applied(self, observation: Any) -> Any:
        """A copy of one or many observations from the wrapper, with the goal for the target."""
        count = self.goals.shape[1]
        values = np.array(observation[KEY] if isinstance(observation, dict) else observation)
        asked = values[..., -2 * count : -count]
        if (key := asked.tobytes()) not in self._shown:
            if len(self._shown) >= _REMEMBERED:
                self._shown.clear()
            self._shown[key] = self._goals_for(asked.reshape(-1, count).astype(float))
        asked[...] = self._shown[key].reshape(asked.shape)
        return {**observation, KEY: values} if isinstance(observation, dict) else values

    def _goals_for(self, asked: Array) -> Array:
        free, scores = asked == FREE, self.model.scale.scores(asked)
        gaps = ((scores[:, None] - self.goals) * ~free[:, None]) ** 2
        usual = softmax(-gaps.sum(axis=2) / (2 * _NEAR**2), axis=1) @ self.goals
        scores = np.where(free, usual, scores)
        return self.model.scale.strengths(scores + self._bumps(scores) @ self.offsets).clip(0, 1)

    def _bumps(self, scores: Array) -> Array:
        distances = cdist(scores, self.goals[: len(self.offsets) - 1], "sqeuclidean")
        return np.column_stack([np.exp(-distances / (2 * _SMOOTHNESS**2)), np.ones(len(scores))])
