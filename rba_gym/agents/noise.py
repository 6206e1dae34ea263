"""A PPO policy whose noise depends on its state and target, so that noise can be behaviour.

Where a corpus owes an attribute such as jerkiness to noisy actions, a clone's mean action is as
smooth at one target as at another. Only its noise tells them apart.
"""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import DiagGaussianDistribution, Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from torch import nn

from rba_gym.data.policies import half_range

_HIDDEN = 32
_QUIETEST = 0.01  # In half-ranges. PPO's steps blow up as the noise vanishes.


class OwnNoisePolicy(ActorCriticPolicy):
    """For Box actions. While `own_noise` is False, it is SB3's usual policy."""

    own_noise = False

    def __init__(self, observation_space: spaces.Space[Any], *rest: Any, **options: Any) -> None:
        if isinstance(observation_space, spaces.Dict):
            options.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, *rest, **options)
        self.mlp_extractor.policy_net.register_forward_pre_hook(self._remember)

    def noise(self, features: torch.Tensor) -> torch.Tensor:
        """[B, actions] standard deviations, from the actor's [B, features]."""
        size: torch.Tensor = _QUIETEST + torch.sigmoid(self.noise_net(features) - 2)
        return size * self._half_ranges.to(size.device)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        assert isinstance(self.action_space, spaces.Box)
        self._half_ranges = torch.tensor(half_range(self.action_space).ravel().clip(1e-6)).float()
        self.noise_net = nn.Sequential(
            nn.Linear(self.features_dim, _HIDDEN),
            nn.Tanh(),
            nn.Linear(_HIDDEN, len(self._half_ranges)),
        )

    def _remember(self, _: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        # SB3 hands the method below only the actor's last layer, which serves the mean alone.
        self.last_features = inputs[0].detach()

    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Distribution:
        if not (self.own_noise and isinstance(self.action_dist, DiagGaussianDistribution)):
            return super()._get_action_dist_from_latent(latent_pi)
        log_std = self.noise(self.last_features).log()
        return self.action_dist.proba_distribution(self.action_net(latent_pi), log_std)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        if deterministic or not self.own_noise:
            return super()._predict(observation, deterministic)
        mean = super()._predict(observation, True)
        size = self.noise(self.last_features)
        # Outside training, the least noise stands for none: any at all can count as a reversal.
        audible = size > 2 * _QUIETEST * self._half_ranges.to(size.device)
        return mean + audible * size * torch.randn_like(mean)
