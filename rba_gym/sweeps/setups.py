"""The corpus, model and truth that a seed's jobs share: the user's, or made by a recipe."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rba_gym.agents.evaluation import Truth
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import ModelSource, load
from rba_gym.data.clips import Clips
from rba_gym.data.environments import check_repeatable, portable_env
from rba_gym.recipes.chain import Chain
from rba_gym.storage import Format, Header
from rba_gym.sweeps.job import Setup
from rba_gym.sweeps.runner import run_missing

_SETUP = Format("sweep setup", 1, "Delete it, and it will be made again.")


def users_setup(
    env: Any, model: ModelSource | None, clips: Clips | FilePath | None, truth: Truth | None
) -> Setup:
    if model is None:
        raise ValueError("Give a model to sweep on this environment, or a recipe (.toml).")
    check_repeatable(env)
    corpus = None if clips is None else Clips.load(clips)
    fitted = load(model)
    if truth and (unmeasured := set(fitted.attributes) - set(truth.measures)):
        raise ValueError(f"The truth has no measure of {sorted(unmeasured)}. Add it, or give none.")
    return Setup(portable_env(env), fitted, corpus, truth)


def _prepare(chain: Chain, seed: int) -> bytes:
    clips = chain.corpus(seed)
    model = chain.fit(clips, chain.label(clips, seed), seed)
    parts = {"clips": clips.to_bytes(), "model": model.to_bytes()}
    arrays = {name: np.frombuffer(part, np.uint8) for name, part in parts.items()}
    return _SETUP.to_bytes({}, arrays)


def recipe_setups(
    chain: Chain, seeds: list[int], folder: Path, workers: int, ray: str | None
) -> dict[int, Setup | str]:
    """Each seed's setup, or the reason that there is none."""

    def build(_: Header, arrays: dict[str, Array]) -> Setup:
        clips = Clips.load(arrays["clips"].tobytes())
        return Setup(chain.env, load(arrays["model"].tobytes()), clips, chain.truth(clips))

    paths = {seed: folder / f"seed-{seed}.rba" for seed in seeds}
    jobs = {path: partial(_prepare, chain, seed) for seed, path in paths.items()}
    failures = run_missing(jobs, workers, ray)
    return {seed: failures.get(path) or _SETUP.read(path, build) for seed, path in paths.items()}
