"""Starting a policy from the corpus: each clip is a demonstration of its own strengths."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm

from rba_gym.agents.algorithms import observation_statistics
from rba_gym.attributes.hindsight import hindsight_goals
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.progress import progress_bar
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


def clone(learner: BaseAlgorithm, scorer: Scorer, clips: Clips, rng: np.random.Generator) -> None:
    """Fit the policy of PPO, SAC or TD3 to the clips, and fix its normalisation on them."""
    observations, actions = _demonstrations(scorer, clips, rng)
    for key, statistics in observation_statistics(learner).items():
        values = observations[key] if isinstance(observations, dict) else observations
        statistics.mean, statistics.var = values.mean(axis=0), values.var(axis=0) + 1e-6
        statistics.count = 1e15  # Later updates would shift the inputs under the cloned weights.
    if normaliser := learner.get_vec_normalize_env():
        observations = normaliser.normalize_obs(observations)
    policy: Any = learner.policy
    inputs, _ = policy.obs_to_tensor(observations)
    off_policy = hasattr(policy, "actor")
    wanted = torch.tensor(policy.scale_action(actions) if off_policy else actions).to(policy.device)

    def loss(rows: Any) -> Any:
        batch = (
            {k: v[rows] for k, v in inputs.items()} if isinstance(inputs, dict) else inputs[rows]
        )
        if isinstance(learner.action_space, spaces.Box):
            chosen = policy._predict(batch, deterministic=True)
            return torch.nn.functional.smooth_l1_loss(chosen, wanted[rows].flatten(1), beta=_HUBER)
        return -policy.get_distribution(batch).log_prob(wanted[rows]).mean()

    updates = min(_MAX_UPDATES, 100 + int(_UPDATES_PER_STEP * len(actions)))
    optimiser = torch.optim.Adam(actor_parameters(learner), fused=True)
    with progress_bar("Cloning the corpus", updates) as advance:
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = _RATE * min((update + 1) / 50, 1 - update / updates)
            optimiser.zero_grad()
            loss(torch.from_numpy(rng.integers(len(actions), size=_BATCH))).backward()
            optimiser.step()
            advance(1)
    optimiser.zero_grad()
    if hasattr(policy, "actor_target"):
        policy.actor_target.load_state_dict(policy.actor.state_dict())


def _demonstrations(scorer: Scorer, clips: Clips, rng: np.random.Generator) -> tuple[Any, Any]:
    """[N, ...] observations as the agent will see them, and the actions taken in them."""
    model: AttributeModel = scorer.model
    assert scorer.observer
    strengths = model.scale.strengths(hindsight_goals(clips, model.scores(clips))).clip(0, 1)
    share = _MAX_STEPS / sum(map(len, clips))
    kept = [np.flatnonzero(rng.random(len(clip)) < share) for clip in clips]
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
    return scorer.observer.extend(observations, targets, unrelated, slice(None)), actions
