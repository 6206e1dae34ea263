"""Running the jobs whose files are missing, on the local cores or on Ray.

A job returns bytes and only this process writes them, so workers need no shared file system.
"""

import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import as_completed
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from rba_gym.extras import require
from rba_gym.garbage import rarely_collected
from rba_gym.progress import progress_bar, show_progress
from rba_gym.storage import atomic_write

Jobs = Mapping[Path, partial[bytes]]
JobOutcome = tuple[Path, bytes | str]
"""A job's file, and its content or else the reason that it failed."""


def run_missing(jobs: Jobs, workers: int = -1, ray: str | None = None) -> dict[Path, str]:
    """Write each job's file as soon as it is done, and return the failed jobs' tracebacks.

    Args:
        workers: local processes; −1 for one on each core.
        ray: the address of a Ray cluster to use instead.
    """
    missing = {path: job for path, job in jobs.items() if not path.exists()}
    failures: dict[Path, str] = {}
    if not missing:
        return failures
    outcomes: Any = _on_ray(missing, ray) if ray else _locally(missing, workers)
    with closing(outcomes), progress_bar("Running jobs", len(missing)) as advance:
        for path, outcome in outcomes:
            if isinstance(outcome, str):
                failures[path] = outcome
            else:
                with atomic_write(path) as file:
                    file.write(outcome)
            advance(1)
    return failures


def _attempt(job: Callable[..., bytes], *arguments: Any) -> bytes | str:
    try:
        with show_progress(False), rarely_collected():
            return job(*arguments)
    except Exception as error:
        vars(error).pop("__notes__", None)  # They are about an object that stays in the worker.
        return traceback.format_exc()


def _named_attempt(path: Path, job: partial[bytes]) -> JobOutcome:
    return path, _attempt(job)


def _locally(jobs: Jobs, workers: int) -> Iterator[JobOutcome]:
    # With one worker joblib uses this process, which a lone job's crash would then take down.
    left, workers = dict(jobs), min(effective_n_jobs(workers), max(len(jobs), 2))
    suspects = 0
    while left:
        # A dead worker takes the whole pool with it. The jobs that may have been running then go
        # one at a time, so that one which always crashes is found and the rest carry on.
        batch = [next(iter(left.items()))] if suspects else list(left.items())
        try:
            with parallel_config("loky", inner_max_num_threads=1), threadpool_limits(1):
                pool = Parallel(workers, return_as="generator_unordered", max_nbytes=None)
                for path, outcome in pool(delayed(_named_attempt)(*job) for job in batch):
                    del left[path]
                    yield path, outcome
        except TerminatedWorkerError as error:
            if not suspects:
                suspects = workers
                continue
            del left[batch[0][0]]
            yield batch[0][0], f"The worker died, perhaps for lack of memory. {error}"
        suspects = max(suspects - 1, 0)


def _on_ray(jobs: Jobs, address: str) -> Iterator[JobOutcome]:
    ray = require("ray", "ray")
    ours = not ray.is_initialized()
    if ours:
        ray.init(address=address, log_to_driver=False)
    try:
        attempt = ray.remote(num_cpus=1)(_attempt)  # Ray limits a task's threads to its CPUs.
        # Jobs share their first argument, which can be large. It is sent once.
        shared = {id(job.args[0]): job.args[0] for job in jobs.values()}
        stored = {key: ray.put(value) for key, value in shared.items()}
        paths = {
            attempt.remote(job.func, stored[id(job.args[0])], *job.args[1:]).future(): path
            for path, job in jobs.items()
        }
        for future in as_completed(paths):
            error = future.exception()
            yield paths.pop(future), f"Ray lost the job. {error}" if error else future.result()
    finally:
        if ours:
            ray.shutdown()
