"""A planar biped takes one step and stays up."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.envs.canvas import Canvas
from rba_gym.envs.physics import GROUND, SKY, STEP_SECONDS, Physics, two_link_angles
from rba_gym.envs.task import Outcome, Task, clamp

LINK, ANKLE_HEIGHT, HIP_HEIGHT = 0.45, 0.06, 0.7
HIP_SPEED, SWING_SPEED, LIFT_SPEED = 0.6, 1.5, 0.5
CLEARANCE, SHORTEST_STEP, SETTLING_STEPS = 0.03, 0.1, 3
UNIT = 0.2


class WalkerEnv(Task):
    """A torso on two three-jointed legs. Nothing but its feet holds it up.

    ## Observation
    In units of 0.2 m: the set points (hip forward, foot forward, foot up), the swinging foot's
    position and last move, and the hip's position. Then the torso's pitch and pitch rate, the
    hip's forward speed, whether the foot has been lifted, and how long the walker has stood still.

    ## Action
    The velocities of the three set points, which the six joint servos follow.

    ## Episode end
    Success: the foot has cleared 3 cm and landed at least 0.1 m ahead, the hip has followed a
    quarter of the way, and all has been still for 0.3 s. Failure: a fall.

    ## True attributes
    `step_size`: how far the foot has moved forward, in m. `softness`: minus its peak speed, in m/s.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(14, 3, render_mode)
        self.physics = Physics("walker")

    def true_attributes(self) -> dict[str, float]:
        return {"step_size": self._foot[0], "softness": -self._peak_speed}

    def _begin(self) -> None:
        self._set_points = hip, _, _ = self.np_random.uniform(-0.03, 0.01), 0.0, 0.0
        joints = self._joint_targets()
        self.physics.place([hip, HIP_HEIGHT + ANKLE_HEIGHT, 0.0, *joints], joints)
        self._stance, self._foot = self.physics.sites()
        self._move, self._peak_speed, self._lifted, self._still = (0.0, 0.0), 0.0, False, 0

    def _joint_targets(self) -> list[float]:
        hip, forward, up = self._set_points
        targets = []
        for x, z in ((0.0, 0.0), (forward, up)):
            thigh, knee = two_link_angles(x - hip, HIP_HEIGHT - z, LINK)
            targets += [thigh, knee, -thigh - knee]
        return targets

    def _advance(self, lean: float, swing: float, lift: float) -> Outcome:
        hip, forward, up = self._set_points
        self._set_points = (
            clamp(hip + HIP_SPEED * STEP_SECONDS * lean, -0.3, 0.55),
            clamp(forward + SWING_SPEED * STEP_SECONDS * swing, -0.3, 1.0),
            clamp(up + LIFT_SPEED * STEP_SECONDS * lift, 0.0, 0.25),
        )
        self.physics.advance(self._joint_targets())
        before, (self._stance, self._foot) = self._foot, self.physics.sites()
        x, _, z = self._foot
        self._move = x - before[0], z - before[2]
        speed = math.hypot(*self._move) / STEP_SECONDS
        self._peak_speed = max(self._peak_speed, speed)
        self._lifted = self._lifted or z > CLEARANCE
        hip, height, pitch = self.physics.data.qpos[:3].tolist()
        if abs(pitch) > 0.6 or height < 0.5:
            return Outcome.FAILURE
        landed = self._lifted and x > SHORTEST_STEP and max(z, self._stance[2]) < 0.01
        still = speed < 0.15 and abs(self.physics.data.qvel[0]) < 0.2 and abs(pitch) < 0.15
        self._still = self._still + 1 if landed and still and hip > x / 4 else 0
        return Outcome.SUCCESS if self._still >= SETTLING_STEPS else Outcome.ONGOING

    def _observe(self) -> list[float]:
        hip, height, pitch = self.physics.data.qpos[:3].tolist()
        speed, _, pitch_rate = self.physics.data.qvel[:3].tolist()
        x, _, z = self._foot
        lengths = *self._set_points, x, z, *self._move, hip, height - HIP_HEIGHT - ANKLE_HEIGHT
        balance = pitch, pitch_rate, speed, float(self._lifted), self._still / SETTLING_STEPS
        return [*(length / UNIT for length in lengths), *balance]

    def _progress(self) -> float:
        stride = self._lifted * (1 + clamp(self._foot[0] / 0.3, 0.0, 1.0))
        return (stride + self._still / SETTLING_STEPS) / 3

    def _draw(self) -> Array:
        canvas = Canvas((288, 288), (0.3, 0.72), 1.7, SKY)
        canvas.box((0.0, -1.0), (3.0, 1.0), GROUND)
        self.physics.draw(canvas)
        return canvas.frame()


class WalkerDemonstrator(Demonstrator):
    """Steps a random distance at a random foot speed. One in ten leans before it lands."""

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        stride, speed = rng.uniform(0.16, 0.7), rng.uniform(0.3, 1.2)
        lean = rng.uniform(0.2, 0.4) if rng.random() < 0.1 else 0.0
        climb = min(speed / LIFT_SPEED, 1.0)

        def act(observation: Array) -> Array:
            hip, forward, up = (UNIT * observation[:3]).tolist()
            left = stride - forward
            if left > 0.03:
                goal, rise = lean + 0.15 * forward, clamp((0.08 - up) / 0.05, -0.3, climb)
                swing = min(speed, left / STEP_SECONDS) if up > 0.025 else 0.0
                rise *= 0.5 if swing else 1.0
            else:
                goal, rise, swing = (0.4 if up < 0.05 else 0.2) * forward, -0.7 * climb, 0.0
            return np.array([clamp(8 * (goal - hip)), swing / SWING_SPEED, rise], np.float32)

        return act
