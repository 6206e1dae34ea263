"""Finite MDPs, where every answer is exact."""

from rba_gym.tabular.drawing import draw
from rba_gym.tabular.env import FiniteMDPEnv
from rba_gym.tabular.learned import learned_optimum
from rba_gym.tabular.mdp import FiniteMDP
from rba_gym.tabular.occupancy import best_policy, expected_totals, reachable_range
from rba_gym.tabular.solvers import (
    Solution,
    discounted_return,
    path_probability,
    policy_iteration,
    policy_values,
    value_iteration,
)

__all__ = [
    "FiniteMDP",
    "FiniteMDPEnv",
    "Solution",
    "best_policy",
    "discounted_return",
    "draw",
    "expected_totals",
    "learned_optimum",
    "path_probability",
    "policy_iteration",
    "policy_values",
    "reachable_range",
    "value_iteration",
]
