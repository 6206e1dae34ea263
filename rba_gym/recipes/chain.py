"""The steps of a recipe, from the corpus to trained agents."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rba_gym.agents.evaluation import Truth
from rba_gym.attributes.fitting import fit
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Target
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.collection import NamedEnv, collect, opened_env
from rba_gym.data.labellers import Measure, SimulatedLabeller
from rba_gym.data.labels import Labels
from rba_gym.recipes.schema import Recipe, read_toml

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent


class Chain:
    """Runs a recipe's steps. Making one checks every name in it, before any long work."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.env = NamedEnv(recipe.environment.id, recipe.environment.options)
        rule = recipe.environment.success
        self.success = recipe.resolve(rule) if rule else None
        self.measures: dict[str, Measure] = {
            name: recipe.resolve(source.measure)
            if source.measure
            else partial(_last_info, str(source.info))
            for name, source in recipe.attributes.items()
        }
        named = (x if x == "random" else recipe.resolve(x) for x in recipe.corpus.policies)
        self._policies = [policy() if isinstance(policy, type) else policy for policy in named]
        self._trained: dict[int, list[Any]] = {}
        trial = collect(self.env, self._policies, episodes=1, success=self.success)
        for measure in self.measures.values():
            measure(trial[0])

    def policies(self, seed: int) -> list[Any]:
        corpus = self.recipe.corpus
        if corpus.native_training_steps and seed not in self._trained:
            from rba_gym.agents.native import native_snapshots

            steps = corpus.native_training_steps
            self._trained[seed] = native_snapshots(self.env, steps, corpus.snapshots, seed)
        return [*self._policies, *self._trained.get(seed, [])]

    def corpus(self, seed: int) -> Clips:
        episodes = self._episodes(seed, seed, self.recipe.corpus.episodes)
        return episodes.windows(window) if (window := self.recipe.corpus.window) else episodes

    def held_out(self, seed: int, episodes: int) -> Clips:
        """New whole episodes from the corpus's policies, without those that fail."""
        return self._episodes(seed, seed + 1_000_000, episodes).without_failures()

    def _episodes(self, policy_seed: int, seed: int, count: int) -> Clips:
        policies, noise = self.policies(policy_seed), self.recipe.corpus.noise
        return collect(
            self.env, policies, episodes=count, noise=noise, success=self.success, seed=seed
        )

    def truth(self, clips: Clips, model: AttributeModel | None = None) -> Truth:
        """True values on the model's reference clips, or else on those that `fit` would take."""
        reference = model.reference_in(clips) if model else _reference(clips)
        return Truth.of(self.measures, reference, self.success)

    def label(self, clips: Clips, seed: int) -> Labels:
        """Simulated comparisons, among the clips whose episodes did not fail."""
        options, truth = self.recipe.labels, self.truth(clips)
        labeller = SimulatedLabeller(
            self.measures,
            tie_margin={name: options.tie_margin * truth.range(name) for name in self.measures},
            mistake_rate=options.mistake_rate,
            seed=seed,
        )
        return labeller.label(_reference(clips), options.per_attribute)

    def fit(self, clips: Clips, labels: Labels, seed: int) -> AttributeModel:
        return fit(clips, labels, seed, reference=_reference(clips))

    def training_options(self, **changes: Any) -> dict[str, Any]:
        """The recipe's keyword arguments for `train`, checked."""
        from rba_gym.agents.algorithms import check_action_space, full_settings
        from rba_gym.rewards.registry import make_reward

        training = self.recipe.training
        tuned = read_toml(self.recipe.path(training.settings)) if training.settings else {}
        options = {**training.model_dump(exclude={"settings", "targets", "from_corpus"}), **changes}
        make_reward(options["reward"])
        # The recipe's settings are for its own algorithm from scratch, and suit nothing else.
        from_scratch = options.get("clips") is None
        ours = tuned if from_scratch and options["algorithm"] == training.algorithm else {}
        settings = {**ours.get(self.env.id.split(":")[-1], {}), **changes.get("settings", {})}
        full_settings(options["algorithm"], settings)
        with opened_env(self.env) as env:
            check_action_space(options["algorithm"], env.action_space)
        return {**options, "settings": settings}

    def train(
        self, model: AttributeModel, target: Target | None, seed: int, **changes: Any
    ) -> "Agent":
        from rba_gym.agents.training import train

        return train(self.env, model, target, seed=seed, **self.training_options(**changes))


def _reference(clips: Clips) -> Clips:
    reference = clips.without_failures()
    if len(reference) < 2:
        raise ValueError("Nearly every episode of the corpus failed. Use better policies.")
    return reference


def _last_info(key: str, clip: Clip) -> float:
    if key not in clip.infos or np.isnan(clip.infos[key][-1]):
        raise ValueError(f"The last step's info has no {key!r}. It has: {list(clip.infos)}.")
    return float(clip.infos[key][-1])
