"""Any finite MDP as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rba_gym.tabular.drawing import draw
from rba_gym.tabular.mdp import Dynamics, FiniteMDP


class FiniteMDPEnv(gym.Env[int, int]):
    """An environment that samples from p(s′, r | s, a), and exposes it as `P`.

    Args:
        dynamics: `P[s][a]` lists (probability, next state, reward, terminated). States and
            actions count from 0.
        start: the first state, or its distribution.
        names, positions: each state's name and (x, y) in drawings.

    >>> coin = FiniteMDPEnv({0: {0: [(0.5, 0, 1.0, True), (0.5, 0, 3.0, True)]}})
    >>> FiniteMDP.of(coin).expected_rewards
    array([[2.]])
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        dynamics: Dynamics,
        start: int | ArrayLike = 0,
        names: Sequence[str] | None = None,
        positions: Sequence[tuple[float, float]] | None = None,
        render_mode: str | None = None,
    ) -> None:
        mdp = FiniteMDP.from_dynamics(dynamics, start)
        self.P, self.initial_state_distrib = dynamics, mdp.start
        self.names, self.positions, self.render_mode = names, positions, render_mode
        self.observation_space = gym.spaces.Discrete(mdp.states)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(mdp.actions)  # type: ignore[assignment]
        self._start_totals = np.cumsum(mdp.start) / mdp.start.sum()
        self.s = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.s = int(self._start_totals.searchsorted(self.np_random.random(), "right"))
        return self.s, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if int(action) not in self.P[self.s]:
            raise ValueError(f"There is no action {action}. Choose from {self.action_space}.")
        left = self.np_random.random()
        for outcome in self.P[self.s][int(action)]:
            if (left := left - outcome[0]) < 0:
                break
        probability, next_state, reward, terminated = outcome
        self.s = int(next_state)
        return self.s, float(reward), bool(terminated), False, {"prob": float(probability)}

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        canvas: Any = draw(self, current=self.s).canvas
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]
