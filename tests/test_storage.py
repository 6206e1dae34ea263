import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

import rba_gym
from rba_gym import Clips
from rba_gym.storage import Format


def test_a_loaded_model_is_the_saved_one(model, model_path, clips):
    loaded = rba_gym.load(model_path)
    assert loaded.to_bytes() == model.to_bytes()
    np.testing.assert_array_equal(loaded.scores(clips), model.scores(clips))


def test_a_cut_or_altered_file_is_refused_or_reads_the_same(model, rng, tmp_path):
    whole, path = model.to_bytes(), tmp_path / "model.rba"
    for cut in (0, 3, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:cut])
        with pytest.raises(ValueError, match="truncated"):
            rba_gym.load(path)
    for place in [*rng.integers(len(whole), size=30), *range(len(whole) - 1500, len(whole), 7)]:
        altered = bytearray(whole)
        altered[place] ^= 0x55
        try:
            loaded = rba_gym.load(bytes(altered))
        except ValueError:
            continue
        assert loaded.to_bytes() == whole


def test_a_newer_version_and_another_kind_are_named(model_path):
    newer = Format("model", 99).to_bytes({}, {})
    with pytest.raises(ValueError, match=r"version 99, which is newer.*Upgrade"):
        rba_gym.load(newer)
    with pytest.raises(ValueError, match=r"model file\. Give the clips file"):
        Clips.load(model_path)
    with pytest.raises(FileNotFoundError, match="shipped names: lane-change"):
        rba_gym.load("lane-chang")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.savez(inside := io.BytesIO(), header=np.array([trap], object))
    for content in (pickle.dumps(trap), inside.getvalue()):
        with pytest.raises(ValueError, match="not an rba_gym model"):
            rba_gym.load(content)
    assert not trap.path.exists()


def test_importing_is_light_and_wrapping_needs_no_torch():
    program = """
import sys, gymnasium as gym, rba_gym, rba_gym.cli
assert not {"numba", "scipy", "pandas", "mujoco", "matplotlib"} & set(sys.modules)
env = rba_gym.RBARewardWrapper(gym.make("LaneChange-v0"), "lane-change", {"gap": 0.5}, "global")
env.reset(); env.step(env.action_space.sample())
assert not {"torch", "stable_baselines3"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_users_file_comes_before_a_shipped_name(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("walker")
    assert rba_gym.load("walker").attributes == ("pace", "lateral")
