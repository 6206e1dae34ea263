"""An SB3 policy as the environment meets it, without the wrappers that it was trained behind."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from rba_gym.agents.stepping import first_action


@dataclass(frozen=True)
class Actor:
    """Takes the environment's own observations, and gives its own actions."""

    policy: BaseAlgorithm | BasePolicy
    normaliser: VecNormalize | None
    first_action: Any

    @classmethod
    def of(cls, learner: BaseAlgorithm, frozen: bool = False) -> "Actor":
        """It follows the learner's training, unless it is `frozen` as the learner is now."""
        assert learner.env
        first = first_action(learner.env.unwrapped.action_space)
        normaliser = learner.get_vec_normalize_env()
        if frozen:
            return cls(copy.deepcopy(learner.policy), copy.deepcopy(normaliser), first)
        return cls(learner, normaliser, first)

    def predict(self, observation: Any, *options: Any, **named: Any) -> tuple[Any, Any]:
        seen = self.normaliser.normalize_obs(observation) if self.normaliser else observation
        action, state = self.policy.predict(seen, *options, **named)
        return np.asarray(action + self.first_action), state
