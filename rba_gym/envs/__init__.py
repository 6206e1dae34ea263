"""The package's own environments, with their demonstrators and true attributes."""

import gymnasium as gym

# Each id's entry point and time limit.
_ENVIRONMENTS = {
    "Student-v0": ("student:StudentEnv", 30),
    "StudentProcess-v0": ("student:StudentProcessEnv", None),
    "LaneChange-v0": ("lane_change:LaneChangeEnv", 100),
    "Manipulator-v0": ("manipulator:ManipulatorEnv", 80),
    "Walker-v0": ("walker:WalkerEnv", 60),
    "Snake-v0": ("snake:SnakeEnv", 120),
}


def register_environments() -> None:
    for env_id, (entry_point, limit) in _ENVIRONMENTS.items():
        if env_id not in gym.registry:
            gym.register(env_id, f"rba_gym.envs.{entry_point}", max_episode_steps=limit)
