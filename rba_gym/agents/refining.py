"""Refinement: spending labels on what the agent really does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rba_gym.agents.agent import Agent
from rba_gym.agents.training import train
from rba_gym.attributes.asking import like_the_corpus, questions
from rba_gym.attributes.fitting import fit
from rba_gym.attributes.model import ModelSource, load
from rba_gym.attributes.targets import Target
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource
from rba_gym.data.labellers import Labeller, ask, salvaging
from rba_gym.data.labels import Labels

_EPISODES = 32


class Refinement(NamedTuple):
    """The last agent, which holds the last model, and all the clips and labels, old and new."""

    agent: Agent
    clips: Clips
    labels: Labels


def refine(
    env: EnvSource,
    model: ModelSource,
    clips: Clips,
    labels: Labels,
    labeller: Labeller,
    *,
    budget: int = 100,
    rounds: int = 2,
    target: Target | None = None,
    seed: int = 0,
    on_round: Callable[[Clips, Labels], None] | None = None,
    **training: Any,
) -> Refinement:
    """Train, ask about the agent's own clips, and refit, `rounds` times; then train once more.

    The reference clips stay the same, so a target keeps its meaning.

    Args:
        clips, labels: those that the model was fitted on.
        labeller: from an attribute and two clips to "a", "b", "tie", or None if it cannot tell.
        budget: how many questions to ask for each attribute, over all rounds.
        on_round: called with all the clips and labels so far after each round's questions, even
            if they are interrupted. Save a person's answers here.
        training: further arguments of `train`. A `checkpoint` gets a suffix for each round.
    """
    model = load(model)
    if not 1 <= rounds <= budget:
        raise ValueError(f"rounds={rounds} must be from 1 to the budget of {budget}.")
    clips = corpus = Clips.load(clips)
    reference, rng = model.reference_in(clips), np.random.default_rng(seed)
    checkpoint = training.pop("checkpoint", None)

    def trained(number: int) -> Agent:
        file = checkpoint and f"{checkpoint}.{number}"
        return train(
            env, model, target, clips=corpus, seed=seed + number, checkpoint=file, **training
        )

    with salvaging(lambda: (clips, labels)):
        for number, share in enumerate(np.array_split(range(budget), rounds)):
            episodes = trained(number).rollouts(
                [target or model.sample_target(rng) for _ in range(_EPISODES)], seed + number
            )
            finished = episodes[model.timing.finished_each(episodes)]
            own = like_the_corpus(model, finished or episodes)
            clips += own
            try:
                labels = ask(labeller, clips, questions(model, own, len(share)), labels)
            except BaseException as error:
                labels = getattr(error, "labels", labels)
                raise
            finally:
                if on_round:
                    on_round(clips, labels)
            model = fit(clips, labels, seed, reference=reference, descriptions=model.descriptions)
        return Refinement(trained(rounds), clips, labels)
