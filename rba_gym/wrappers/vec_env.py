"""The wrapper for a Stable-Baselines3 VecEnv."""

from itertools import compress
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from rba_gym.attributes.model import ModelSource
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.wrappers.core import BatchTargets, Scorer, report_learned_return
from rba_gym.wrappers.stack import check_beneath

_FINAL = "terminal_observation"


class RBAVecEnvWrapper(VecEnvWrapper):
    """`RBARewardWrapper` for an SB3 VecEnv, scoring all its environments in one pass.

    `target` may also be a list with one target per environment. `VecNormalize` goes outside.
    """

    def __init__(
        self,
        venv: VecEnv,
        model: ModelSource,
        target: BatchTargets,
        reward: str | RewardPlugin = "tracking",
        native_weight: float = 0.0,
        observe_target: bool = False,
    ) -> None:
        if not isinstance(venv, VecEnv):
            raise TypeError(
                f"RBAVecEnvWrapper wraps an SB3 VecEnv, not {venv!r}. Use RBARewardWrapper for one "
                "environment and RBAVectorWrapper for a Gymnasium vector environment."
            )
        check_beneath(venv)
        spaces = venv.observation_space, venv.action_space
        self.scorer = scorer = Scorer(
            model, target, venv.num_envs, *spaces, reward, native_weight, observe_target
        )
        super().__init__(venv, scorer.observer.space if scorer.observer else None)

    @property
    def target(self) -> list[dict[str, float]]:
        return [dict(target) for target in self.scorer.targets]

    @target.setter
    def target(self, target: BatchTargets) -> None:
        self.set_target(target)

    def set_target(self, target: BatchTargets, indices: VecEnvIndices = None) -> None:
        self.scorer.set_target(target, self._get_indices(indices))

    def seed(self, seed: int | None = None) -> Any:
        self.scorer.seed(seed)
        return self.venv.seed(seed)

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self.reset_infos = self.unwrapped.reset_infos
        self.scorer.begin(observations)
        extended: VecEnvObs = self.scorer.observe(observations)
        return extended

    def step_async(self, actions: Any) -> None:
        self._actions = np.array(actions)  # A copy, since an environment may write into them.
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, native, dones, infos = self.venv.step_wait()
        scorer = self.scorer
        endings, finals = {}, {}
        for row in compress(range(self.num_envs), dones.tolist()):
            info = infos[row]
            endings[row] = scorer.ending(row, not info.get("TimeLimit.truncated"), info)
            finals[row] = info[_FINAL]
        rewards, numbers = scorer.step(self._actions, observations, native, endings, finals)
        values = iter(numbers.ravel().tolist())
        for key in scorer.info_keys:
            for info in infos:
                info[key] = next(values)
        if endings:
            for row, final in finals.items():
                infos[row][_FINAL] = scorer.observe(final, row)
                report_learned_return(infos[row])
            scorer.begin(observations, list(endings))
        return scorer.observe(observations), rewards, dones, infos

    # SB3 sends these four straight to the inner environments, which know nothing of targets.

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "set_target":
            return self.venv.env_method(method_name, *args, indices=indices, **kwargs)
        self.set_target(*args, **kwargs, indices=indices)  # type: ignore[misc]
        return [None for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name != "target":
            return self.venv.get_attr(attr_name, indices)
        return [dict(self.scorer.targets[row]) for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name == "target":
            self.set_target(value, indices)
        else:
            self.venv.set_attr(attr_name, value, indices)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in ("target", "set_target") or self.venv.has_attr(attr_name)
