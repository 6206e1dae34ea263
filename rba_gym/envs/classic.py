"""True attributes and demonstrators for the recipes on Gymnasium's own environments."""

from typing import Any

import numpy as np
from gymnasium import Env

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip
from rba_gym.data.policies import Act, Demonstrator

_GRAVITY = 15.0  # Pendulum-v1's angular acceleration when level, in rad/s².
_MAX_TORQUE = 2.0
_FLIPPED = 1.5  # HalfCheetah's pitch in radians.
_SWIMMER_STEP, _REACHER_STEP, _PUSHER_STEP = 0.04, 0.02, 0.05  # In seconds.


def pendulum_speed(clip: Clip) -> float:
    """Mean angular speed, in rad/s."""
    return float(np.abs(clip.observations[1:, 2]).mean())


def pendulum_effort(clip: Clip) -> float:
    """Mean size of the applied torque, in N·m."""
    return float(np.abs(clip.actions.clip(-_MAX_TORQUE, _MAX_TORQUE)).mean())


class PendulumDemonstrator(Demonstrator):
    """Holds a random energy while pushing one way with a random force."""

    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        energy, push = rng.uniform(-_GRAVITY, 1.8 * _GRAVITY), rng.uniform(0, 1.8)

        def act(observation: Array) -> Array:
            height, side, spin = observation
            shortfall = energy - (spin**2 / 2 + _GRAVITY * height)
            # A torque that depends on the angle alone costs effort and adds no energy.
            torque = np.clip(0.3 * shortfall, -2, 2) * np.tanh(spin) - push * np.tanh(8 * side)
            return np.array([np.clip(torque, -_MAX_TORQUE, _MAX_TORQUE)], np.float32)

        return act


def cart_position(clip: Clip) -> float:
    """Mean position of the cart, in m."""
    return float(clip.observations[1:, 0].mean())


class CartPoleDemonstrator(Demonstrator):
    """Balances the pole at a random place on the track."""

    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        home = np.array([rng.uniform(-1.5, 1.5), 0, 0, 0])
        return lambda observation: int((observation - home) @ (1.0, 1.5, 14.0, 2.5) > 0)


def forward_speed(clip: Clip) -> float:
    """Mean forward speed, in m/s, from the simulator's displacement."""
    return float(clip.infos["x_velocity"].mean())


def bounce(clip: Clip) -> float:
    """Mean vertical distance that the torso travels in a step, in cm."""
    return float(100 * np.abs(np.diff(clip.observations[:, 0])).mean())


def never_falls(clip: Clip) -> bool:
    return clip.ending is not None and not clip.ending.terminated


def cheetah_stays_upright(clip: Clip) -> bool:
    return bool(np.abs(clip.observations[:, 1]).max() < _FLIPPED)


def stroke_rate(clip: Clip) -> float:
    """How often Swimmer's two joints reverse, per joint and second."""
    directions = np.sign(clip.observations[:, 6:8])
    return float((directions[1:] != directions[:-1]).mean() / _SWIMMER_STEP)


def hand_speed(clip: Clip) -> float:
    """Mean speed of Reacher's fingertip, in m/s."""
    return _mean_change(clip.observations[:, 8:10]) / _REACHER_STEP


def gripper_speed(clip: Clip) -> float:
    """Mean speed of Pusher's hand, in m/s."""
    return _mean_change(clip.observations[:, 14:17]) / _PUSHER_STEP


def cart_speed(clip: Clip) -> float:
    """Mean speed of InvertedDoublePendulum's cart, in m/s."""
    return float(np.abs(clip.observations[1:, 5]).mean())


def jerkiness(clip: Clip) -> float:
    """Mean size of the change in action from one step to the next."""
    return _mean_change(clip.actions)


def _mean_change(vectors: Array) -> float:
    return float(np.linalg.norm(np.diff(vectors, axis=0), axis=1).mean())
