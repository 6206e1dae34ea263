"""The classroom example of a student's term, as a decision process and as a reward process."""

from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.envs.task import check_render_mode
from rba_gym.tabular.env import FiniteMDPEnv

CLASS_1, CLASS_2, CLASS_3, WECHAT, SLEEP, PASS, PUB = range(7)
NAMES = ("Class 1", "Class 2", "Class 3", "Wechat", "Sleep", "Pass", "Pub")
_AFTER_THE_PUB = {CLASS_1: 0.2, CLASS_2: 0.4, CLASS_3: 0.4}

ATTRIBUTES = ("diligence", "distraction", "sociability")
AMOUNTS = np.zeros((5, 2, len(ATTRIBUTES)))
"""[state, action, attribute] what each choice adds to each true attribute."""
AMOUNTS[[CLASS_1, CLASS_2, CLASS_3], 0, 0] = 1
AMOUNTS[[CLASS_1, WECHAT], 1, 1] = 1
AMOUNTS[CLASS_3, 1, 2] = 1


def _outcomes(reward: float, chances: dict[int, float]) -> list[tuple[float, int, float, bool]]:
    return [(chance, state, reward, state == SLEEP) for state, chance in chances.items()]


class StudentEnv(FiniteMDPEnv):
    """A student chooses between work and pleasure, starting in Class 1.

    ## Observation
    The state: Class 1, Class 2, Class 3, Wechat or Sleep, from 0 to 4.

    ## Action
    0 studies, or quits Wechat. 1 opens Wechat (Class 1), sleeps (Class 2), goes to the pub
    (Class 3) or keeps scrolling.

    ## Episode end
    Success: the term ends in Sleep, by passing or by giving up, within the limit of 30 steps.

    ## True attributes
    The number of classes studied (`diligence`), of steps spent opening or scrolling Wechat
    (`distraction`), and of visits to the pub (`sociability`).
    """

    def __init__(self, render_mode: str | None = None) -> None:
        dynamics = {
            CLASS_1: {0: _outcomes(-2, {CLASS_2: 1}), 1: _outcomes(-1, {WECHAT: 1})},
            CLASS_2: {0: _outcomes(-2, {CLASS_3: 1}), 1: _outcomes(0, {SLEEP: 1})},
            CLASS_3: {0: _outcomes(10, {SLEEP: 1}), 1: _outcomes(1, _AFTER_THE_PUB)},
            WECHAT: {0: _outcomes(0, {CLASS_1: 1}), 1: _outcomes(-1, {WECHAT: 1})},
            SLEEP: {0: _outcomes(0, {SLEEP: 1}), 1: _outcomes(0, {SLEEP: 1})},
        }
        positions = [(0, 0), (1.5, -0.5), (3, 0), (0, 1.3), (3.3, -1.5)]
        super().__init__(dynamics, CLASS_1, NAMES[:5], positions, check_render_mode(render_mode))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        self._totals = np.zeros(len(ATTRIBUTES))
        return super().reset(seed=seed, options=options)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        before = self.s
        state, reward, terminated, truncated, info = super().step(action)
        self._totals += AMOUNTS[before, int(action)]
        info |= {**self.true_attributes(), SUCCESS_KEY: terminated}
        return state, reward, terminated, truncated, info

    def true_attributes(self) -> dict[str, float]:
        return dict(zip(ATTRIBUTES, self._totals.tolist(), strict=True))


class StudentProcessEnv(FiniteMDPEnv):
    """The same story with no choices: seven states, one action, and a reward on leaving each."""

    def __init__(self, render_mode: str | None = None) -> None:
        moves = {
            CLASS_1: _outcomes(-2, {CLASS_2: 0.5, WECHAT: 0.5}),
            CLASS_2: _outcomes(-2, {CLASS_3: 0.8, SLEEP: 0.2}),
            CLASS_3: _outcomes(-2, {PASS: 0.6, PUB: 0.4}),
            WECHAT: _outcomes(-1, {CLASS_1: 0.1, WECHAT: 0.9}),
            SLEEP: _outcomes(0, {SLEEP: 1}),
            PASS: _outcomes(10, {SLEEP: 1}),
            PUB: _outcomes(1, _AFTER_THE_PUB),
        }
        positions = [(0, 0), (1.5, 0), (3, 0), (0, 1.4), (3, 1.4), (4.5, 0), (1.5, -1.5)]
        dynamics = {state: {0: outcomes} for state, outcomes in moves.items()}
        super().__init__(dynamics, CLASS_1, NAMES, positions, check_render_mode(render_mode))


class StudentDemonstrator(Demonstrator):
    """Draws how tempting each pleasure is for the term. Some students never get to its end."""

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        temptation = rng.uniform([0, 0, 0.05, 0], [0.8, 0.25, 1.0, 0.85])
        return lambda state: int(rng.random() < temptation[state])
