"""Small environments whose right answers are plain to see."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rba_gym import Demonstrator

TARGET = {"pace": 0.8, "lateral": 0.3}


class Drift(gym.Env):
    """The observation is a velocity, which is half the action, and two columns of noise.

    The native reward is 1. An episode lasts `steps`, or with None a random 3 to 9.
    """

    def __init__(self, steps=20):
        self.observation_space = spaces.Box(-9, 9, (4,), np.float32)
        self.action_space = spaces.Box(-2, 2, (2,), np.float32)
        self.steps = steps

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.steps or int(self.np_random.integers(3, 10))
        return self._observe([0, 0]), {}

    def step(self, action):
        self.left -= 1
        over = self.left == 0
        terminated = bool(over and not self.steps and action[0] > 0)
        return self._observe(action / 2), 1.0, terminated, over and not terminated, {}

    def _observe(self, velocity):
        return np.array([*velocity, *self.np_random.uniform(-1, 1, 2)], np.float32)


def drifting():
    class Steady(Demonstrator):
        def begin(self, env, rng):
            action = rng.uniform(-1.6, 1.6, 2).astype(np.float32)
            return lambda observation: action

    return Steady()


def still(observation):
    return np.zeros(2, np.float32)


def pace(clip):
    return clip.observations[1:, 0].mean()


def lateral(clip):
    return clip.observations[1:, 1].mean()


class Sampled(gym.Env):
    """Random observations from any space."""

    def __init__(self, observation_space, action_space, steps=6):
        self.observation_space, self.action_space = observation_space, action_space
        self.steps = steps

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.left = self.steps
        return self.observation_space.sample(), {}

    def step(self, action):
        self.left -= 1
        return self.observation_space.sample(), 0.5, False, self.left == 0, {}


def all_spaces():
    box = spaces.Box(-1, 1, (3,))
    return {
        "box": box,
        "matrix": spaces.Box(-1, 1, (2, 2), np.float64),
        "image": spaces.Box(0, 255, (4, 4, 3), np.uint8),
        "discrete": spaces.Discrete(4, start=1),
        "multi-discrete": spaces.MultiDiscrete([2, 3]),
        "binary": spaces.MultiBinary(3),
        "dict": spaces.Dict({"z": spaces.Box(-1, 1, (2,)), "a": spaces.Discrete(3)}),
        "tuple": spaces.Tuple((spaces.Discrete(2), spaces.Box(0, 1, (1,)))),
    }


def play(env, act, seed=0):
    """One episode's rewards and its last info."""
    observation, _ = env.reset(seed=seed)
    rewards, done = [], False
    while not done:
        observation, reward, terminated, truncated, info = env.step(act(observation))
        rewards.append(reward)
        done = terminated or truncated
    return np.array(rewards), info
