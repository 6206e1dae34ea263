"""The package's own environments, with their demonstrators and true attributes."""

import gymnasium as gym

_ENVIRONMENTS = {
    "Student-v0": "student:StudentEnv",
    "LaneChange-v0": "lane_change:LaneChangeEnv",
    "Manipulator-v0": "manipulator:ManipulatorEnv",
    "Walker-v0": "walker:WalkerEnv",
    "Snake-v0": "snake:SnakeEnv",
}


def register_environments() -> None:
    for env_id, entry_point in _ENVIRONMENTS.items():
        if env_id not in gym.registry:
            gym.register(env_id, f"rba_gym.envs.{entry_point}")
