"""A cold start: growing a corpus that spans the attributes, from one policy or none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rba_gym.agents.agent import Agent
from rba_gym.agents.native import native_snapshots
from rba_gym.agents.training import train
from rba_gym.attributes.fitting import fit
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.collection import collect
from rba_gym.data.environments import EnvSource, check_repeatable
from rba_gym.data.labellers import Labeller, ask, random_questions, salvaging
from rba_gym.data.labels import Labels
from rba_gym.data.policies import Varied

_SPREAD, _PUSH, _OUTWARD = 0.12, 0.2, 1.3
_NOISE, _SNAPSHOTS = (0.0, 0.05, 0.1, 0.2), 20
_FIRST_SHARE = 0.3


def grow(
    env: EnvSource,
    labeller: Labeller,
    attributes: Sequence[str],
    policy: Any = None,
    *,
    budget: int = 200,
    episodes: int = 300,
    window: int | None = None,
    success: Callable[[Clip], bool] | None = None,
    native_steps: int = 1_000_000,
    steps: int = 300_000,
    seed: int = 0,
) -> tuple[Clips, Labels]:
    """Record a narrow corpus, label it a little, and train an agent to go past its edges.

    Args:
        policy: one that does the task, of which each episode plays a variation. Without it, PPO
            trains on the native reward for `native_steps`, and its stages are the policies.
        budget: questions for each attribute in all. Most are asked about the widened corpus.
        episodes, window, success: as in `collect`. A third of the episodes are the explorer's.
        steps: for the exploring agent.

    Returns:
        The clips and the labels, ready for `fit`.
    """
    if isinstance(attributes, str) or not attributes:
        raise ValueError(f"Give a list of attributes, such as ['speed'], not {attributes!r}.")
    if budget < 20 or episodes < 6:
        raise ValueError(f"budget={budget} must be 20 or more, and episodes={episodes} 6 or more.")
    check_repeatable(env)
    rng, first = np.random.default_rng(seed), round(_FIRST_SHARE * budget)
    policies = Varied(policy) if policy else native_snapshots(env, native_steps, _SNAPSHOTS, seed)
    options: Any = {"window": window, "noise": _NOISE, "success": success, "seed": seed}
    clips = collect(env, policies, episodes=episodes - episodes // 3, **options)
    labels = ask(labeller, clips, random_questions(clips.reference(), attributes, first, rng))
    with salvaging(lambda: (clips, labels)):
        new = explore(explorer(env, clips, labels, steps, seed), episodes // 3, success, seed)
    clips += new.windows(window) if window else new
    questions = random_questions(clips.reference(), attributes, budget - first, rng)
    return clips, ask(labeller, clips, questions, labels)


def explorer(env: EnvSource, clips: Clips, labels: Labels, steps: int, seed: int) -> Agent:
    """An agent that is paid for overshooting each target, away from the corpus's middle."""
    model = fit(clips, labels, seed, reference=clips.reference())
    middle = np.median(model.reference_scores, axis=0)
    pushed = replace(model, settling=model.settling + _PUSH * np.array([-middle, middle * 0 + 1]))
    return train(env, pushed, clips=clips, steps=steps, seed=seed, spread=_SPREAD, keep_best=False)


def explore(
    agent: Agent, episodes: int, success: Callable[[Clip], bool] | None, seed: int
) -> Clips:
    """Whole episodes at targets in and around the corpus."""
    assert agent.aim
    rng = np.random.default_rng(seed)
    middle = np.median(agent.aim.goals, axis=0)
    goals = rng.normal(
        middle + _OUTWARD * (rng.choice(agent.aim.goals, episodes) - middle), _SPREAD
    )
    played = agent.rollouts(agent.model.targets_at(goals), int(rng.integers(2**31)))
    return played.judged(success) if success else played
