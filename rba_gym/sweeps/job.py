"""One job of a sweep: train an agent, and judge it at its targets."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from rba_gym.agents.evaluation import JUDGING_SEED, Truth, judge
from rba_gym.agents.trust import verdict
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Target
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource
from rba_gym.data.video import Camera
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.storage import Format, Header, under_prefix, with_prefix

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent

NATIVE = "native"
_FORMAT = Format("sweep job", 1, "Delete it, and the job will run again.")
_PACKAGES = ("rba_gym", "gymnasium", "stable-baselines3", "torch", "mujoco", "numpy")


@dataclass(frozen=True)
class Setup:
    """What the jobs of one seed share."""

    env: EnvSource
    model: AttributeModel
    clips: Clips | None
    truth: Truth | None


class Result(NamedTuple):
    """A finished job.

    Attributes:
        table: a row per target, with the means of `judge`'s columns and the verdict in `trusted`.
        curve: (steps, quality) at each trial during training, by the model's own account.
        videos: an animated WebP for some of the targets' numbers.
    """

    table: pd.DataFrame
    curve: list[tuple[int, float]]
    videos: dict[int, bytes]
    versions: dict[str, str]

    def to_bytes(self) -> bytes:
        videos = {str(n): np.frombuffer(video, np.uint8) for n, video in self.videos.items()}
        columns = {str(i): column.to_numpy() for i, (_, column) in enumerate(self.table.items())}
        header = {"columns": list(self.table), "curve": self.curve, "versions": self.versions}
        arrays = {**with_prefix("column", columns), **with_prefix("video", videos)}
        return _FORMAT.to_bytes(header, arrays)

    @classmethod
    def load(cls, path: FilePath) -> "Result":
        def build(header: Header, arrays: dict[str, Array]) -> "Result":
            columns = {name: arrays[f"column/{i}"] for i, name in enumerate(header["columns"])}
            videos = {int(n): x.tobytes() for n, x in under_prefix("video", arrays).items()}
            return cls(pd.DataFrame(columns), header["curve"], videos, header["versions"])

        return _FORMAT.read(path, build)


@dataclass(frozen=True)
class Job:
    """An agent to train, and the numbered targets at which to judge it.

    Attributes:
        fresh: train from scratch for the one target, instead of for every target.
        training: further arguments of `train`.
        filmed: the numbers of the targets to make a video of.
    """

    seed: int
    algorithm: str
    reward: str | RewardPlugin
    targets: Mapping[int, Target]
    fresh: bool
    episodes: int
    training: Mapping[str, Any] = field(default_factory=dict)
    filmed: Sequence[int] = ()


def run_job(setup: Setup, job: Job) -> bytes:
    start = time.perf_counter()
    asked = [target for target in job.targets.values() for _ in range(job.episodes)]
    numbers = np.repeat(list(job.targets), job.episodes)
    episodes, agent = _train_and_play(setup, job, asked)
    seconds = time.perf_counter() - start
    groups = judge(episodes, asked, setup.model, setup.truth).groupby(numbers)
    table = groups.mean().assign(trusted=[verdict(rows).trusted for _, rows in groups])
    table = table.rename_axis("target").reset_index().assign(samples=agent.samples, seconds=seconds)
    videos = {}
    with Camera(setup.env) as camera:
        for number in job.filmed:
            if video := camera.film(episodes[int(np.argmax(numbers == number))]):
                videos[number] = video
    return Result(table, agent.curve, videos, versions()).to_bytes()


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def _train_and_play(setup: Setup, job: Job, asked: list[Target]) -> tuple[Clips, "Agent"]:
    from rba_gym.agents.native import native_agent
    from rba_gym.agents.training import train

    # Each fresh agent gets a seed of its own, or their luck would be shared.
    entropy = [job.seed, *(job.targets if job.fresh else ())]
    seed = int(np.random.default_rng(entropy).integers(2**30))
    options: dict[str, Any] = {"seed": seed, "algorithm": job.algorithm, **job.training}
    if job.reward == NATIVE:
        usable = {x: options[x] for x in ("seed", "algorithm", "steps", "settings") if x in options}
        agent = native_agent(setup.env, setup.model, **usable)
        return agent.rollout(episodes=len(asked), seed=JUDGING_SEED + seed), agent
    target, clips = (asked[0], None) if job.fresh else (None, setup.clips)
    agent = train(setup.env, setup.model, target, clips=clips, reward=job.reward, **options)
    return agent.rollouts(asked, JUDGING_SEED + seed), agent
