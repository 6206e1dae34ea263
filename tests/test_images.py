import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from toys import drifting, play

import rba_gym
from rba_gym.attributes import images
from rba_gym.data.layout import Field


class Dot(gym.Env):
    """The action places a bright square in a channel-first frame."""

    observation_space = gym.spaces.Box(0, 255, (1, 20, 25), np.uint8)
    action_space = gym.spaces.Box(-2, 2, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 6
        return self.frame([0, 0]), {}

    def step(self, action):
        self.left -= 1
        return self.frame(action), 0.0, False, self.left == 0, {"x": action[0]}

    def frame(self, action):
        x, y = (round(8 + 4 * float(value)) for value in action)
        frame = np.full((1, 20, 25), 40, np.uint8)
        frame[0, y : y + 4, x : x + 4] = 250
        return frame


def rightness(clip):
    return clip.infos["x"].mean()


@pytest.fixture(scope="module")
def seeing():
    clips = rba_gym.collect(Dot, drifting(), episodes=100, window=3, noise=0.1).without_actions()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(images, "_STEPS", 200)
        return rba_gym.fit(clips, rba_gym.SimulatedLabeller({"right": rightness}).label(clips))


def test_an_attribute_is_learned_from_frames_and_survives_saving(seeing, tmp_path):
    new = rba_gym.collect(Dot, drifting(), episodes=40, seed=1)
    seeing.save(tmp_path / "model")
    scores = rba_gym.load(tmp_path / "model").scores(new)
    assert spearmanr(scores[:, 0], list(map(rightness, new)))[0] > 0.95
    np.testing.assert_array_equal(scores, seeing.scores(new))
    assert seeing.report["right"].inputs[0].lstrip("Δ").startswith("obs.point")


def test_the_wrapper_pays_for_frames_and_ppo_runs_on_it(seeing):
    env = rba_gym.RBARewardWrapper(Dot(), seeing, {"right": 0.85})
    left, right = (play(env, lambda _, x=x: np.float32([x, 0]))[0].sum() for x in (-1.1, 1.1))
    assert right > 3 * left
    small = {"envs": 2, "n_steps": 16, "batch_size": 32}
    agent = rba_gym.train(Dot, seeing, {"right": 0.85}, steps=32, settings=small, keep_best=False)
    assert agent.rollout(episodes=1)[0].observations.shape == (7, 1, 20, 25)


def test_the_encoder_gives_the_same_keypoints_with_and_without_torch(seeing, rng):
    layers = {k[2:]: v for k, v in seeing.inputs.observations.encoders.items()}
    frames = rng.random((3, 20, 24, 1), np.float32) / 5
    tensors = {name: torch.tensor(array) for name, array in layers.items()}
    expected = images._keypoints(tensors, torch.tensor(frames))
    np.testing.assert_allclose(images._keypoints(layers, frames), expected, atol=1e-4)


def test_a_stack_of_frames_reads_the_same_with_its_channels_first_or_last(rng):
    last = rng.integers(256, size=(2, 4, 20, 24, 3), dtype=np.uint8)
    for stack in (last, np.moveaxis(last, -1, 2)):
        seen = Field((), stack.shape[1:], "uint8").channels_last(stack)
        assert seen.shape == (2, 20, 24, 12)
        np.testing.assert_array_equal(seen[..., -3:], last[:, -1])
