"""The baseline without attributes: one reward from "which is better" (Christiano et al. 2017)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Labels
from rba_gym.rewards.network import NetworkReward
from rba_gym.rewards.steps import SampledSteps, comparison_loss, labelled_pairs
from rba_gym.storage import under_prefix, with_prefix

_NAME = "preference"
_MEMBERS, _HIDDEN, _BATCH, _RATE, _DECAY = 3, 32, 32, 5e-3, 0.05
_UPDATES, LONGEST = 600, 25
_CANDIDATES = 10


class PreferenceReward(NetworkReward):
    """The mean of the ensemble that `fit_preference` put in the model. It ignores the target."""

    def __init__(self) -> None:
        self.trained: Layers = {}

    def layers(self, model: AttributeModel) -> Layers:
        if not (layers := self.trained or under_prefix(_NAME, model.extras)):
            raise ValueError(
                "This model holds no preference reward. Add one with "
                "rba_gym.rewards.fit_preference(model, clips, labels of which clip is better)."
            )
        return layers

    def conditions(self, model: AttributeModel, targets: Targets) -> Array:
        return np.zeros((len(targets.scores), 0))


class RewardEnsemble:
    """Three reward networks that go on learning as labels arrive, each from its own batches."""

    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        import torch

        members = [networks.starting_layers((inputs, 0, _HIDDEN, 1), rng) for _ in range(_MEMBERS)]
        stacked = {name: np.stack([member[name] for member in members]) for name in members[0]}
        self._layers, self._rng = networks.trainable(stacked), rng
        self._optimiser = torch.optim.AdamW(
            self._layers.values(), _RATE, weight_decay=_DECAY, fused=True
        )

    def learn(self, steps: SampledSteps, pairs: Array, first_wins: Array, updates: int) -> None:
        with threadpool_limits(1):
            for _ in range(updates):
                rows = self._rng.integers(len(pairs), size=(_MEMBERS, _BATCH))
                self._optimiser.zero_grad()
                returns = self._returns(steps, pairs[rows].reshape(_MEMBERS, -1))
                comparison_loss(returns.view(*rows.shape, 2), first_wins[rows]).backward()
                self._optimiser.step()

    def returns(self, steps: SampledSteps) -> Array:
        """[members, N]"""
        everyone = np.tile(np.arange(len(steps.weights)), (_MEMBERS, 1))
        return np.asarray(self._returns(steps, everyone).detach())

    def most_disputed(self, steps: SampledSteps, among: Array, count: int) -> Array:
        """[count, 2] pairs of the clip numbers `among`, on which the members disagree most."""
        pairs = self._rng.choice(among, (_CANDIDATES * count, 2))
        returns = self.returns(steps)[:, pairs]
        doubt = np.tanh((returns[..., 0] - returns[..., 1]) / 2).std(axis=0)
        chosen: Array = pairs[np.argsort(-doubt)[:count]]
        return chosen

    def merged(self, model: AttributeModel, steps: SampledSteps) -> Layers:
        """One network for the members' mean, scaled to unit spread on these steps."""
        w0, b0, w1, w2 = (self._layers[name].detach().numpy() for name in ("w0", "b0", "w1", "w2"))
        layers = {"w0": np.hstack(w0), "b0": b0.ravel(), "w1": block_diag(*w1), "w2": np.vstack(w2)}
        layers["target"] = np.zeros((0, b0.size), np.float32)
        inputs = steps.inputs[steps.weights > 0].numpy()
        rewards = networks.forward(layers, inputs, np.zeros(0, np.float32))
        merged = steps.on_rows(model, {**layers, "w2": layers["w2"] / (rewards.std() + 1e-9)})
        merged["shortcut"][-1] = -rewards.mean() / (rewards.std() + 1e-9)
        return merged

    def _returns(self, steps: SampledSteps, clips: Array) -> Any:
        """[members, N] for [members, N] clip numbers."""
        layers = {**self._layers, "b0": self._layers["b0"][:, None]}
        inputs = steps.inputs[clips].flatten(1, 2)
        rewards = networks.forward(layers, inputs, inputs[:, :1, :0]).view(*clips.shape, -1)
        return steps.summed(rewards, clips)


def fit_preference(
    model: AttributeModel, clips: Clips, labels: Labels, seed: int = 0
) -> AttributeModel:
    """A copy of `model` that also holds the `preference` reward. "Stronger" here means better."""
    if len(labels.attributes) != 1:
        raise ValueError(f"Give labels of one question, which is better, not {labels.attributes}.")
    rng = np.random.default_rng(seed)
    steps = SampledSteps.of(model, clips, LONGEST, rng)
    ensemble = RewardEnsemble(steps.width, rng)
    ensemble.learn(steps, *labelled_pairs(clips, labels), _UPDATES)
    layers = with_prefix(_NAME, ensemble.merged(model, steps))
    return replace(model, extras={**model.extras, **layers})
