"""Keeping the best policy of a training run, and enough to resume the run."""

from pathlib import Path

import numpy as np

from rba_gym.agents.agent import Agent
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.targets import Target, Targets
from rba_gym.storage import Format, atomic_write, under_prefix, with_prefix

_FORMAT = Format("checkpoint", 1)
_WIDTH = 0.07
_CORRECTIONS = 2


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
        self._asked, self._trials = Targets.of(agent.model, targets), 0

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
        self._agent.restore(under_prefix("latest", arrays))
        self._agent.learner.num_timesteps = header["steps"]
        self._agent.curve = [tuple(point) for point in header["curve"]]
        self._best, self._best_quality = under_prefix("best", arrays), header["best_quality"]
        return True

    def check(self) -> float:
        """The present policy's quality, which joins the agent's learning curve."""
        latest, quality = self._agent.state(), self._trial()[0]
        steps = self._agent.learner.num_timesteps
        self._agent.curve = [*(x for x in self._agent.curve if x[0] < steps), (steps, quality)]
        if self._path:
            header = {"run": self._run, "steps": steps, "best_quality": self._best_quality}
            arrays = {**with_prefix("latest", latest), **with_prefix("best", self._best)}
            with atomic_write(self._path) as file:
                _FORMAT.write(file, {**header, "curve": self._agent.curve}, arrays)
        return quality

    def finish(self) -> None:
        """Leave the agent as the best of all its trials, including some with a corrected aim.

        The last policy gets that chance too: a steady bias can hide that it is the most precise.
        """
        agent = self._agent
        latest = agent.state()
        same = all(np.array_equal(latest[name], self._best[name]) for name in latest)
        for state in [] if agent.aim is None else [latest] if same else [latest, self._best]:
            agent.restore(state)
            for _ in range(_CORRECTIONS):
                assert agent.aim
                _, scores, finished = self._trial()
                asked = np.where(self._asked.free, scores, self._asked.scores)
                agent.aim = agent.aim.corrected(asked[finished], scores[finished])
            self._trial()
        agent.restore(self._best)

    def _trial(self) -> tuple[float, Array, Array]:
        """The episodes' mean closeness by the model, their scores, and which of them finished."""
        self._trials += 1  # New starts each time, or a correction would be judged on its own data.
        episodes = self._agent.rollouts(self._targets, self._seed + self._trials)
        model = self._agent.model
        scores = model.scores(episodes)
        finished = np.array([model.timing.finished(clip.ending) for clip in episodes])
        misses = (self._asked.gaps(scores) ** 2).sum(axis=1)
        quality = float(np.mean(finished / (1 + misses / _WIDTH**2)))
        if quality >= self._best_quality:
            self._best, self._best_quality = self._agent.state(), quality
        return quality, scores, finished
