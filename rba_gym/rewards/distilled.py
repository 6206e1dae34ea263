"""RBA-Global (Guan et al. 2023): a network r(step, target) distilled from the strengths."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel, load
from rba_gym.attributes.networks import BoundNetwork, Layers
from rba_gym.attributes.sample import SAMPLE, sample_steps
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.rewards.protocol import Transitions
from rba_gym.storage import under_prefix, with_prefix

_NAME = "global"
_HIDDEN, _TRIPLES, _STEPS, _RATE = 128, 32, 4_000, 3e-3
_MAX_CLIP_STEPS = 64


class GlobalReward:
    """The paper's reward. If the model does not hold it yet, it is distilled on first use."""

    def __init__(self) -> None:
        self._targets: Targets | None = None

    def prepare(self, model: AttributeModel) -> None:
        self._layers = under_prefix(_NAME, model.extras) or _distilled_once(model.uri)

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        if targets is not self._targets:
            if self._targets is None:
                self._network = BoundNetwork(self._layers, 0, len(targets.scores))
            self._targets = targets
            self._network.aim(targets.scores, targets.free)
        return self._network(batch.rows)[:, 0]

    def clear(self, rows: Array) -> None:
        """It keeps no history."""


def distil_global(
    model: AttributeModel, clips: Clips | None = None, seed: int = 0
) -> AttributeModel:
    """A copy of `model` that holds the `global` reward, in place of its sample of the corpus.

    Each example is three clips. The first one's scores are the target, and the summed reward is
    trained by Bradley-Terry to prefer whichever of the other two is nearer to it.

    Args:
        clips: the corpus. By default, the sample of it that `fit` stored in the model.
    """
    import torch

    rng = np.random.default_rng(seed)
    extras = model.extras
    if clips is not None:
        size = min(len(clips) * _MAX_CLIP_STEPS * model.inputs.width, 20_000_000)
        extras = sample_steps(model.inputs, clips, model.scores(clips), rng, size)
    if not (sample := under_prefix(SAMPLE, extras)):
        raise ValueError("This model holds no sample of its corpus any more. Pass the clips.")
    stride = -(-sample["steps"].shape[1] // _MAX_CLIP_STEPS)
    steps = torch.from_numpy(sample["steps"][:, ::stride].astype(np.float32))
    weights = torch.from_numpy(sample["weights"][:, ::stride] * stride)
    scores = sample["scores"]
    # Constant, so that it leaves the paper's sums as they are and only conditions the training.
    sharpness = 10 / float(weights.sum(dim=1).mean())

    def loss(layers: Layers) -> Any:
        triples = rng.integers(len(scores), size=(_TRIPLES, 3))
        goals, pairs = scores[triples[:, 0]], triples[:, 1:]
        free = networks.random_free(rng, *goals.shape)
        distances = np.linalg.norm((scores[pairs] - goals[:, None]) * ~free[:, None], axis=2)
        first_is_nearer = (np.sign(distances[:, 1] - distances[:, 0]) + 1) / 2
        encoded = torch.tensor(networks.encode_targets(goals, free), dtype=torch.float32)
        rewards = networks.forward(layers, steps[pairs], encoded[:, None, None])[..., 0]
        first, second = (rewards * weights[pairs]).sum(dim=2).unbind(dim=1)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            sharpness * (first - second), torch.tensor(first_is_nearer, dtype=torch.float32)
        )

    sizes = (steps.shape[2], scores.shape[1], _HIDDEN, 1)
    layers = networks.train_network("Distilling the global reward", sizes, loss, _STEPS, _RATE, rng)
    layers = networks.absorb_standardising(layers, sample["mean"], sample["spread"])
    unused = model.inputs.width - len(layers["w0"])
    layers["w0"] = model.inputs.for_rows(np.pad(layers["w0"], ((0, unused), (0, 0))))
    layers["shortcut"] = np.zeros((model.inputs.width, 1))
    kept = {k: v for k, v in model.extras.items() if not k.startswith(f"{SAMPLE}/")}
    return replace(model, extras={**kept, **with_prefix(_NAME, layers)})


@lru_cache(maxsize=4)
def _distilled_once(uri: str) -> Layers:
    """Keyed by content, so that the wrappers of a vector environment share one training."""
    return under_prefix(_NAME, distil_global(load(uri)).extras)
