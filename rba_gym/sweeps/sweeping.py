"""`sweep`: from a question to a table and a report."""

import inspect
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rba_gym.agents.evaluation import Truth
from rba_gym.arrays import FilePath
from rba_gym.attributes.model import ModelSource
from rba_gym.attributes.targets import Target
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource
from rba_gym.data.tables import write_table
from rba_gym.fingerprints import digest
from rba_gym.recipes import is_recipe
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe, Training
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.rewards.registry import make_reward
from rba_gym.sweeps.job import NATIVE, Job, Result, Setup, run_job
from rba_gym.sweeps.record import claim_folder
from rba_gym.sweeps.runner import run_missing
from rba_gym.sweeps.setups import recipe_setups, users_setup
from rba_gym.sweeps.targets import choose_targets

Rewards = Sequence[str] | Mapping[str, str | RewardPlugin]
_MODES = ("conditioned", "fresh")
_FILMED = 9
_PASSED_ON = ("steps", "native_weight", "observe_target", "settings", "spread", "keep_best")


def sweep(
    env: EnvSource | FilePath,
    model: ModelSource | None = None,
    *,
    out: FilePath,
    grid: int | None = None,
    samples: int | None = None,
    targets: Sequence[Target] | FilePath | None = None,
    clips: Clips | FilePath | None = None,
    truth: Truth | None = None,
    seeds: int | Sequence[int] = 1,
    algorithms: Sequence[str] | None = None,
    rewards: Rewards | None = None,
    mode: str = "conditioned",
    episodes: int = 5,
    workers: int = -1,
    ray: str | None = None,
    **training: Any,
) -> pd.DataFrame:
    """Train and judge agents across targets; write `results.csv` and `report.html` in `out`.

    The same call again does only the jobs that are missing. A job that fails gives a warning,
    and rows with the reason in `failure`.

    Args:
        env: a recipe's path, which gives each seed its own corpus, labels and model, and true
            attributes. Or an id or a factory, with a `model` and perhaps `clips` and a `truth`.
        grid, samples, targets: one of: N values per attribute; N space-filling targets; a list
            of targets or the path of a table of them.
        seeds: how many, or which.
        algorithms, rewards: by default the recipe's, or else "ppo" and "tracking". Rewards are
            plugin names, and "native" for the environment's own. A dict names instances.
        mode: "conditioned" for one agent judged at every target, or "fresh" for one per target.
        episodes: how many to judge at each target.
        workers, ray: the number of local processes (−1 for all cores), or a cluster's address.
        training: further arguments of `train`, such as `steps`.

    Returns:
        A row per job and target, with the means of `evaluate`'s columns.
    """
    folder, seeds = Path(out), list(range(seeds) if isinstance(seeds, int) else map(int, seeds))
    recipe = Recipe.load(env) if isinstance(env, str | PathLike) and is_recipe(env) else None
    usual = recipe.training if recipe else Training()
    algorithms = usual.algorithm if algorithms is None else algorithms
    rewards = usual.reward if rewards is None else rewards
    algorithms = [x.lower() for x in ([algorithms] if isinstance(algorithms, str) else algorithms)]
    rewards = [rewards] if isinstance(rewards, str) else rewards
    named = dict(rewards) if isinstance(rewards, Mapping) else {name: name for name in rewards}
    _check(seeds, algorithms, named, mode, episodes, workers, training)
    settings: dict[str, Any] = {"mode": mode, "episodes": episodes, "training": training}
    if recipe:
        if any(given is not None for given in (model, clips, truth)):
            raise ValueError("A recipe makes its own model, clips and truth. Give an id instead.")
        chain, shared = Chain(recipe), None
        attributes = list(chain.measures)
        settings |= {"recipe": recipe.model_dump(), "measures": chain.measures}
        functions = list(filter(inspect.isfunction, chain.named_policies))
        settings |= {"success": chain.success, "policies": functions}
    else:
        chain, shared = None, users_setup(env, model, clips, truth)
        attributes = list(shared.model.attributes)
        settings |= {"env": env, "model": digest(shared.model.to_bytes()), "truth": truth}
        settings["clips"] = shared.clips and digest(repr(shared.clips.ids).encode())
    settings["targets"] = asked = choose_targets(attributes, grid, samples, targets)
    options = {x: _training_options(chain, shared, x, mode, training) for x in algorithms}
    axes = {"seeds": dict.fromkeys(seeds), "algorithms": options, "rewards": named}
    claim_folder(folder, settings, axes)
    setups: dict[int, Setup | str] = dict.fromkeys(seeds, shared) if shared else {}
    if chain:
        setups = recipe_setups(chain, seeds, folder / "setups", workers, ray)
    jobs = _jobs(folder / "jobs", seeds, options, named, asked, mode == "fresh", episodes)
    runnable = {
        path: partial(run_job, setup, job)
        for path, (_, job) in jobs.items()
        if isinstance(setup := setups[job.seed], Setup)
    }
    failures = run_missing(runnable, workers, ray)
    failures |= {path: str(setups[jobs[path][1].seed]) for path in jobs.keys() - runnable.keys()}
    return _write_outputs(folder, jobs, failures, setups, mode)


