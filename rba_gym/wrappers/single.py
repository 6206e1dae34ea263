"""The wrapper for one Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from rba_gym.attributes.model import AttributeModel, ModelSource
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.wrappers.core import Scorer, TargetSource, report_learned_return
from rba_gym.wrappers.stack import check_beneath


class RBARewardWrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Replaces an environment's reward with one for behaving as `target` says.

    Each step's info gains `native_reward`, `native_return`, `learned_return` and
    `strength/<attribute>`.

    Args:
        model: an `AttributeModel`, its path, or the name of a shipped one.
        target: strengths in [0, 1] by attribute; those left out are free. With `observe_target`
            it may be a function from a NumPy generator to a target, called for each episode, or
            None for the strengths of a random reference clip.
        reward: a plugin's name or an instance.
        native_weight: how much of the environment's own reward to add.
        observe_target: append the target and the running strengths to the observation.

    >>> env = RBARewardWrapper(gym.make("rba_gym:LaneChange-v0"), "lane-change", {"gap": 0.8})
    >>> env.set_target({"sharpness": 0.2})
    >>> env.target
    {'sharpness': 0.2}
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        model: ModelSource,
        target: TargetSource,
        reward: str | RewardPlugin = "tracking",
        native_weight: float = 0.0,
        observe_target: bool = False,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"RBARewardWrapper wraps one Gymnasium environment, not {env!r}. For several, use "
                "RBAVecEnvWrapper (SB3) or RBAVectorWrapper (Gymnasium)."
            )
        check_beneath(env)
        gym.Wrapper.__init__(self, env)
        spaces = env.observation_space, env.action_space
        self.scorer = Scorer(model, target, 1, *spaces, reward, native_weight, observe_target)
        if self.scorer.observer:
            self.observation_space = self.scorer.observer.space
        gym.utils.RecordConstructorArgs.__init__(
            self,
            model=model.uri if isinstance(model, AttributeModel) else str(model),
            target=self._recorded(target),
            reward=reward,
            native_weight=self.scorer.native_weight,
            observe_target=bool(observe_target),
        )

    @property
    def target(self) -> dict[str, float]:
        return dict(self.scorer.targets[0])

    @target.setter
    def target(self, target: TargetSource) -> None:
        self.set_target(target)

    def set_target(self, target: TargetSource) -> None:
        """Change the target from the next step on. It lasts across resets."""
        self.scorer.set_target(target)
        self._saved_kwargs = {**self._saved_kwargs, "target": self._recorded(target)}
        self._cached_spec = None

    def _packed_scorer(self) -> Any:
        """For a worker to send. Plain pickle would fail on a lambda, and kill the worker."""
        return CloudpickleWrapper(self.scorer)  # type: ignore[arg-type]

    def _recorded(self, target: TargetSource) -> TargetSource:
        return target if target is None or callable(target) else self.target

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.scorer.seed(seed)
        self.scorer.begin(observation)
        return self.scorer.observe(observation, 0), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        asked = action.copy() if isinstance(action, np.ndarray) else action  # The env may write.
        observation, native, terminated, truncated, info = self.env.step(action)
        scorer = self.scorer
        endings = {0: scorer.ending(0, terminated, info)} if terminated or truncated else {}
        rewards, numbers = scorer.step(asked, observation, float(native), endings)
        info = dict(info)
        info.update(zip(scorer.info_keys, numbers.ravel().tolist(), strict=False))
        if endings:
            report_learned_return(info)
        return scorer.observe(observation, 0), rewards.item(), terminated, truncated, info
