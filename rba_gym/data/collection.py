"""Recording clips from policies acting in an environment."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip, Clips, Ending
from rba_gym.data.environments import SUCCESS_KEY, EnvSource, opened_env
from rba_gym.data.layout import stack_steps
from rba_gym.data.policies import as_demonstrator, with_noise
from rba_gym.data.validation import validated
from rba_gym.progress import progress_bar

_MAX_EPISODE_STEPS = 100_000
_SCALARS = (float, int, np.floating, np.integer, np.bool_)


def collect(
    env: EnvSource,
    policies: Any = "random",
    *,
    episodes: int = 100,
    window: int | None = None,
    noise: float | Sequence[float] = 0.0,
    success: Callable[[Clip], bool] | None = None,
    seed: int = 0,
    trust_checkpoints: bool = False,
) -> Clips:
    """Record episodes, taking the policies in turn.

    Args:
        env: an id, an environment or a function that makes one.
        policies: one or a list of: an SB3 agent, the path of an SB3 checkpoint, a function from
            observation to action, a `Demonstrator`, or "random".
        window: cut the episodes into clips of this many steps. By default they stay whole.
        noise: action noise that widens the corpus; from a list, each episode draws one level.
            For Box actions it is a standard deviation in half-ranges, and for others the chance
            of a random action.
        success: whether an episode did its task. By default, its last `info["is_success"]`.
        trust_checkpoints: allow checkpoint paths, which SB3 loads by unpickling.
    """
    levels = np.atleast_1d(np.asarray(noise, float))
    if episodes < 1 or not (
        window is None or (isinstance(window, int | np.integer) and window >= 1)
    ):
        raise ValueError(f"episodes={episodes} and window={window} must be integers, at least 1.")
    if not (len(levels) and np.all(levels >= 0)):
        raise ValueError(f"noise={noise} must be one or more numbers that are at least 0.")
    listed = policies if isinstance(policies, list | tuple) else [policies]
    demonstrators = [as_demonstrator(p, trust_checkpoints) for p in listed or ["random"]]
    rng = np.random.default_rng(seed)
    recordings: list[Recording] = []
    with opened_env(env) as world, progress_bar("Recording episodes", episodes) as advance:
        try:
            for episode in range(episodes):
                recording = Recording(world, int(rng.integers(2**31)))
                act = demonstrators[episode % len(demonstrators)].begin(world, rng)
                act = with_noise(act, world.action_space, rng.choice(levels), rng)
                while not recording.ending:
                    recording.step(act(recording.latest))
                validated(
                    "observations", [recording.observations], world.observation_space, episode
                )
                validated("actions", [recording.actions], world.action_space, episode)
                recordings.append(recording)
                advance(1)
            clips = recorded_clips(recordings)
            clips = clips if success is None else clips.judged(success)
        except BaseException as error:
            if recordings:
                vars(error)["clips"] = recorded_clips(recordings)
                error.add_note("The episodes before it are in this exception's `clips`.")
            raise
    return clips.windows(window) if window else clips


class Recording:
    """One episode, from its reset until `ending` is set."""

    def __init__(self, env: gym.Env[Any, Any], seed: int, limit: int | None = None) -> None:
        self.env, self.seed, self._limit = env, seed, limit
        self.latest, _ = env.reset(seed=seed)
        self.observations: Any = [_kept(self.latest)]
        self.actions: Any = []
        self.infos: dict[str, Array] = {}
        self.ending: Ending | None = None
        self._numbers: dict[str, dict[int, float]] = defaultdict(dict)

    def step(self, action: Any) -> None:
        step = len(self.actions)
        if step == _MAX_EPISODE_STEPS and self._limit is None:
            raise ValueError(
                f"An episode has not ended after {_MAX_EPISODE_STEPS} steps. Give the environment "
                "a time limit, as in gym.make(id, max_episode_steps=1000)."
            )
        self.actions.append(_kept(action))
        self.latest, reward, terminated, truncated, info = self.env.step(action)
        self.observations.append(_kept(self.latest))
        for name, value in {"native_reward": float(reward), **info}.items():
            if isinstance(value, _SCALARS):
                self._numbers[name][step] = float(value)
        if terminated or truncated or step + 1 == self._limit:
            self.ending = Ending.of(step + 1, terminated, info.get(SUCCESS_KEY))
            # As arrays, finished episodes take a fraction of the memory.
            self.observations, self.actions = (
                stack_steps(self.observations),
                stack_steps(self.actions),
            )
            for name, values in self._numbers.items():
                self.infos[name] = np.full(step + 1, np.nan)
                self.infos[name][list(values)] = list(values.values())
            self._numbers.clear()


def recorded_clips(recordings: Sequence[Recording]) -> Clips:
    return Clips.from_arrays(
        [recording.observations for recording in recordings],
        [recording.actions for recording in recordings],
        infos=[recording.infos for recording in recordings],
        endings=[recording.ending for recording in recordings if recording.ending],
        seeds=[recording.seed for recording in recordings],
        observation_space=recordings[0].env.observation_space,
        action_space=recordings[0].env.action_space,
    )


def _kept(value: Any) -> Any:
    """A copy, since environments and policies may reuse their arrays."""
    return value.copy() if isinstance(value, np.ndarray) else copy.deepcopy(value)
