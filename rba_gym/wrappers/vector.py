"""The wrapper for a Gymnasium vector environment."""

import warnings
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from rba_gym.arrays import Array
from rba_gym.attributes.model import ModelSource
from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.wrappers.core import BatchTargets, Scorer
from rba_gym.wrappers.stack import check_beneath

Info = dict[str, Any]


class RBAVectorWrapper(VectorWrapper):
    """`RBARewardWrapper` for a Gymnasium vector environment, in any autoreset mode.

    `target` may also be a list with one target per environment.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        model: ModelSource,
        target: BatchTargets,
        reward: str | RewardPlugin = "tracking",
        native_weight: float = 0.0,
        observe_target: bool = False,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise TypeError(
                f"RBAVectorWrapper wraps a Gymnasium vector environment, not {env!r}. Use "
                "RBARewardWrapper for one environment and RBAVecEnvWrapper for an SB3 VecEnv."
            )
        check_beneath(env)
        super().__init__(env)
        spaces = env.single_observation_space, env.single_action_space
        self.scorer = Scorer(
            model, target, env.num_envs, *spaces, reward, native_weight, observe_target
        )
        if self.scorer.observer:
            self.single_observation_space = self.scorer.observer.space
            self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        if "autoreset_mode" not in env.metadata:
            warnings.warn(f"{env} states no autoreset mode; assuming next-step.", stacklevel=2)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting: list[int] = []
        self._keys = [(key, f"_{key}") for key in self.scorer.info_keys]
        self._all_present = np.ones((len(self._keys), env.num_envs), bool)

    @property
    def target(self) -> list[dict[str, float]]:
        return [dict(target) for target in self.scorer.targets]

    @target.setter
    def target(self, target: BatchTargets) -> None:
        self.set_target(target)

    def set_target(self, target: BatchTargets) -> None:
        self.scorer.set_target(target)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        mask = (options or {}).get("reset_mask")  # Read first: the base environment removes it.
        rows = list(range(self.num_envs)) if mask is None else np.flatnonzero(mask).tolist()
        observations, info = self.env.reset(seed=seed, options=options)
        self._resetting = [row for row in self._resetting if row not in rows]
        self.scorer.seed(seed)
        self.scorer.begin(observations, rows)
        return self.scorer.observe(observations), info

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        asked = actions.copy() if isinstance(actions, np.ndarray) else actions  # An env may write.
        observations, native, terminated, truncated, info = self.env.step(actions)
        scorer, info = self.scorer, dict(info)
        ended = (terminated | truncated).nonzero()[0].tolist()
        same_step = bool(ended) and self._mode is AutoresetMode.SAME_STEP
        last_info = info.get("final_info", {}) if same_step else info
        endings = {
            row: scorer.ending(row, terminated[row], _success(last_info, row)) for row in ended
        }
        finals = {row: info["final_obs"][row] for row in ended} if same_step else None
        rewards, numbers = scorer.step(asked, observations, native, endings, finals)
        columns, present = numbers.copy(), self._all_present.copy()
        if self._resetting:  # These rows took no step: they only returned a first observation.
            rewards[self._resetting] = columns[:, self._resetting] = 0.0
            present[:, self._resetting] = False
            scorer.begin(observations, self._resetting)
        for i, (key, mask_key) in enumerate(self._keys):
            info[key], info[mask_key] = columns[i], present[i]
        if ended:
            _report_learned_returns(info, info["learned_return"])
        if finals:
            mask = terminated | truncated
            info["final_info"] = last_info = dict(last_info)
            for key, mask_key in self._keys:
                last_info[key], last_info[mask_key] = np.where(mask, info[key], 0.0), mask.copy()
            _report_learned_returns(last_info, info["learned_return"])
            info["final_obs"] = info["final_obs"].copy()
            for row, final in finals.items():
                info["final_obs"][row] = scorer.observe(final, row)
            scorer.begin(observations, ended)
        self._resetting = ended if self._mode is AutoresetMode.NEXT_STEP else []
        return scorer.observe(observations), rewards, terminated, truncated, info


def _success(info: Info, row: int) -> Info:
    reported = SUCCESS_KEY in info and (
        f"_{SUCCESS_KEY}" not in info or info[f"_{SUCCESS_KEY}"][row]
    )
    return {SUCCESS_KEY: info[SUCCESS_KEY][row]} if reported else {}


def _report_learned_returns(info: Info, returns: Array) -> None:
    if "_episode" in info and "r" in info["episode"]:
        info["episode"] = {**info["episode"], "r": np.where(info["_episode"], returns, 0.0)}
