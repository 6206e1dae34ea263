import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cluster
import numpy as np
import pandas as pd
import pytest
from toys import Drift, lateral, pace

import rba_gym
from rba_gym.fingerprints import fingerprint
from rba_gym.rewards import TrackingReward
from rba_gym.sweeps.runner import run_missing
from rba_gym.sweeps.statistics import drag, mean_with_interval
from rba_gym.sweeps.targets import choose_targets, read_targets

pytestmark = pytest.mark.filterwarnings("ignore:No reference clip comes near")
ROOT = Path(__file__).parents[1]
TINY = {"steps": 64, "settings": {"envs": 2, "n_steps": 16, "batch_size": 32}, "episodes": 2}


class Broken(TrackingReward):
    def rewards(self, model, batch, targets):
        (error := RuntimeError("<b>no reward today</b>")).add_note("A note is not the reason.")
        raise error


@pytest.fixture
def sweep(model, tmp_path):
    return partial(rba_gym.sweep, "Drift-v0", model, out=tmp_path, workers=1, **TINY)


def test_an_edited_measure_is_another_setting():
    reads_column = "lambda rows: sum(row[COLUMN] for row in rows)"
    assert len({str(fingerprint(eval(reads_column, {"COLUMN": x}))) for x in (0, 1)}) == 2
    assert fingerprint(lambda x: x in {0, 1}) != fingerprint(lambda x: x in {2, 3})
    assert (
        fingerprint(lambda x: x + 1) == fingerprint(lambda x: x + 1) != fingerprint(lambda x: x - 1)
    )
    assert fingerprint(lambda x: (y + 1 for y in x)) != fingerprint(lambda x: (y + 2 for y in x))


def test_one_agent_hits_a_grid_and_the_table_is_the_file(sweep, clips, tmp_path):
    truth = rba_gym.Truth.of({"pace": pace, "lateral": lateral}, clips)
    table = sweep(grid=3, clips=clips, truth=truth, rewards=["tracking", "native"])
    hits = table.groupby("reward").coarse_hit.mean()
    assert len(table) == 18
    assert hits["tracking"] == 1
    assert hits["native"] < 0.2
    saved = pd.read_csv(tmp_path / "results.csv")
    pd.testing.assert_frame_equal(saved.drop(columns="failure"), table.drop(columns="failure"))
    page = (tmp_path / "report.html").read_text()
    assert "These are true attributes" in page
    assert not re.findall(r'(?:src|href)="(?!data:)', page)


def test_a_failed_job_is_reported_as_text_and_the_rest_go_on(sweep, tmp_path):
    with pytest.warns(UserWarning, match="2 of 4 jobs failed"):
        table = sweep(samples=2, mode="fresh", rewards={"=bad $x^": Broken(), "<i>$^$": "tracking"})
    assert table.failure.tolist() == ["RuntimeError: <b>no reward today</b>"] * 2 + [""] * 2
    page = (tmp_path / "report.html").read_text()
    assert "model's own estimates" in page
    assert "&lt;b&gt;no reward" in page
    assert "<i>" not in page
    assert "'=bad" in (tmp_path / "results.csv").read_text()


def test_seeds_can_be_added_but_settings_cannot_change(sweep, tmp_path):
    first = sweep(grid=1, rewards={"ours": TrackingReward(width=0.2)})
    both = sweep(grid=1, rewards={"ours": TrackingReward(width=0.2)}, seeds=2)
    assert both.seconds[0] == first.seconds[0]
    assert list(json.loads((tmp_path / "sweep.json").read_text())["axes"]["seeds"]) == ["0", "1"]
    for change, name in [
        ({"grid": 2}, "targets"),
        ({"grid": 1, "steps": 128}, "training"),
        ({"grid": 1, "rewards": {"ours": TrackingReward(width=0.3)}}, "ours"),
    ]:
        with pytest.raises(ValueError, match=f"a sweep with other {name}"):
            sweep(**change)


def test_a_folder_with_nothing_done_takes_new_settings(sweep):
    with pytest.warns(UserWarning, match="jobs failed"):
        sweep(grid=1, steps=128, rewards={"x": Broken()})
    assert sweep(grid=1, rewards={"x": "tracking"}).equals(sweep(grid=1, rewards={"x": "tracking"}))


def test_a_factory_with_other_arguments_is_another_sweep(model, tmp_path):
    def run(**options):
        rba_gym.sweep(lambda: Drift(**options), model, out=tmp_path, grid=1, workers=1, **TINY)

    run(steps=5)
    with pytest.raises(ValueError, match="other env"):
        run(steps=6)