def _check(
    seeds: list[int],
    algorithms: list[str],
    rewards: Mapping[str, str | RewardPlugin],
    mode: str,
    episodes: int,
    workers: int,
    training: Mapping[str, Any],
) -> None:
    if mode not in _MODES:
        raise ValueError(f"Unknown mode {mode!r}. Use one of {', '.join(_MODES)}.")
    counted = {"seed": seeds, "algorithm": algorithms, "reward": rewards, "worker": workers}
    for name, given in {**counted, "episode": max(episodes, 0)}.items():
        if not given:
            raise ValueError(f"A sweep needs at least one {name}, and got {given}.")
    if min(seeds) < 0:
        raise ValueError(f"The seed {min(seeds)} is negative. Use seeds from 0 up.")
    if unknown := set(training) - set(_PASSED_ON):
        raise ValueError(f"sweep has no option {sorted(unknown)}. It passes on {_PASSED_ON}.")
    for reward in rewards.values():
        if reward != NATIVE:
            make_reward(reward)


def _training_options(
    chain: Chain | None, shared: Setup | None, algorithm: str, mode: str, changes: Mapping[str, Any]
) -> dict[str, Any]:
    from rba_gym.agents.algorithms import check_choice

    if chain is None:
        assert shared
        check_choice(shared.env, algorithm, changes.get("settings"))
        return dict(changes)
    options = chain.training_options(mode == "conditioned", algorithm=algorithm, **changes)
    return {name: value for name, value in options.items() if name in _PASSED_ON}


def _jobs(
    folder: Path,
    seeds: list[int],
    options: Mapping[str, Mapping[str, Any]],
    rewards: Mapping[str, str | RewardPlugin],
    targets: Sequence[Target],
    fresh: bool,
    episodes: int,
) -> dict[Path, tuple[str, Job]]:
    """Each job and its reward's name, by the file that will hold its result."""
    numbered, jobs = dict(enumerate(targets)), {}
    shown = set(np.linspace(0, len(targets) - 1, _FILMED).round().astype(int).tolist())
    for seed, algorithm, (name, reward) in product(seeds, options, rewards.items()):
        # The digest keeps apart names that differ only in case or in what a file name cannot hold.
        stem = f"{re.sub(r'[^A-Za-z0-9]', '', name)[:30]}-{digest(name.encode())[:6]}-{algorithm}"
        alone = fresh and reward != NATIVE
        for group in ({n: t} for n, t in numbered.items()) if alone else [numbered]:
            filmed = sorted(shown & group.keys()) if seed == seeds[0] else []
            job = Job(seed, algorithm, reward, group, alone, episodes, options[algorithm], filmed)
            part = min(group) if alone else "all"
            jobs[folder / f"{stem}-seed-{seed}-target-{part}.rba"] = name, job
    return jobs


def _write_outputs(
    folder: Path,
    jobs: Mapping[Path, tuple[str, Job]],
    failures: Mapping[Path, str],
    setups: Mapping[int, Setup | str],
    mode: str,
) -> pd.DataFrame:
    from rba_gym.sweeps.report import write_report

    rows: list[dict[Any, Any]] = []
    results = []
    for path, (reward, job) in jobs.items():
        keys = {"reward": reward, "algorithm": job.algorithm, "seed": job.seed, "mode": mode}
        if path in failures:
            reason = failures[path].strip().splitlines()[-1]
            rows += [{**keys, "target": number, "failure": reason} for number in job.targets]
        else:
            results.append((f"{reward} ({job.algorithm})", result := Result.load(path)))
            rows += [{**keys, **row, "failure": ""} for row in result.table.to_dict("records")]
    table = pd.DataFrame(rows)
    write_table(folder / "results.csv", table.columns, table.itertuples(index=False))
    ready = [setup for setup in setups.values() if isinstance(setup, Setup)]
    write_report(folder / "report.html", table, results, ready[0] if ready else None, failures)
    if len({tuple(result.versions.items()) for _, result in results}) > 1:
        warnings.warn("The jobs ran on different package versions: see the report.", stacklevel=3)
    if failures:
        warnings.warn(
            f"{len(failures)} of {len(jobs)} jobs failed, and the same call tries them again. "
            f"The first:\n{next(iter(failures.values()))}",
            stacklevel=3,
        )
    return table
