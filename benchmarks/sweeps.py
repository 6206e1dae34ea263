"""The speed of sweeps. It needs both cores to itself.

python benchmarks/sweeps.py [bookkeeping] [modes] [workers]
"""

import os
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from common import ROOT, SEEDS, chain_of, corpus, print_table

import rba_gym
from rba_gym.sweeps import sweeping
from rba_gym.sweeps.job import Result

sys.path.append(str(ROOT / "tests"))
chain, (clips, _) = chain_of("lane-change"), corpus("lane-change", SEEDS[0])
model = chain.fit(clips, chain.label(clips, SEEDS[0]), SEEDS[0])
sweep = partial(rba_gym.sweep, chain.env, model, clips=clips, truth=chain.truth(clips))


def timed(**options):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        table = sweep(out=out, **{"seeds": SEEDS[:1], "steps": 400_000, **options})
        assert not table.failure.any()
        return time.perf_counter() - start, table


def modes():
    """One seed makes one conditioned job, which leaves a core idle. So core seconds count too."""
    rows = []
    for mode, steps in (("fresh", 400_000), ("conditioned", 400_000), ("conditioned", 200_000)):
        seconds, table = timed(grid=5, mode=mode, steps=steps)
        busy = table.seconds.sum() if mode == "fresh" else table.seconds[0]
        hits = (f"{table[kind].mean():.0%}" for kind in ("coarse_hit", "fine_hit"))
        rows.append([mode, steps, f"{seconds:.1f}", f"{busy:.1f}", *hits])
    print_table(["Mode", "Steps", "Seconds", "In jobs", "Coarse", "Fine"], rows)


def workers():
    """Six jobs of over 30 s. Start-up and the report count, but Ray's nodes are already up."""
    from cluster import ray_cluster

    run = partial(timed, grid=1, seeds=SEEDS[:6], mode="fresh", steps=800_000)
    (one, table), two = run(workers=1), run(workers=2)[0]
    print(f"The shortest job took {table.seconds.min():.1f} s.")
    with ray_cluster(cores=2) as (address, variables):
        os.environ.update(variables)
        on_ray = run(ray=address)[0]
    rows = [
        ["1 worker", one, 1],
        ["2 workers", two, one / two],
        ["Ray, 2 cores", on_ray, one / on_ray],
    ]
    print_table(
        ["Run on", "Seconds", "Speed-up"], [[x, f"{s:.1f}", f"{r:.2f}"] for x, s, r in rows]
    )


def bookkeeping():
    """Everything but the training: each job returns a result that was made beforehand."""
    with tempfile.TemporaryDirectory() as out:
        sweep(out=out, grid=1, steps=0, mode="fresh", workers=1)
        result = Result.load(next(Path(out).glob("jobs/*.rba")))._replace(videos={}).to_bytes()
    rows = []
    for jobs in (1_000, 10_000):
        with patch.object(sweeping, "run_job", lambda setup, job: result):
            seconds = timed(samples=jobs, mode="fresh", workers=1)[0]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        rows.append([jobs, f"{seconds:.1f}", f"{peak:.0f}"])
    print_table(["Jobs", "Seconds", "Peak MB, libraries included"], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["bookkeeping", "modes", "workers"]:
        globals()[name]()
