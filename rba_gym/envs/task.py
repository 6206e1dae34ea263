"""What the four continuous tasks have in common."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.environments import SUCCESS_KEY

_BOUND = 100.0  # Observations are of order 1, so no simulation comes near this.


class Outcome(Enum):
    """How a step leaves the task. The value is its native reward."""

    ONGOING = -0.001
    SUCCESS = 1.0
    FAILURE = -1.0


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode={render_mode!r} is not supported. Use 'rgb_array' or None.")
    return render_mode


class Task(gym.Env[Array, Array], ABC):
    """An episode with a goal, and actions in [-1, 1].

    The native reward is the step's gain in progress (about 1 over a whole task), plus 1 for
    success, −1 for failure or −0.001 otherwise. Each info holds `is_success` and the true
    attributes of the episode so far.
    """

    def __init__(self, observations: int, actions: int, render_mode: str | None) -> None:
        self.observation_space = gym.spaces.Box(-_BOUND, _BOUND, (observations,), np.float32)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (actions,), np.float32)
        self.render_mode = check_render_mode(render_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        self._begin()
        self._last_progress = self._progress()
        return np.array(self._observe(), np.float32), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        controls = [min(max(x, -1.0), 1.0) for x in np.asarray(action, float).tolist()]
        if (total := sum(controls)) != total:
            raise ValueError(f"The action {action} holds NaN.")
        self._steps += 1
        outcome = self._advance(*controls)
        progress = self._progress()
        reward, self._last_progress = progress - self._last_progress + outcome.value, progress
        info = {**self.true_attributes(), SUCCESS_KEY: outcome is Outcome.SUCCESS}
        ended = outcome is not Outcome.ONGOING
        return np.array(self._observe(), np.float32), reward, ended, False, info

    def render(self) -> Any:
        return self._draw() if self.render_mode else None

    @abstractmethod
    def true_attributes(self) -> dict[str, float]:
        """The attributes of the episode so far, from what the simulator did."""

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _advance(self, *controls: Any, **_: Any) -> Outcome: ...

    @abstractmethod
    def _observe(self) -> list[float]: ...

    @abstractmethod
    def _progress(self) -> float: ...

    @abstractmethod
    def _draw(self) -> Array: ...


def clamp(value: float, low: float = -1.0, high: float = 1.0) -> float:
    return low if value < low else high if value > high else value
