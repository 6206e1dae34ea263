"""Pass a slower car and merge ahead of it."""

import math
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rba_gym.arrays import Array
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.envs.canvas import Canvas
from rba_gym.envs.task import Outcome, Task, clamp

STEP_SECONDS = 0.2
LANE = 3.5
CAR_LENGTH, CAR_WIDTH, WHEELBASE = 4.5, 1.8, 2.8
MAX_STEER, MAX_ACCELERATION = 0.08, 1.5
CRUISE, OTHER_SPEED = 12.0, 7.0
TURN_LINE = LANE - 0.5  # A turn has started once the car is this far from the right lane's centre.
GAP_SCALE, HEADING_SCALE = 20.0, 0.2
FRAMES, FRAME_PIXELS = 3, 64


class LaneChangeEnv(Task):
    """A kinematic bicycle starts in the left lane, just behind a slower car in the right one.

    ## Observation
    The gap from the other car's front to our rear (in 20 m), the distance from the right lane's
    centre (in lanes), the heading (in 0.2 rad), the steering angle (in its limit), and the speed
    above cruising (in 3 m/s). With `pixels=True`: the last three 64×64 grey views from above.

    ## Action
    Steering and acceleration.

    ## Episode end
    Success: ahead of the other car, within 0.4 m of the right lane's centre and within 0.04 rad
    of straight. Failure: a collision, or a corner over the road's edge.

    ## True attributes
    `sharpness`: the steepest heading, in degrees. `gap`: the gap in metres when the car last
    moved 0.5 m from its lane's centre toward the right, or the present gap if it has not.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, pixels: bool = False) -> None:
        super().__init__(5, 2, render_mode)
        self._frames: deque[Array] | None = deque(maxlen=FRAMES) if pixels else None
        if pixels:
            shape = (FRAME_PIXELS, FRAME_PIXELS, FRAMES)
            self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        state, info = super().reset(seed=seed, options=options)
        return (state if self._frames is None else self._stacked(self._frames, FRAMES)), info

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        return result if self._frames is None else (self._stacked(self._frames, 1), *result[1:])

    def true_attributes(self) -> dict[str, float]:
        return {"sharpness": math.degrees(self._steepest), "gap": self._gap_at_turn}

    def state(self) -> list[float]:
        """The vector observation, which demonstrators read even when the agent sees pixels."""
        return self._observe()

    def _begin(self) -> None:
        self._x, self._heading, self._steer, self._speed = 0.0, 0.0, 0.0, CRUISE
        self._y = LANE + self.np_random.uniform(-0.15, 0.15)
        self._gap = self._gap_at_turn = self.np_random.uniform(-10.0, -8.0)
        self._steepest = 0.0
        self._path = [(self._x, self._y)]

    def _advance(self, steer: float, throttle: float) -> Outcome:
        y, gap = self._y, self._gap
        self._steer += 0.7 * (MAX_STEER * steer - self._steer)  # The wheels lag the command.
        drag = 0.5 * (self._speed - CRUISE)
        self._speed += (MAX_ACCELERATION * throttle - drag) * STEP_SECONDS
        distance = self._speed * STEP_SECONDS
        turn = distance * math.tan(self._steer) / WHEELBASE
        forward = distance * math.cos(self._heading + turn / 2)
        self._y += distance * math.sin(self._heading + turn / 2)
        self._x += forward
        self._heading += turn
        self._gap += forward - OTHER_SPEED * STEP_SECONDS
        self._steepest = max(self._steepest, abs(self._heading))
        self._path.append((self._x, self._y))
        if self._y >= TURN_LINE:
            self._gap_at_turn = self._gap
        elif y >= TURN_LINE:
            self._gap_at_turn = gap + (self._gap - gap) * (y - TURN_LINE) / (y - self._y)
        if self._crashed():
            return Outcome.FAILURE
        merged = self._gap > 0 and abs(self._y) < 0.4 and abs(self._heading) < 0.04
        return Outcome.SUCCESS if merged else Outcome.ONGOING

    def _crashed(self) -> bool:
        cos, sin = math.cos(self._heading), math.sin(self._heading)
        along = (CAR_LENGTH * abs(cos) + CAR_WIDTH * abs(sin)) / 2
        across = (CAR_LENGTH * abs(sin) + CAR_WIDTH * abs(cos)) / 2
        if abs(self._y - LANE / 2) + across > LANE:
            return True
        dx, dy = self._gap + CAR_LENGTH, self._y
        # Two rectangles overlap unless one of their four side directions separates them.
        return (
            abs(dx) < along + CAR_LENGTH / 2
            and abs(dy) < across + CAR_WIDTH / 2
            and abs(dx * cos + dy * sin) < along + CAR_LENGTH / 2
            and abs(dy * cos - dx * sin) < across + CAR_WIDTH / 2
        )

    def _observe(self) -> list[float]:
        return [
            self._gap / GAP_SCALE,
            self._y / LANE,
            self._heading / HEADING_SCALE,
            self._steer / MAX_STEER,
            (self._speed - CRUISE) / 3,
        ]

    def _progress(self) -> float:
        passed = clamp(self._gap / 10 + 1, 0.0, 1.0)
        return (passed + (self._gap > 0) * clamp(1 - abs(self._y) / LANE, 0.0, 1.0)) / 2

    def _draw(self) -> Array:
        return self._scene((512, 112), 72.0, trail=True)

    def _stacked(self, frames: deque[Array], copies: int) -> Array:
        # Stretched sideways, so that 64 pixels resolve both the gap and the lane position.
        scene = self._scene((2 * FRAME_PIXELS, 20), 72.0, trail=False).mean(axis=2)
        small = Image.fromarray(scene.astype(np.uint8)).resize((FRAME_PIXELS, FRAME_PIXELS))
        frames.extend([np.asarray(small)] * copies)
        return np.stack(frames, axis=2)

    def _scene(self, size: tuple[int, int], span: float, trail: bool) -> Array:
        centre = self._x - 22
        canvas = Canvas(size, (centre, LANE / 2), span, (120, 160, 110))
        canvas.box((centre, LANE / 2), (span, LANE), (70, 72, 78))
        for dash in np.arange(centre // 9 - 4, centre // 9 + 6) * 9:
            canvas.box((dash, LANE / 2), (1.5, 0.08), (150, 150, 150))
        if trail:
            canvas.stroke(self._path, 0.12, (250, 220, 130))
        half = (CAR_LENGTH / 2, CAR_WIDTH / 2)
        canvas.box((self._x - self._gap - CAR_LENGTH, 0.0), half, (110, 170, 250))
        canvas.box((self._x, self._y), half, (255, 240, 190), self._heading)
        return canvas.frame()


class LaneChangeDemonstrator(Demonstrator):
    """Waits for a random gap, then cuts across at a random angle.

    It also varies its speed and its place in the lane. One in ten turns too early.
    """

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        angle = math.radians(rng.uniform(4, 15))
        start = rng.uniform(-12, -6) if rng.random() < 0.1 else rng.uniform(2, 27)
        drift, pace = rng.uniform(-0.3, 0.5), rng.uniform(-0.4, 0.4)
        state = env.get_wrapper_attr("state")

        def act(observation: Array) -> Array:
            gap, lanes, heading, steer, speed = state()
            offset = LANE * lanes - (0.0 if gap * GAP_SCALE > start else LANE + drift)
            # As steep as asked, but never steeper than can be straightened out in the room left.
            wanted = -math.copysign(min(angle, 0.16 * abs(offset) ** 0.75), offset)
            command = 14 * (wanted - heading * HEADING_SCALE) - 0.2 * steer
            return np.array([clamp(command), clamp(pace - speed)], np.float32)

        return act
