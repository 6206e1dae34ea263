"""A file of each released format, which every later release must open. Never rewrite one."""

from pathlib import Path

import numpy as np
import pytest
from toys import pace

import rba_gym
from rba_gym.recipes.schema import Recipe
from rba_gym.storage import read_record
from rba_gym.sweeps.job import Result

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", [1, 2])
def test_clips_and_models(version):
    clips = rba_gym.Clips.load(STORED / "clips-1.rba")
    model = rba_gym.load(STORED / f"model-{version}.rba")
    assert not model.timing.falls
    assert (len(clips), clips[1].start, clips[1].ending) == (40, 10, (20, False, None))
    assert np.corrcoef(model.scores(clips)[:, 0], list(map(pace, clips)))[0, 1] > 0.99


def test_version_1_agent_and_steering_session():
    agent = rba_gym.Agent.load(STORED / "agent-1.rba")
    steering = rba_gym.Steering.load(STORED / "steering-1.rba", agent)
    assert steering.history[0].remarks == {"pace": "much more"}
    assert steering.target["lateral"] == pytest.approx(0.2, abs=0.01)
    assert pace(agent.rollout(steering.target, 1)[0]) > 0.3


def test_version_2_agent():
    agent = rba_gym.Agent.load(STORED / "agent-2.rba")
    slow, fast = (pace(agent.rollout({"pace": x}, 1)[0]) for x in (0.1, 0.9))
    assert fast > slow + 0.5


def test_version_1_labels_recipe_and_sweep_record():
    assert rba_gym.Labels.read_csv(STORED / "labels-1.csv").attributes == ("pace", "lateral")
    assert Recipe.load(STORED / "recipe-1.toml").widening.labels == 60
    assert read_record(STORED / "sweep-1.json", ["axes"])["settings"]["mode"] == "conditioned"


def test_version_1_sweep_job():
    table = Result.load(STORED / "sweep-job-1.rba").table
    assert table[["asked/pace", "finished", "steps"]].to_numpy().tolist() == [[0.5, 1, 20]]
