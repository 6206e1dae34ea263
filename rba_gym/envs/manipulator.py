"""A planar arm grasps a block and lifts it."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.envs.canvas import Canvas
from rba_gym.envs.physics import GROUND, MARK, SKY, STEP_SECONDS, Physics, two_link_angles
from rba_gym.envs.task import Outcome, Task, clamp

LINK, SHOULDER_HEIGHT, HAND_LENGTH = 0.38, 0.5, 0.08
COLUMN, REST_HEIGHT, START_HEIGHT, GOAL_HEIGHT = 0.45, 0.035, 0.16, 0.45
MAX_SPEED, FINGER_TRAVEL = 0.5, 0.05
UNIT = 0.1


class ManipulatorEnv(Task):
    """A two-link arm with a wrist and two fingers, above a free block that only friction holds.

    ## Observation
    In units of 0.1 m, sideways and up: the hand's set point, the hand, the hand's last move, and
    the block relative to the hand. Then how far the fingers have closed, from 0 to 1.

    ## Action
    The sideways and upward velocity of the set point that the joint servos follow, up to
    0.5 m/s, and the grip: −1 is open and 1 closed.

    ## Episode end
    Success: the block is in the hand, 0.45 m up. Failure: it falls out or is knocked away.

    ## True attributes
    `speed`: the hand's mean vertical speed, in m/s. `instability`: the mean size of its sideways
    acceleration, in m/s².
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(9, 3, render_mode)
        self.physics = Physics("manipulator")

    def true_attributes(self) -> dict[str, float]:
        seconds = max(self._steps, 1) * STEP_SECONDS
        return {"speed": self._travel / seconds, "instability": self._shaking / seconds}

    def _begin(self) -> None:
        block, hand = (COLUMN + self.np_random.uniform(-0.01, 0.01, 2)).tolist()
        self._set_point = hand, START_HEIGHT
        joints = self._joint_targets(-1.0)
        self.physics.place([*joints, block, 0, REST_HEIGHT, 1, 0, 0, 0], joints)
        self._hand, self._block = self.physics.sites()
        self._move, self._travel, self._shaking = (0.0, 0.0), 0.0, 0.0
        self._highest = REST_HEIGHT

    def _joint_targets(self, grip: float) -> list[float]:
        x, height = self._set_point
        shoulder, elbow = two_link_angles(x, SHOULDER_HEIGHT - height - HAND_LENGTH, LINK)
        closure = FINGER_TRAVEL * (grip + 1) / 2
        return [shoulder, elbow, -shoulder - elbow, closure, closure]

    def _advance(self, sideways: float, up: float, grip: float) -> Outcome:
        (x, height), reach = self._set_point, MAX_SPEED * STEP_SECONDS
        self._set_point = (
            clamp(x + reach * sideways, 0.25, 0.6),
            clamp(height + reach * up, REST_HEIGHT, 0.6),
        )
        self.physics.advance(self._joint_targets(grip))
        before, (self._hand, self._block) = self._hand, self.physics.sites()
        dx, dz = self._hand[0] - before[0], self._hand[2] - before[2]
        self._shaking += abs(dx - self._move[0]) / STEP_SECONDS
        self._move, self._travel = (dx, dz), self._travel + abs(dz)
        x, y, height = self._block
        self._highest = max(self._highest, height)
        if math.dist(self._hand, self._block) < 0.07:
            return Outcome.SUCCESS if height > GOAL_HEIGHT else Outcome.ONGOING
        lost = self._highest > REST_HEIGHT + 0.05 or math.hypot(x - COLUMN, y) > 0.15
        return Outcome.FAILURE if lost else Outcome.ONGOING

    def _observe(self) -> list[float]:
        (x, _, z), (block_x, _, block_z) = self._hand, self._block
        set_x, set_z = self._set_point
        lengths = set_x - COLUMN, set_z, x - COLUMN, z, *self._move, block_x - x, block_z - z
        closure = float(self.physics.data.qpos[3] + self.physics.data.qpos[4]) / (2 * FINGER_TRAVEL)
        return [*(length / UNIT for length in lengths), closure]

    def _progress(self) -> float:
        return 0.7 * self._block[2] / GOAL_HEIGHT - 2 * math.dist(self._hand, self._block)

    def _draw(self) -> Array:
        canvas = Canvas((288, 288), (0.35, 0.42), 0.95, SKY)
        canvas.box((0.0, -1.0), (2.0, 1.0), GROUND)
        canvas.stroke([(0.3, GOAL_HEIGHT), (0.7, GOAL_HEIGHT)], 0.002, MARK)
        self.physics.draw(canvas)
        return canvas.frame()


class ManipulatorDemonstrator(Demonstrator):
    """Reaches and lifts at a random pace, shaking by a random amount. One in ten grips weakly."""

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        pace, shake = rng.uniform(0.25, 0.95), rng.uniform(0.0, 0.9)
        grip = rng.uniform(0.0, 0.4) if rng.random() < 0.1 else 1.0

        def act(observation: Array) -> Array:
            set_x, set_z, _, _, _, _, block_x, block_z, closure = observation.tolist()
            if closure > 0.5 and block_z > -0.5:
                return np.array([-math.copysign(shake, set_x), pace, grip], np.float32)
            low = set_z * UNIT < REST_HEIGHT + 0.025
            return np.array([clamp(block_x), -pace, grip if low else -1.0], np.float32)

        return act
