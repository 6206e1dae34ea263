"""Finding reward plugins by name."""

import copy
from importlib.metadata import EntryPoint, entry_points

from rba_gym.rewards.protocol import RewardPlugin

_GROUP = "rba_gym.rewards"
_BUILT_IN = {
    "tracking": "rba_gym.rewards.tracking:TrackingReward",
    "global": "rba_gym.rewards.distilled:GlobalReward",
    "local": "rba_gym.rewards.local:LocalReward",
    "preference": "rba_gym.rewards.preference:PreferenceReward",
}


def reward_names() -> list[str]:
    return sorted({*_BUILT_IN, *entry_points(group=_GROUP).names})


def make_reward(reward: str | RewardPlugin) -> RewardPlugin:
    """A plugin for one wrapper's sole use, from a name or an instance."""
    plugin = _entry_point(reward).load()() if isinstance(reward, str) else copy.deepcopy(reward)
    if isinstance(plugin, type) or not isinstance(plugin, RewardPlugin):
        raise ValueError(
            f"{reward!r} is not a reward plugin. Give one of {reward_names()}, or an instance with "
            "the methods rewards(model, batch, targets) and clear(rows)."
        )
    return plugin


def _entry_point(name: str) -> EntryPoint:
    if name in _BUILT_IN:
        return EntryPoint(name, _BUILT_IN[name], _GROUP)
    found = {point.value: point for point in entry_points(group=_GROUP, name=name)}
    if not found:
        raise ValueError(f"Unknown reward {name!r}. Installed: {', '.join(reward_names())}.")
    if len(found) > 1:
        raise ValueError(f"{sorted(found)} all claim the reward name {name!r}. Pass an instance.")
    return next(iter(found.values()))
