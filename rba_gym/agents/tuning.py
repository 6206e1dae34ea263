"""Two changes to PPO that let it sharpen a clone instead of blurring it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from rba_gym.agents.cloning import actor_parameters
from rba_gym.data.policies import half_range

_CRITIC_WARM_UP = 0.1


class FineTuning(BaseCallback):
    """Applies the settings `critic_rate` and `noise`, and holds a cloned actor back at first."""

    def __init__(
        self, settings: Mapping[str, Any], steps: int, cloned: bool, own_noise: bool
    ) -> None:
        super().__init__()
        self._settings, self._steps, self._cloned = settings, steps, cloned
        self._noise = None if own_noise else settings.get("noise")
        self._hook: Any = None

    def _on_training_start(self) -> None:
        if isinstance(self.model, PPO) and "critic_rate" in self._settings:
            self._split_rates()

    def _on_rollout_start(self) -> None:
        done = self.model.num_timesteps / self._steps
        # A new critic's advice is noise, so a cloned actor waits until the critic has learned.
        self._release_actor(not self._cloned or done >= _CRITIC_WARM_UP)
        space, policy = self.model.action_space, self.model.policy
        gaussian = isinstance(self.model, PPO) and not self.model.use_sde
        if self._noise and gaussian and isinstance(space, spaces.Box):
            # The agent is judged without noise, so it must end its training with little.
            first, last = np.log(self._noise)
            size = first + done * (last - first) + np.log(half_range(space).ravel().clip(1e-6))
            log_std: Any = policy.log_std
            log_std.requires_grad_(False).copy_(torch.from_numpy(size))

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._release_actor(True)
        if self._hook:  # SB3's `load` expects the one group that it makes.
            self._hook.remove()
            groups = self.model.policy.optimizer.param_groups
            groups[:] = [{**groups[0], "params": list(self.model.policy.parameters())}]

    def _release_actor(self, released: bool) -> None:
        for parameter in actor_parameters(self.model) if self._cloned else ():
            parameter.requires_grad_(released)

    def _split_rates(self) -> None:
        optimiser, actor = self.model.policy.optimizer, actor_parameters(self.model)
        critic = [p for p in self.model.policy.parameters() if not any(p is q for q in actor)]
        optimiser.param_groups[0]["params"] = actor
        optimiser.add_param_group({"params": critic})

        def before_step(*_: Any) -> None:  # SB3 gives every group the same rate before an update.
            actors, critics = optimiser.param_groups
            critics["lr"] = actors["lr"] * self._settings["critic_rate"]

        self._hook = optimiser.register_step_pre_hook(before_step)
