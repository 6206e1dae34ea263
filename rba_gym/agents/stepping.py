"""The environments that an SB3 algorithm steps, and stepping it."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from threadpoolctl import threadpool_limits

from rba_gym.data.environments import EnvSource, check_repeatable, make_env
from rba_gym.data.layout import Layout
from rba_gym.progress import progress_bar


def make_vec_env(env: EnvSource, count: int) -> VecEnv:
    check_repeatable(env)
    envs = [make_env(env) for _ in range(count)]
    if len({id(each.unwrapped) for each in envs}) < count:
        raise ValueError("The function gave the same environment twice. Let it make a new one.")
    return LeanVecEnv(envs)


def learn(
    learner: BaseAlgorithm,
    steps: int,
    description: str,
    each_step: Callable[[], None] = lambda: None,
    callbacks: Sequence[BaseCallback] = (),
) -> None:
    """Train until the learner has taken `steps` steps in all."""

    def on_step(*_: Any) -> bool:
        advance(learner.n_envs)
        each_step()
        return True

    left = steps - learner.num_timesteps
    # Networks this small run no faster on more threads, and far slower on a busy machine.
    with threadpool_limits(1), progress_bar(description, left) as advance:
        learner.learn(
            left, callback=[*callbacks, ConvertCallback(on_step)], reset_num_timesteps=False
        )


def first_action(space: spaces.Space[Any]) -> Any:
    """What to add to an SB3 policy's action. It counts from 0, wherever the space starts."""
    return getattr(space, "start", 0)


class CountingFromZero(VecEnvWrapper):
    """For Discrete or MultiDiscrete actions that start elsewhere."""

    def __init__(self, venv: VecEnv) -> None:
        space = venv.action_space
        assert isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        counted: spaces.Space[Any] = (
            spaces.Discrete(space.n)
            if isinstance(space, spaces.Discrete)
            else spaces.MultiDiscrete(space.nvec)
        )
        super().__init__(venv, action_space=counted)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(actions + first_action(self.venv.action_space))

    def step_wait(self) -> Any:
        return self.venv.step_wait()


class WithoutFuture(VecEnvWrapper):
    """Stops SB3 from adding a guess at later rewards to an episode that was judged as a whole."""

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for row in dones.nonzero()[0]:
            infos[row]["TimeLimit.truncated"] = False
        return observations, rewards, dones, infos


class LeanVecEnv(DummyVecEnv):
    """Also takes nested observations, and copies less.

    Only an episode's last observation is copied, before a reset can reuse its array.
    """

    def __init__(self, envs: list[gym.Env[Any, Any]]) -> None:
        self.envs, first = envs, envs[0]
        # DummyVecEnv's own constructor refuses nested spaces.
        VecEnv.__init__(self, len(envs), first.observation_space, first.action_space)
        self.metadata, self._layout = first.metadata, Layout.of_space(first.observation_space)
        self._buffers = [np.zeros((len(envs), *x.shape), x.dtype) for x in self._layout.fields]

    def step_wait(self) -> Any:
        rewards, dones = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, bool)
        infos = []
        for row, (env, action) in enumerate(zip(self.envs, self.actions, strict=True)):
            observation, rewards[row], terminated, truncated, info = env.step(action)
            infos.append({**info, "TimeLimit.truncated": truncated and not terminated})
            if terminated or truncated:
                dones[row], infos[row]["terminal_observation"] = True, copy.deepcopy(observation)
                observation, self.reset_infos[row] = env.reset()
            self._save_obs(row, observation)
        return self._obs_from_buf(), rewards, dones, infos

    def _save_obs(self, env_idx: int, obs: Any) -> None:
        for buffer, part in zip(self._buffers, self._layout.fields, strict=False):
            buffer[env_idx] = part.pick(obs)

    def _obs_from_buf(self) -> Any:
        return self._layout.join([buffer.copy() for buffer in self._buffers])


class SpacesOnly(LeanVecEnv):
    """For a stored agent, whose file holds neither its reward nor its training settings."""

    def reset(self) -> Any:
        raise ValueError("A loaded agent acts, and cannot learn on. Call `train` with more steps.")
