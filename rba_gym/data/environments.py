"""The ways to name an environment, and making one from them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym

EnvSource = str | gym.Env[Any, Any] | Callable[[], gym.Env[Any, Any]]
SUCCESS_KEY = "is_success"
"""The info key under which, by the convention of SB3, an environment reports its task done."""


@dataclass(frozen=True)
class NamedEnv:
    """A factory that can be stored: an id, with options for `gym.make`."""

    id: str
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self) -> gym.Env[Any, Any]:
        return gym.make(self.id, **self.options)


def make_env(source: EnvSource) -> gym.Env[Any, Any]:
    if isinstance(source, gym.Env):
        return source
    env = gym.make(source) if isinstance(source, str) else source() if callable(source) else source
    if not isinstance(env, gym.Env):
        raise ValueError(
            f"{env!r} is not a single Gymnasium environment. Give an id, an environment or a "
            "function that makes one."
        )
    return env


def check_repeatable(source: EnvSource) -> None:
    if isinstance(source, gym.Env):
        raise TypeError(
            "Training runs several environments. Give an id or a function that makes one."
        )


def portable_env(source: EnvSource) -> EnvSource:
    """A source that also works in a process where only this one's code has registered its id."""
    named = NamedEnv(source) if isinstance(source, str) else source
    if isinstance(named, NamedEnv) and named.id in gym.registry:
        return partial(gym.make, gym.spec(named.id), **named.options)
    return source


@contextmanager
def opened_env(source: EnvSource) -> Iterator[gym.Env[Any, Any]]:
    """Yield the environment, and close it afterwards unless the caller owns it."""
    env = make_env(source)
    try:
        yield env
    finally:
        if env is not source:
            env.close()
