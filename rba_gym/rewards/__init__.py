"""Reward plugins: the protocol, the registry and the built-in rewards."""

from rba_gym.attributes.targets import Targets
from rba_gym.rewards.distilled import GlobalReward, distil_global
from rba_gym.rewards.local import LocalReward, fit_local
from rba_gym.rewards.preference import PreferenceReward, fit_preference
from rba_gym.rewards.protocol import RewardPlugin, Transitions
from rba_gym.rewards.registry import reward_names
from rba_gym.rewards.tracking import TrackingReward

__all__ = [
    "GlobalReward",
    "LocalReward",
    "PreferenceReward",
    "RewardPlugin",
    "Targets",
    "TrackingReward",
    "Transitions",
    "distil_global",
    "fit_local",
    "fit_preference",
    "reward_names",
]
