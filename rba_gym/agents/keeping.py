"""Keeping the best policy of a training run, and enough to resume the run."""

from pathlib import Path

import numpy as np

from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import restore, state_of
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.targets import Target, Targets
from rba_gym.storage import Format, atomic_write, under_prefix, with_prefix

_FORMAT = Format("checkpoint", 1)
_WIDTH = 0.1


def estimated_quality(agent: Agent, targets: list[Target], seed: int) -> float:
    """Mean closeness of the episodes to their targets, by the model alone; 0 if unfinished."""
    model, episodes = agent.model, agent.rollouts(targets, seed)
    distances = np.linalg.norm(Targets.of(model, targets).gaps(model.scores(episodes)), axis=1)
    finished = [model.timing.finished(clip.ending) for clip in episodes]
    return float(np.mean(np.exp(-distances / _WIDTH) * finished))


class Keeper:
    """Tries the policy on the same targets now and then, and remembers its best state.

    Args:
        run: a digest of the run's arguments, so that only the same run resumes from `path`.
    """

    def __init__(
        self, agent: Agent, targets: list[Target], seed: int, run: str, path: FilePath | None
    ) -> None:
        self._agent, self._targets, self._seed, self._run = agent, targets, seed, run
        self._path = None if path is None else Path(path)
        self._best: dict[str, Array] = {}
        self._best_quality = -np.inf

    def resume(self) -> bool:
        """Take up a stored run, if there is one."""
        if self._path is None or not self._path.exists():
            return False
        header, arrays = _FORMAT.read(self._path, lambda header, arrays: (header, arrays))
        if header["run"] != self._run:
            raise ValueError(
                f"{str(self._path)!r} is from a run with other arguments. Repeat those, or give "
                "another checkpoint path."
            )
        restore(self._agent.learner, under_prefix("latest", arrays))
        self._agent.learner.num_timesteps = header["steps"]
        self._best, self._best_quality = under_prefix("best", arrays), header["best_quality"]
        return True

    def check(self) -> float:
        latest = state_of(self._agent.learner)
        quality = estimated_quality(self._agent, self._targets, self._seed)
        if quality >= self._best_quality:
            self._best, self._best_quality = latest, quality
        if self._path:
            steps = self._agent.learner.num_timesteps
            header = {"run": self._run, "steps": steps, "best_quality": self._best_quality}
            arrays = {**with_prefix("latest", latest), **with_prefix("best", self._best)}
            with atomic_write(self._path) as file:
                _FORMAT.write(file, header, arrays)
        return quality

    def restore_best(self) -> None:
        restore(self._agent.learner, self._best)
