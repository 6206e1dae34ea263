"""Starting a policy from the corpus: each clip is a demonstration of its own strengths."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm

from rba_gym.agents.algorithms import observation_statistics
from rba_gym.agents.noise import OwnNoisePolicy
from rba_gym.agents.stepping import first_action
from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import minimise
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.wrappers.core import Scorer

_BATCH, _RATE = 256, 5e-3
_HUBER = 0.3  # Squared below this, so that a rare turn is begun gradually instead of never.
_MAX_STEPS = 300_000
_UPDATES_PER_STEP, _MAX_UPDATES = 0.5, 8_000


def actor_parameters(learner: BaseAlgorithm) -> list[torch.nn.Parameter]:
    policy: Any = learner.policy
    if hasattr(policy, "actor"):
        return list(policy.actor.parameters())
    return [p for name, p in policy.named_parameters() if "value_net" not in name]


def clone(
    learner: BaseAlgorithm, scorer: Scorer, clips: Clips, goals: Array, rng: np.random.Generator
) -> None:
    """Fit the policy of PPO, SAC or TD3 to the clips, and fix its normalisation on them.

    Args:
        goals: [len(clips), A] the scores that each clip demonstrates.
    """
    observations, actions, follows = _demonstrations(scorer, clips, goals, rng)
    for key, statistics in observation_statistics(learner).items():
        values = observations[key] if isinstance(observations, dict) else observations
        statistics.mean = values.mean(axis=0, dtype=float)
        statistics.var = values.var(axis=0, dtype=float) + 1e-6
        statistics.count = 1e15  # Later updates would shift the inputs under the cloned weights.
    if normaliser := learner.get_vec_normalize_env():
        observations = normaliser.normalize_obs(observations)
    policy: Any = learner.policy
    inputs, _ = policy.obs_to_tensor(observations)
    actions = policy.scale_action(actions) if hasattr(policy, "actor") else actions
    wanted = torch.tensor(actions - first_action(scorer.spaces[1])).float().to(policy.device)

    def batch(rows: Any) -> Any:
        return {k: v[rows] for k, v in inputs.items()} if isinstance(inputs, dict) else inputs[rows]

    def errors(rows: Any) -> Any:
        return policy._predict(batch(rows), deterministic=True) - wanted[rows].view(len(rows), -1)

    def loss() -> Any:
        rows = torch.from_numpy(rng.integers(len(actions), size=_BATCH))
        if isinstance(learner.action_space, spaces.Box):
            missed = errors(rows)
            return torch.nn.functional.smooth_l1_loss(missed, torch.zeros_like(missed), beta=_HUBER)
        return -policy.get_distribution(batch(rows)).log_prob(wanted[rows]).mean()

    updates = min(_MAX_UPDATES, 100 + int(_UPDATES_PER_STEP * len(actions)))
    minimise("Cloning the corpus", actor_parameters(learner), loss, updates, _RATE)
    if hasattr(policy, "actor_target"):
        policy.actor_target.load_state_dict(policy.actor.state_dict())
    if isinstance(policy, OwnNoisePolicy) and follows.any():
        later = torch.from_numpy(rng.choice(np.flatnonzero(follows), _BATCH * updates // 40))
        _clone_noise(policy, errors, later, updates // 8, rng)


def _clone_noise(
    policy: OwnNoisePolicy,
    errors: Callable[[Any], Any],
    rows: Any,
    updates: int,
    rng: np.random.Generator,
) -> None:
    """An error that lasts is the clone's own. What changes from the row before is the noise."""
    with torch.no_grad():
        parts = [(errors(x - 1) - errors(x), policy.last_features) for x in rows.split(_BATCH)]
    changes, features = (torch.cat(part) for part in zip(*parts, strict=True))

    def loss() -> Any:  # Laplace's, which a few sharp turns do not inflate.
        some = rng.integers(len(features), size=_BATCH)
        expected = policy.noise(features[some]) * 2 / np.pi**0.5
        return (expected.log() + changes[some].abs() / expected).mean()

    minimise("Cloning its noise", policy.noise_net.parameters(), loss, updates, 2 * _RATE)


def _demonstrations(
    scorer: Scorer, clips: Clips, goals: Array, rng: np.random.Generator
) -> tuple[Any, Array, Array]:
    """[N, ...] observations as the agent will see them, their actions, and which are sequels."""
    model: AttributeModel = scorer.model
    assert scorer.observer
    strengths = model.scale.strengths(goals).clip(0, 1)
    share = _MAX_STEPS / sum(map(len, clips))
    # In pairs, so that there are neighbours to compare.
    kept = [np.flatnonzero(rng.random(len(x))[np.arange(len(x)) // 2] < share) for x in clips]
    follows = np.concatenate([np.diff(steps, prepend=-2) == 1 for steps in kept])
    layout = clips.observation_layout
    fields = zip(
        *(
            [part[steps] for part in layout.split(clip.observations)]
            for clip, steps in zip(clips, kept, strict=True)
        ),
        strict=True,
    )
    observations = layout.join([np.concatenate(parts) for parts in fields])
    actions = np.concatenate([clip.actions[steps] for clip, steps in zip(clips, kept, strict=True)])
    asked = np.repeat(strengths, [len(steps) for steps in kept], axis=0)
    targets = Targets(asked, model.scale.scores(asked), np.zeros(asked.shape, bool))
    # True running strengths would give the target away, and a clone that copied them would keep
    # up whatever it happened to be doing. It sees unrelated ones, and so learns to ignore them.
    unrelated = rng.uniform(-0.5, 1.5, asked.shape)
    return scorer.observer.extend(observations, targets, unrelated, slice(None)), actions, follows
