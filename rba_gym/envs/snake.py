"""A snake travels by the concertina gait: it bunches up, then extends."""

import math
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.envs.canvas import Canvas
from rba_gym.envs.physics import MARK, STEP_SECONDS, Physics
from rba_gym.envs.task import Outcome, Task, clamp

LENGTH, DISTANCE = 0.64, 0.5
MAX_FOLD, FOLD_SPEED, PAD_TRAVEL = 1.3, 4.0, 0.007
# The direction of each link in the two ways of folding: few wide bends, or many narrow ones.
# The head and the tail stay in line with the body, so that gripping with one holds the heading.
_WIDE = (0.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, 0.0)
_NARROW = (0.0, 1.0, -1.0, 1.0, -1.0, 1.0, -1.0, 0.0)


class SnakeEnv(Task):
    """Eight links on a slippery belly, with a high-friction pad under the head and the tail.

    ## Observation
    The set points (how folded, how wide), the last grip, the seven joint angles, the length from
    nose to tail as a share of the body, the distance travelled as a share of the goal, the last
    step's speed, and the heading.

    ## Action
    The rate of folding; the shape of the folds, from −1 (narrow) to 1 (wide); and the grip, from
    −1 (the tail's pad pressed down) to 1 (the head's).

    ## Episode end
    Success: the body's middle has moved 0.5 m forward. Failure: it has turned side-on or gone
    0.3 m backward.

    ## True attributes
    `bend_width`: the body's mean width across its own axis, in m. `compression`: the mean share
    by which it is shortened. `speed`: the mean forward speed, in m/s.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(14, 3, render_mode)
        self.physics = Physics("snake")

    def true_attributes(self) -> dict[str, float]:
        steps = max(self._steps, 1)
        return {
            "bend_width": self._total_width / steps,
            "compression": self._total_compression / steps,
            "speed": self._travelled / (steps * STEP_SECONDS),
        }

    def _begin(self) -> None:
        self._fold, self._shape, self._grip = self.np_random.uniform(0.0, 0.2), 0.0, 0.0
        directions = self._directions()
        joints = [0.0, *(after - before for before, after in pairwise(directions)), 0.0]
        self.physics.place([0.0, 0.0, 0.0, directions[0], *joints], joints)
        self._start = self._measure()
        self._travelled = self._speed = self._total_width = self._total_compression = 0.0

    def _directions(self) -> list[float]:
        # Links that the two shapes fold opposite ways swing across as the shape changes.
        wide = (self._shape + 1) / 2
        return [
            self._fold * (wide * a + (1 - wide) * z) for a, z in zip(_WIDE, _NARROW, strict=True)
        ]

    def _advance(self, folding: float, shape: float, grip: float) -> Outcome:
        self._fold = clamp(self._fold + FOLD_SPEED * STEP_SECONDS * folding, 0.0, MAX_FOLD)
        self._shape += 0.5 * (shape - self._shape)
        self._grip = grip
        bends = (after - before for before, after in pairwise(self._directions()))
        self.physics.advance([PAD_TRAVEL * max(grip, 0), *bends, PAD_TRAVEL * max(-grip, 0)])
        travelled = self._measure() - self._start
        self._speed, self._travelled = (travelled - self._travelled) / STEP_SECONDS, travelled
        self._total_width += self._width
        self._total_compression += 1 - self._length / LENGTH
        if travelled >= DISTANCE:
            return Outcome.SUCCESS
        lost = abs(self._heading) > math.pi / 2 or travelled < -0.3
        return Outcome.FAILURE if lost else Outcome.ONGOING

    def _measure(self) -> float:
        """Update the body's length, heading and width, and return where its middle is."""
        points = self.physics.sites()
        dx, dy = points[0][0] - points[-1][0], points[0][1] - points[-1][1]
        self._length, self._heading = math.hypot(dx, dy), math.atan2(dy, dx)
        across = [(y * dx - x * dy) / self._length for x, y, _ in points]
        self._width = max(across) - min(across)
        return sum(point[0] for point in points) / len(points)

    def _observe(self) -> list[float]:
        bends = self.physics.data.qpos[5:12].tolist()
        body = self._length / LENGTH, self._travelled / DISTANCE, self._speed, self._heading
        return [self._fold, self._shape, self._grip, *bends, *body]

    def _progress(self) -> float:
        return self._travelled / DISTANCE

    def _draw(self) -> Array:
        aside = float(np.mean(self.physics.sites(), axis=0)[1])  # The view follows its drift.
        canvas = Canvas((448, 176), (0.0, aside), 1.5, (236, 228, 208))
        canvas.stroke([(self._start + DISTANCE, aside + y) for y in (-1, 1)], 0.003, MARK)
        self.physics.draw(canvas, from_above=True)
        return canvas.frame()


class SnakeDemonstrator(Demonstrator):
    """Folds to a random depth, in a random shape, at a random rate. One in ten grips weakly."""

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        depth, shape = rng.uniform(0.85, MAX_FOLD - 0.05), rng.uniform(-1, 1)
        rest = rng.uniform(0.15, depth - 0.6)
        # A deeper fold gains more length per radian, so it gets a lower rate for the same speed.
        rate = min(rng.uniform(0.2, 0.5) / math.sin((depth + rest) / 2) ** 1.5, 1.0)
        hold = rng.uniform(0.1, 0.3) if rng.random() < 0.1 else 1.0

        def act(observation: Array) -> Array:
            fold, _, grip = observation[:3].tolist()
            bunching = fold < depth - 0.1 if grip >= 0 else fold < rest + 0.1
            room = (depth - fold if bunching else rest - fold) / (FOLD_SPEED * STEP_SECONDS)
            return np.array(
                [clamp(room, -rate, rate), shape, hold if bunching else -hold], np.float32
            )

        return act
