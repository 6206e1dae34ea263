"""highway-env's lightest two-car set-up, for peers.py. It runs in its own virtual environment."""

import gymnasium as gym
from stopwatch import steps_per_second

CONFIG = {
    "lanes_count": 2,
    "vehicles_count": 1,
    "simulation_frequency": 5,
    "policy_frequency": 5,
    "action": {"type": "ContinuousAction"},
    "observation": {"type": "Kinematics", "vehicles_count": 2, "normalize": False},
}
print(steps_per_second(gym.make("highway_env:highway-fast-v0", config=CONFIG)))
