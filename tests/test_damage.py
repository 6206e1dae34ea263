"""Every reader on cut and altered files, and every writer on being interrupted."""

import io
import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import rba_gym
from rba_gym import Agent, Clips, Labels, Steering
from rba_gym.attributes.asking import write_questions
from rba_gym.recipes.plots import save_figure
from rba_gym.recipes.schema import Recipe
from rba_gym.storage import read_record, write_record
from rba_gym.sweeps.job import Result

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.timeout(120)]
STORED = Path(__file__).with_name("stored")
MEMORY_CAP = 100e6
ODD = [None, -1, 10**12, 0.5, "x", [], {}, [[]], True]


def use_clips(path):
    return Clips.load(path).windows(3).to_bytes()


def use_model(path):
    model = rba_gym.load(path)
    return repr(model), model.running_scores(1), model.reference_strengths


READERS = {
    "clips-1.rba": use_clips,
    "model-2.rba": use_model,
    "agent-2.rba": Agent.load,
    "steering-1.rba": lambda path: Steering.load(path, STORED / "agent-1.rba").target,
    "sweep-job-1.rba": Result.load,
    "labels-1.csv": Labels.read_csv,
    "sweep-1.json": lambda path: read_record(path, ["settings", "axes"]),
    "recipe-1.toml": Recipe.load,
}


def damaged(whole, rng):
    for cut in (0, 3, *rng.integers(len(whole), size=8), len(whole) - 1):
        yield whole[:cut]
    for place in [*rng.integers(len(whole), size=15), *-rng.integers(1, 200, size=10)]:
        altered = bytearray(whole)
        altered[place] ^= int(rng.integers(1, 256))
        yield bytes(altered)


def edited(whole, rng):
    """Archives whose checksums hold, with one value of the header or one array changed."""
    with np.load(io.BytesIO(whole)) as archive:
        members = dict(archive)
    for _ in range(40):
        header, changed = json.loads(members["header"].tobytes()), dict(members)
        if header["arrays"] and rng.random() < 0.3:
            name = rng.choice(header["arrays"])
            changed[name] = changed[name].ravel()[: changed[name].size // 2]
        else:
            inner = header
            while (
                isinstance(inner, dict | list) and inner and (inner is header or rng.random() < 0.8)
            ):
                keys = list(inner) if isinstance(inner, dict) else range(len(inner))
                outer, key = inner, keys[rng.integers(len(keys))]
                inner = outer[key]
            outer[key] = ODD[rng.integers(len(ODD))]
        changed["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez(file := io.BytesIO(), **changed)
        yield file.getvalue()


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_opens_or_gets_an_error_that_names_it(name, rng, tmp_path):
    whole, path, refusals = (STORED / name).read_bytes(), tmp_path / name, []
    READERS[name](STORED / name)
    variants = [*damaged(whole, rng), *(edited(whole, rng) if name.endswith(".rba") else ())]
    tracemalloc.start()
    try:
        for content in variants:
            path.write_bytes(content)
            try:
                READERS[name](path)
            except ValueError as error:
                refusals.append(str(error))
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()
    assert len(refusals) > 5
    assert [message for message in refusals if name not in message] == []


@pytest.fixture(scope="module")
def agent():
    return Agent.load(STORED / "agent-2.rba")


WRITERS = {
    "clips": lambda agent, path: agent.rollout({"pace": 0.5}, 1).save(path),
    "model": lambda agent, path: agent.model.save(path),
    "agent": lambda agent, path: agent.save(path),
    "steering": lambda agent, path: Steering(agent).save(path),
    "labels": lambda _, path: Labels.from_ranking("x", ["a", "b"]).write_csv(path),
    "plot": lambda _, path: save_figure(Figure(), path),
    "record": lambda _, path: write_record(path, {}),
    "questions": lambda agent, path: write_questions(
        agent.model, agent.rollout({"pace": 0.5}, 2), path.parent
    ),
}


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("writer", WRITERS)
def test_an_interrupted_writer_leaves_the_earlier_file_and_no_other(
    writer, agent, tmp_path, monkeypatch
):
    (path := tmp_path / "clips.rba").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        WRITERS[writer](agent, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_file_that_cannot_be_written_is_named(agent, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError, match=r"directory: '[^']*taken'"):
        agent.save(tmp_path / "taken")
