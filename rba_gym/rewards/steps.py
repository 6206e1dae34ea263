"""What the rewards that are networks have in common: clips as tensors, and sums over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.sample import SAMPLE, spaced_steps
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Labels
from rba_gym.storage import under_prefix

_MAX_VALUES = 20_000_000


@dataclass(frozen=True)
class SampledSteps:
    """Up to S evenly spaced steps of each of N clips.

    Attributes:
        inputs: [N, S, D] a tensor of standardised inputs.
        weights: [N, S] a tensor of how many steps each stands for; 0 on padding.
        scores: [N, A]
    """

    inputs: Any
    weights: Any
    scores: Array
    mean: Array
    spread: Array

    @classmethod
    def of(
        cls, model: AttributeModel, clips: Clips | None, longest: int, rng: np.random.Generator
    ) -> "SampledSteps":
        """Of the clips in their order, or else of the sample that `fit` stored in the model."""
        import torch

        sample = under_prefix(SAMPLE, model.extras)
        if clips is not None:
            size = min(len(clips) * longest * model.inputs.blocks.action.stop, _MAX_VALUES)
            sample = spaced_steps(model.inputs, clips, model.scores(clips), size, rng)
        if not sample:
            raise ValueError(
                "This model holds no sample of its corpus any more. Train the reward from the "
                "clips first, with fit_local or distil_global in rba_gym.rewards."
            )
        stride = -(-sample["steps"].shape[1] // longest)
        inputs = torch.from_numpy(sample["steps"][:, ::stride].astype(np.float32))
        weights = torch.from_numpy(sample["weights"][:, ::stride] * stride)
        return cls(inputs, weights, sample["scores"], sample["mean"], sample["spread"])

    @property
    def width(self) -> int:
        return int(self.inputs.shape[2])

    def returns(self, layers: Layers, clips: Any, encoded: Any) -> Any:
        """The summed reward of [...] clip numbers, given a [..., C] condition for each."""
        rewards = networks.forward(layers, self.inputs[clips], encoded[..., None, :])[..., 0]
        return self.summed(rewards, clips)

    def summed(self, rewards: Any, clips: Any) -> Any:
        """Sums of [..., S] rewards, scaled by a constant that only conditions the training."""
        return (rewards * self.weights[clips]).sum(dim=-1) * (10 / self._usual_length)

    @cached_property
    def _usual_length(self) -> float:
        return float(self.weights.sum()) / len(self.weights)

    def on_rows(self, model: AttributeModel, layers: Layers) -> Layers:
        """The same network, reading a wrapper's raw rows."""
        layers = networks.absorb_standardising(layers, self.mean, self.spread)
        unused = model.inputs.width - len(layers["w0"])
        first = model.inputs.for_rows(np.pad(layers["w0"], ((0, unused), (0, 0))))
        return {**layers, "w0": first, "shortcut": np.zeros((model.inputs.width, 1))}


def comparison_loss(returns: Any, first_wins: Array) -> Any:
    """Bradley-Terry on [..., 2] returns, given the [...] chance that the first is preferred."""
    import torch

    return torch.nn.functional.binary_cross_entropy_with_logits(
        returns[..., 0] - returns[..., 1], torch.tensor(first_wins, dtype=torch.float32)
    )


def labelled_pairs(clips: Clips, labels: Labels) -> tuple[Array, Array]:
    """[N, 2] the positions of each label's clips, and [N] the chance that the first is stronger."""
    labels.check_among(clips.ids)
    pairs = np.array([(clips.positions[label.a], clips.positions[label.b]) for label in labels])
    return pairs, np.array([{"a": 1.0, "b": 0.0, "tie": 0.5}[label.stronger] for label in labels])


def attribute_codes(model: AttributeModel, language: bool) -> Array:
    """[A, E] each attribute as one-hot, or as the Sentence-BERT embedding of its description."""
    if not language:
        return np.eye(len(model.attributes))
    from rba_gym.embedding import embed

    return embed(list(model.descriptions.values()))
