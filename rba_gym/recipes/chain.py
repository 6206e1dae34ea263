"""The steps of a recipe, from the corpus to trained agents."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rba_gym.agents.evaluation import Truth
from rba_gym.attributes.fitting import fit
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Target
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.collection import collect
from rba_gym.data.labellers import Measure, SimulatedLabeller
from rba_gym.data.labels import Labels
from rba_gym.data.policies import Demonstrator, Varied, as_demonstrator
from rba_gym.recipes.schema import Recipe, read_toml

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent

_HELD_OUT = 1_000_000  # Added to a seed, for another stream of episodes or labels.


class Chain:
    """Runs a recipe's steps. Making one checks every name in it, before any long work."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.env = recipe, recipe.env
        resolve, rule = recipe.resolver(), recipe.environment.success
        self.success = resolve(rule) if rule else None
        self.measures: dict[str, Measure] = {
            name: resolve(source.measure)
            if source.measure
            else partial(_last_info, str(source.info))
            for name, source in recipe.attributes.items()
        }
        self.named_policies = [x if x == "random" else resolve(x) for x in recipe.corpus.policies]
        self._explorers: dict[int, Agent] = {}
        self._trained: dict[int, list[Any]] = {}
        trial = collect(self.env, self.named_policies, episodes=1, success=self.success)
        for measure in self.measures.values():
            measure(trial[0])

    def policies(self, seed: int) -> list[Demonstrator]:
        corpus = self.recipe.corpus
        if corpus.native_training_steps and seed not in self._trained:
            from rba_gym.agents.native import native_snapshots

            steps = corpus.native_training_steps
            self._trained[seed] = native_snapshots(self.env, steps, corpus.snapshots, seed)
        policies = [*self.named_policies, *self._trained.get(seed, [])]
        return [Varied(x, corpus.vary) if corpus.vary else as_demonstrator(x) for x in policies]

    def corpus(self, seed: int) -> Clips:
        episodes = self._recorded(seed, seed, self.recipe.corpus.episodes)
        if widening := self.recipe.widening:
            episodes += self._explored(seed, seed, widening.episodes, episodes)
        return self._cut(episodes)

    def held_out(self, seed: int, episodes: int) -> Clips:
        """New whole episodes from the corpus's policies, without those that fail."""
        new = self._recorded(seed, seed + _HELD_OUT, episodes)
        if widening := self.recipe.widening:
            count = max(1, episodes * widening.episodes // self.recipe.corpus.episodes)
            new += self._explored(seed, seed + _HELD_OUT, count, None)
        return new.without_failures()

    def _recorded(self, policy_seed: int, seed: int, count: int) -> Clips:
        policies, noise = self.policies(policy_seed), self.recipe.corpus.noise
        return collect(
            self.env, policies, episodes=count, noise=noise, success=self.success, seed=seed
        )

    def _explored(self, policy_seed: int, seed: int, count: int, narrow: Clips | None) -> Clips:
        from rba_gym.agents.growing import explore, explorer

        if policy_seed not in self._explorers:
            widening = self.recipe.widening
            assert widening
            total = self.recipe.corpus.episodes
            clips = self._cut(narrow or self._recorded(policy_seed, policy_seed, total))
            labels = self.label(clips, policy_seed + _HELD_OUT, widening.labels)
            agent = explorer(self.env, clips, labels, widening.steps, policy_seed)
            self._explorers[policy_seed] = agent
        return explore(self._explorers[policy_seed], count, self.success, seed)

    def _cut(self, episodes: Clips) -> Clips:
        return episodes.windows(window) if (window := self.recipe.corpus.window) else episodes

    def truth(self, clips: Clips, model: AttributeModel | None = None) -> Truth:
        """True values on the model's reference clips, or else on those that `fit` would take."""
        reference = model.reference_in(clips) if model else clips.reference()
        return Truth.of(self.measures, reference, self.success)

    def label(self, clips: Clips, seed: int, per_attribute: int | None = None) -> Labels:
        """Simulated comparisons, among the clips whose episodes did not fail."""
        count = per_attribute or self.recipe.labels.per_attribute
        return self.labeller(clips, seed).label(clips.reference(), count)

    def labeller(self, clips: Clips, seed: int) -> SimulatedLabeller:
        options, truth = self.recipe.labels, self.truth(clips)
        return SimulatedLabeller(
            self.measures,
            tie_margin={name: options.tie_margin * truth.range(name) for name in self.measures},
            mistake_rate=options.mistake_rate,
            seed=seed,
        )

    def fit(self, clips: Clips, labels: Labels, seed: int) -> AttributeModel:
        described = {name: self.recipe.attributes[name].description for name in labels.attributes}
        return fit(clips, labels, seed, reference=clips.reference(), descriptions=described)

    def training_options(self, cloning: bool = False, **changes: Any) -> dict[str, Any]:
        """The recipe's keyword arguments for `train`, checked."""
        from rba_gym.agents.algorithms import check_choice
        from rba_gym.rewards.registry import make_reward

        training = self.recipe.training
        tuned, name = {}, self.env.id.split(":")[-1]
        if training.settings:
            tuned = read_toml(self.recipe.path(training.settings)).get(name, {})
            if not tuned:
                raise ValueError(f"{training.settings!r} needs its settings under [{name}].")
        options = {**training.model_dump(exclude={"settings", "targets", "from_corpus"}), **changes}
        options["algorithm"] = options["algorithm"].lower()
        make_reward(options["reward"])
        # The recipe's settings are for its own algorithm from scratch, and suit nothing else.
        from_scratch = options.get("clips") is None and not cloning
        ours = tuned if from_scratch and options["algorithm"] == training.algorithm.lower() else {}
        settings = {**ours, **changes.get("settings", {})}
        check_choice(self.env, options["algorithm"], settings)
        return {**options, "settings": settings}

    def train(
        self, model: AttributeModel, target: Target | None, seed: int, **changes: Any
    ) -> "Agent":
        from rba_gym.agents.training import train

        if self.recipe.training.from_corpus and changes.get("clips") is None:
            raise ValueError("This recipe trains from its corpus. Give that too, with --clips.")
        return train(self.env, model, target, seed=seed, **self.training_options(**changes))


def _last_info(key: str, clip: Clip) -> float:
    if key not in clip.infos or np.isnan(clip.infos[key][-1]):
        raise ValueError(f"The last step's info has no {key!r}. It has: {list(clip.infos)}.")
    return float(clip.infos[key][-1])
