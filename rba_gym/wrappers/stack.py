"""Working on a whole stack of wrappers, of any of the three APIs."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import vector

from rba_gym.wrappers.core import BatchTargets, Scorer


def layers(env: Any) -> Iterator[Any]:
    """The environment and everything that it wraps, outermost first."""
    while env is not None:
        yield env
        if isinstance(env, gym.Env) and not isinstance(env, gym.Wrapper):
            return  # Its attributes are its own business, whatever their names.
        own = vars(env)  # Not getattr, which SB3's wrappers forward to inner layers.
        env = own.get("venv", own.get("env"))


def check_beneath(env: Any) -> None:
    """Refuse a stack that would feed the model, or the agent, something else than it seems to."""
    for layer in layers(env):
        for inner in [] if isinstance(layer, gym.Env) else vars(layer).get("envs", [])[:1]:
            check_beneath(inner)
        # By name, so that a Gymnasium-only program never imports SB3.
        kinds = {kind.__name__ for kind in type(layer).__mro__}
        normalises = _holds(layer, kinds, gym.wrappers.NormalizeObservation, "obs_rms")
        if normalises or isinstance(layer, vector.NormalizeObservation) or "VecNormalize" in kinds:
            name = "VecNormalize" if "VecNormalize" in kinds else "NormalizeObservation"
            raise ValueError(
                f"{name} is beneath the RBA wrapper, so the model would see normalised "
                "observations. Apply it outside instead."
            )
        if _holds(layer, kinds, gym.wrappers.Autoreset, "autoreset"):
            raise ValueError("Autoreset is beneath the RBA wrapper. Apply it outside instead.")
        if _is_goal_env(layer, kinds):
            raise ValueError(
                "This is a goal environment: HER would call its compute_reward and train on the "
                "native reward unnoticed. To use it without HER, hide that method behind a plain "
                "gym.Env."
            )


def _holds(layer: Any, kinds: set[str], wrapper: type, attribute: str) -> bool:
    """Whether the layer is this wrapper, or has it in a worker, where it shows by an attribute."""
    if "SubprocVecEnv" in kinds:
        return any(layer.env_is_wrapped(wrapper))
    if isinstance(layer, gym.vector.AsyncVectorEnv):
        return any(layer.call("has_wrapper_attr", attribute))
    return isinstance(layer, wrapper)


def _is_goal_env(layer: Any, kinds: set[str]) -> bool:
    if "achieved_goal" not in list(getattr(layer.observation_space, "spaces", ())):
        return False
    if "SubprocVecEnv" in kinds:
        return bool(layer.has_attr("compute_reward"))
    return isinstance(layer, gym.Env) and hasattr(layer, "compute_reward")


def scorers(env: Any) -> list[Scorer]:
    """The scorers in a stack: one for all rows, or one per environment (copies, from workers)."""
    for layer in layers(env):
        if "scorer" in vars(layer):
            return [layer.scorer]
    if hasattr(layer, "env_method") and layer.has_attr("scorer"):
        return [packed.fn for packed in layer.env_method("_packed_scorer")]
    if hasattr(layer, "call") and all(layer.call("has_wrapper_attr", "scorer")):
        return [packed.fn for packed in layer.call("_packed_scorer")]
    raise ValueError(
        f"There is no RBA wrapper in {env}. Wrap it in RBARewardWrapper, RBAVectorWrapper or "
        "RBAVecEnvWrapper first."
    )


def set_target(env: Any, target: BatchTargets) -> None:
    """Change the target, from the next step on, wherever the RBA wrapper is in the stack.

    Args:
        env: a Gymnasium environment or vector environment, or an SB3 VecEnv.
        target: one target, or for several environments a list with one for each.
    """
    stack = list(layers(env))
    for depth, layer in enumerate(stack):
        if "scorer" in vars(layer):
            layer.set_target(target)
            for outer in stack[:depth]:
                if isinstance(outer, gym.Wrapper):
                    outer._cached_spec = None
            return
    found, base = scorers(env), stack[-1]
    targets = list(target) if isinstance(target, list | tuple) else [target] * len(found)
    if len(targets) != len(found):
        raise ValueError(f"There are {len(targets)} targets for {len(found)} environments.")
    for scorer, each in zip(found, targets, strict=True):
        scorer.check_target(each)  # Here, because an exception kills a worker process.
    if hasattr(base, "env_method"):
        for index, each in enumerate(targets):
            base.env_method("set_target", each, indices=[index])
    else:
        base.set_attr("target", targets)