def test_bad_requests_fail_before_any_work_and_spare_the_users_files(sweep, tmp_path):
    for options, message in [
        ({}, "exactly one of"),
        ({"grid": 1000}, "1000000 targets"),
        ({"grid": 1, "rewards": ["trackin"]}, "Unknown reward"),
        ({"grid": 1, "algorithms": ["dqn"]}, "needs Discrete"),
        ({"grid": 1, "step": 5}, "no option"),
        ({"targets": [{"pase": 0.5}]}, "Did you mean 'pace'"),
    ]:
        with pytest.raises(ValueError, match=message):
            sweep(**options)
    assert not list(tmp_path.iterdir())
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="not from a sweep"):
        sweep(grid=1)


@pytest.mark.parametrize(
    "text",
    [
        "pace,légèreté\n0.5,0.25\n0.1,\n",
        "\ufeffMy targets\r\n\r\n PACE ;Légèreté;notes\r\n0,5;0,25;x\r\n;;\r\n,1;;\r\n",
        'n,pace,le\u0301ge\u0300rete\u0301\n1,"0,5","0,25"\n2,1e-1\n',
    ],
)
def test_a_table_of_targets_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    found = read_targets(tmp_path / "t.csv", ["pace", "légèreté"])
    assert found == [{"pace": 0.5, "légèreté": 0.25}, {"pace": 0.1}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pace,lateral\n0,5,0,25\n", "Line 2 .* decimal commas"),
        ("pace,laterl\n0.5,0.25\n", "Line 2 .* 'laterl'"),
        ("pace\n0.5\nfast\n", "Line 3 .* Write a number"),
        ("pace\n50\n", "Line 2 .* not a number in"),
    ],
)
def test_an_ambiguous_table_of_targets_names_the_row(text, message, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_targets(tmp_path / "t.csv", ["pace", "lateral"])


def test_grids_and_samples_fill_the_space():
    assert [t["x"] for t in choose_targets(["x"], 5, None, None)] == [0.1, 0.3, 0.5, 0.7, 0.9]
    points = pd.DataFrame(choose_targets(["x", "y"], None, 36, None))
    assert np.histogram2d(points.x, points.y, (2, 3), [(0, 1)] * 2)[0].tolist() == [[6] * 3] * 2


def test_drag_is_the_slope_and_intervals_resample_seeds_not_rows():
    table = pd.DataFrame(choose_targets(["asked/x", "asked/y"], 3, None, None))
    table["got/x"], table["got/y"] = table["asked/x"], table["asked/y"] - table["asked/x"] / 2
    np.testing.assert_allclose(drag(table, ["x", "y"], "got"), [[1, 0], [-0.5, 1]], atol=1e-9)
    assert np.isnan(drag(table.assign(**{"asked/y": 0.5}), ["x", "y"], "got")[:, 1]).all()
    hits = pd.DataFrame({"seed": [0] * 500 + [1] * 500, "hit": [0] * 500 + [1] * 500})
    assert mean_with_interval(hits, "hit") == (0.5, 0.0, 1.0)


def test_a_job_that_kills_its_worker_stops_no_other(tmp_path):
    def job(number):
        if number == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return bytes([number])

    jobs = {tmp_path / str(number): partial(job, number) for number in range(5)}
    failures = run_missing(jobs, workers=2)
    assert list(failures) == [tmp_path / "1"]
    assert list(run_missing(jobs, workers=2)) == list(failures)
    assert [path.read_bytes()[0] for path in jobs if path not in failures] == [0, 2, 3, 4]


def command(out, *options):
    arguments = ["sweep", ROOT / "envs/lane-change.toml", "--grid", 2, "--mode", "fresh"]
    arguments += ["--steps", 4096, "--episodes", 2, "--out", out, *options]
    return [sys.executable, "-m", "rba_gym", *map(str, arguments)]


def results(out):
    return pd.read_csv(out / "results.csv").drop(columns="seconds")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    options = {"grid": 2, "mode": "fresh", "steps": 4096, "episodes": 2, "workers": 1}
    rba_gym.sweep(ROOT / "envs/lane-change.toml", out=out, **options)
    assert (out / "report.html").read_text().count("data:image/webp") == 4
    return results(out)


def test_a_killed_sweep_resumes_to_the_same_results(unbroken, tmp_path):
    process = subprocess.Popen(command(tmp_path, "--workers", 2), start_new_session=True)
    while not (done := list(tmp_path.glob("jobs/*.rba"))):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert len(list(tmp_path.glob("jobs/*.rba"))) < 4
    written = done[0].stat().st_mtime_ns
    subprocess.run(command(tmp_path, "--workers", 1), check=True)
    assert done[0].stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(results(tmp_path), unbroken)


def test_ray_gives_the_same_results_from_a_second_node(unbroken, tmp_path):
    with cluster.ray_cluster(cores=1) as (address, variables):
        environment = {**os.environ, **variables}
        subprocess.run(command("out", "--ray", address), check=True, cwd=tmp_path, env=environment)
    pd.testing.assert_frame_equal(results(tmp_path / "out"), unbroken)
