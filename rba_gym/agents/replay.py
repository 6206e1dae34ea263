"""Bringing an off-policy agent's memory up to date after a change of target."""

from itertools import takewhile
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from rba_gym.agents.stepping import first_action
from rba_gym.arrays import Array
from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.progress import progress_bar
from rba_gym.wrappers.core import Scorer
from rba_gym.wrappers.outcomes import Outcomes
from rba_gym.wrappers.stack import layers, scorers

_CHANGED = (
    "A wrapper outside the RBA wrapper changes the observations or actions, so the stored ones "
    "cannot be scored. Empty the buffer instead, with agent.replay_buffer.reset()."
)


def relabel_replay_buffer(agent: OffPolicyAlgorithm) -> None:
    """Recompute every stored reward of a SAC, TD3 or DQN agent for its environment's targets.

    The rewards depend on history, so the stored episodes are scored again in order. If the
    buffer has wrapped, its oldest episode is scored as though it began at its oldest stored step.
    """
    buffer: Any = getattr(agent, "replay_buffer", None)
    if buffer is None or agent.env is None:
        raise ValueError("Give an off-policy agent (SAC, TD3 or DQN) that has its environment.")
    live = scorers(agent.env)
    first = live[0]
    if first.observer:
        return  # Each stored observation holds its own target, so its reward is still right.
    if first.native_weight or buffer.optimize_memory_usage:
        raise ValueError(
            "With native_weight or optimize_memory_usage, the buffer lacks what rescoring needs. "
            "Empty it instead, with agent.replay_buffer.reset()."
        )
    targets = [target for scorer in live for target in scorer.targets]
    outcomes = Outcomes(item for scorer in live for item in scorer.outcomes.items())
    observation_space, action_space = first.spaces
    if not any("scorer" in vars(layer) for layer in layers(agent.env)):
        outermost = agent.env.unwrapped
        changed = (outermost.observation_space, outermost.action_space) != first.spaces
        local = layers(vars(outermost).get("envs", [None])[0])
        above = takewhile(lambda layer: "scorer" not in vars(layer), local)
        changed |= any(isinstance(x, gym.ObservationWrapper | gym.ActionWrapper) for x in above)
        if changed or any(outermost.env_is_wrapped(gym.wrappers.NormalizeObservation)):
            raise ValueError(_CHANGED)
    scorer = Scorer(first.model, targets, buffer.n_envs, *first.spaces, first.reward)
    before, after = (
        _as_wrapped(stored, observation_space)
        for stored in (buffer.observations, buffer.next_observations)
    )
    order = np.roll(np.arange(buffer.size()), -buffer.pos if buffer.full else 0)
    rewards = buffer.rewards.copy()
    ended, last = np.ones(buffer.n_envs, bool), None
    with progress_bar("Rescoring the replay buffer", len(order)) as advance:
        for slot in order:
            start, end = _at(before, slot), _at(after, slot)
            earlier = scorer.flatten(start, scorer.rows)
            if last is not None:  # A new call to learn() resets without marking an end.
                ended |= (earlier != last).any(axis=1)
            if ended.any():
                scorer.begin(start, np.flatnonzero(ended).tolist())
            ended, last = buffer.dones[slot] > 0, scorer.flatten(end, scorer.rows)
            endings = {
                row: scorer.ending(
                    row,
                    not buffer.timeouts[slot, row],
                    {SUCCESS_KEY: outcomes.find(earlier[row], last[row])},
                )
                for row in np.flatnonzero(ended).tolist()
            }
            actions = buffer.actions[slot]
            if isinstance(action_space, spaces.Box):  # SB3 stores these scaled to [-1, 1].
                actions = agent.policy.unscale_action(actions.reshape(-1, *action_space.shape))
            elif not np.any(first_action(agent.action_space)):
                actions = actions + first_action(action_space)
            rewards[slot], _ = scorer.step(actions, end, 0.0, endings)
            advance(1)
    buffer.rewards[:] = rewards


def _as_wrapped(stored: Any, space: spaces.Space[Any]) -> Any:
    """[slots, envs, ...] stored observations, as the reward wrapper saw them."""
    if isinstance(space, spaces.Dict) and isinstance(stored, dict):
        return {key: _as_wrapped(stored[key], part) for key, part in space.items()}
    shape = space.shape or (1,)
    if isinstance(stored, np.ndarray):
        for view in (stored, np.moveaxis(stored, 2, -1)):  # SB3 puts an image's channels first.
            if view.shape[2:] == shape:
                return view
    raise ValueError(_CHANGED)


def _at(stored: Array | dict[str, Array], slot: int) -> Any:
    return {k: v[slot] for k, v in stored.items()} if isinstance(stored, dict) else stored[slot]
