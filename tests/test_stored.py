"""A file of each released format, which every later release must open. Never rewrite one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from toys import TARGET, pace

import rba_gym
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe
from rba_gym.storage import read_record
from rba_gym.sweeps.job import Result
from rba_gym.sweeps.setups import recipe_setups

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


def test_version_1_labels_recipe_and_records():
    assert rba_gym.Labels.read_csv(STORED / "labels-1.csv").attributes == ("pace", "lateral")
    assert Recipe.load(STORED / "recipe-1.toml").widening.labels == 60
    assert read_record(STORED / "sweep-1.json", ["axes"])["settings"]["mode"] == "conditioned"
    assert "agent-0.rba" in read_record(STORED / "run-1.json", ["files"])["files"]


def test_version_1_sweep_job():
    table = Result.load(STORED / "sweep-job-1.rba").table
    assert table[["asked/pace", "finished", "steps"]].to_numpy().tolist() == [[0.5, 1, 20]]


def test_version_1_sweep_setup(tmp_path):
    shutil.copy(STORED / "sweep-setup-1.rba", tmp_path / "seed-0.rba")
    chain = Chain(Recipe.load(Path(__file__).parents[1] / "envs" / "pendulum.toml"))
    setup = recipe_setups(chain, [0], tmp_path, 1, None)[0]
    assert (len(setup.clips), setup.model.attributes) == (8, ("speed",))


def test_version_1_checkpoint(tmp_path, monkeypatch):
    path = shutil.copy(STORED / "checkpoint-1.rba", tmp_path)
    # The run's name also covers SB3's defaults, which may change while the format does not.
    monkeypatch.setattr("rba_gym.agents.training.digest", lambda _: "8bd0ea3e88e53524")
    options = {"settings": {"policy_kwargs": {"net_arch": [4]}}, "keep_best": False}
    model = STORED / "model-2.rba"
    agent = rba_gym.train("Drift-v0", model, TARGET, steps=32, checkpoint=path, **options)
    assert [steps for steps, _ in agent.curve] == [0, 8, 16, 24, 32]
    with np.load(STORED / "checkpoint-1.rba") as stored:
        weights = stored["latest/policy/action_net.weight"]
    np.testing.assert_array_equal(agent.state()["policy/action_net.weight"], weights)
