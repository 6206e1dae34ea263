"""Keeping the best policy of a training run, and enough to resume the run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rba_gym.agents.agent import Agent
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.targets import Target, Targets
from rba_gym.storage import Format, Header, under_prefix, with_prefix

_FORMAT = Format("checkpoint", 1, "Delete it to start the run again.")
_WIDTH = 0.07
_CORRECTIONS = 2
_SAMPLING_TRIALS, _SAMPLING_GAIN, _SAMPLING_MARGIN = 32, 1.25, 0.04


class _Trial(NamedTuple):
    """N episodes' mean closeness by the model, their [N, A] scores, and which of them finished."""

    quality: float
    scores: Array
    finished: Array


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
        # Without a time limit, a poor policy's episode may never end.
        self._patience = max(int(20 * agent.model.timing.episode_steps[2]), 2_000)
        self._asked = Targets.of(agent.model, targets)

    def resume(self) -> bool:
        """Take up a stored run, if there is one."""
        if self._path is None or not self._path.exists():
            return False
        if not _FORMAT.read(self._path, self._take_up):
            raise ValueError(
                f"{str(self._path)!r} is from a run with other arguments or another version of "
                "rba_gym. Repeat that run, or give another checkpoint path."
            )
        return True

    def check(self) -> float:
        """The present policy's quality, which joins the agent's learning curve."""
        latest, quality = self._agent.state(), self._contest().quality
        steps = self._agent.learner.num_timesteps
        self._agent.curve = [*(x for x in self._agent.curve if x[0] < steps), (steps, quality)]
        if self._path:
            header = {"run": self._run, "steps": steps, "best_quality": self._best_quality}
            arrays = {**with_prefix("latest", latest), **with_prefix("best", self._best)}
            _FORMAT.save(self._path, {**header, "curve": self._agent.curve}, arrays)
        return quality

    def choose_sampling(self) -> None:
        """Let the agent draw its actions, if that is clearly closer than its likeliest ones."""
        if self._agent.algorithm not in ("ppo", "sac"):
            return
        self._agent.samples = False
        needed = _SAMPLING_GAIN * self._trial(_SAMPLING_TRIALS).quality + _SAMPLING_MARGIN
        if needed < 1:
            self._agent.samples = True
            self._agent.samples = self._trial(_SAMPLING_TRIALS).quality > needed

    def finish(self) -> None:
        """After a last `check`, leave the agent at its best, perhaps with a corrected aim.

        The last policy gets that chance too: a steady bias can hide that it is the most precise.
        """
        agent, earlier = self._agent, self._best
        if agent.aim:
            unbeaten = self._last.quality < self._best_quality
            self._correct_aim()
            if unbeaten and agent.learner.num_timesteps:
                agent.restore(earlier)
                self._contest()
                self._correct_aim()
        agent.restore(self._best)

    def _take_up(self, header: Header, arrays: dict[str, Array]) -> bool:
        if header["run"] != self._run:
            return False
        self._agent.restore(under_prefix("latest", arrays))
        self._agent.learner.num_timesteps = int(header["steps"])
        self._agent.curve = [tuple(point) for point in header["curve"]]
        self._best, self._best_quality = under_prefix("best", arrays), float(header["best_quality"])
        return True

    def _correct_aim(self) -> None:
        for _ in range(_CORRECTIONS):
            assert self._agent.aim
            _, scores, finished = self._last
            asked = np.where(self._asked.free, scores, self._asked.scores)
            self._agent.aim = self._agent.aim.corrected(asked[finished], scores[finished])
            self._contest()

    def _contest(self) -> _Trial:
        """A trial that the agent's state wins if it is the best so far."""
        self._seed += 1  # New starts each time, or a correction would be judged on its own data.
        self._last = trial = self._trial(len(self._targets))
        if trial.quality >= self._best_quality:
            self._best, self._best_quality = self._agent.state(), trial.quality
        return trial

    def _trial(self, count: int) -> _Trial:
        model, targets = self._agent.model, self._targets[:count]
        episodes = self._agent.rollouts(targets, self._seed, self._patience)
        scores, finished = model.scores(episodes), model.timing.finished_each(episodes)
        misses = (Targets.of(model, targets).gaps(scores) ** 2).sum(axis=1)
        return _Trial(float(np.mean(finished / (1 + misses / _WIDTH**2))), scores, finished)
