"""RBA-Global (Guan et al. 2023): a network r(step, target) distilled from the strengths."""

from dataclasses import replace
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Labels
from rba_gym.rewards.network import NetworkReward, held_or_trained
from rba_gym.rewards.steps import SampledSteps, attribute_codes, comparison_loss, labelled_pairs
from rba_gym.storage import with_prefix

_NAME = "global"
_HIDDEN, _BATCH, _STEPS, _STRENGTH_STEPS, _RATE = 128, 32, 4_000, 1_500, 3e-3
_LONGEST = 64


class GlobalReward(NetworkReward):
    """The paper's reward. If the model does not hold it yet, it is distilled on first use."""

    def layers(self, model: AttributeModel) -> Layers:
        return held_or_trained(model, _NAME, distil_global)

    def conditions(self, model: AttributeModel, targets: Targets) -> Array:
        return networks.encode_targets(targets.scores, targets.free)


def distil_global(
    model: AttributeModel,
    clips: Clips | None = None,
    seed: int = 0,
    *,
    labels: Labels | None = None,
    language: bool = False,
) -> AttributeModel:
    """A copy of `model` that holds the `global` reward.

    Each example is three clips. The first one's scores are the target, and the summed reward is
    trained by Bradley-Terry to prefer whichever of the other two is nearer to it.

    Args:
        clips: the corpus. By default, the sample of it that `fit` stored in the model.
        labels: with these, the strengths come from the paper's own network, not from the model.
        language: Global-L, in which that network knows an attribute by its description.
    """
    import torch

    if (language and labels is None) or (labels is not None and clips is None):
        raise ValueError("The paper's strength network needs both the clips and the labels.")
    rng = np.random.default_rng(seed)
    steps = SampledSteps.of(model, clips, _LONGEST, rng)
    scores = steps.scores
    if clips is not None and labels is not None:
        scores = _papers_scores(model, steps, clips, labels, language, rng)

    def loss(layers: Layers) -> Any:
        triples = rng.integers(len(scores), size=(_BATCH, 3))
        goals, pairs = scores[triples[:, 0]], triples[:, 1:]
        free = networks.random_free(rng, *goals.shape)
        distances = np.linalg.norm((scores[pairs] - goals[:, None]) * ~free[:, None], axis=2)
        first_is_nearer = (np.sign(distances[:, 1] - distances[:, 0]) + 1) / 2
        encoded = torch.tensor(networks.encode_targets(goals, free), dtype=torch.float32)
        return comparison_loss(steps.returns(layers, pairs, encoded[:, None]), first_is_nearer)

    sizes = (steps.width, 2 * scores.shape[1], _HIDDEN, 1)
    layers = networks.train_network("Distilling the global reward", sizes, loss, _STEPS, _RATE, rng)
    distilled = with_prefix(_NAME, steps.on_rows(model, layers))
    return replace(model, extras={**model.extras, **distilled})


def _papers_scores(
    model: AttributeModel,
    steps: SampledSteps,
    clips: Clips,
    labels: Labels,
    language: bool,
    rng: np.random.Generator,
) -> Array:
    """[N, A] ζ(clip, α) = Σ f([step, e_α]), mapped by rank onto the model's scale of scores."""
    import torch

    if set(labels.attributes) != set(model.attributes):
        raise ValueError(f"The labels must be of the model's attributes, {model.attributes}.")
    pairs, first_wins = labelled_pairs(clips, labels)
    codes = 2 * torch.tensor(attribute_codes(model, language), dtype=torch.float32)
    columns = np.array([model.attributes.index(label.attribute) for label in labels])

    def loss(layers: Layers) -> Any:
        rows = rng.integers(len(pairs), size=_BATCH)
        returns = steps.returns(layers, pairs[rows], codes[columns[rows], None])
        return comparison_loss(returns, first_wins[rows])

    sizes = (steps.width, codes.shape[1], _HIDDEN, 1)
    start = {"target": rng.normal(0, 0.5, sizes[1:3])}  # Codes have one length at any width.
    layers = networks.train_network(
        "Learning strengths", sizes, loss, _STRENGTH_STEPS, _RATE, rng, start
    )
    trained = {name: torch.from_numpy(array) for name, array in layers.items()}
    strengths = np.column_stack([steps.returns(trained, slice(None), code) for code in codes])
    ranks = strengths.argsort(axis=0).argsort(axis=0)
    return np.take_along_axis(np.sort(steps.scores, axis=0), ranks, axis=0)
