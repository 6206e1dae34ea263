"""Seeded property tests on random spaces and episode lengths."""

from copy import deepcopy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.vec_env import DummyVecEnv

import rba_gym
from rba_gym import Clips, Labels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
sizes, starts = st.integers(2, 4), st.integers(-2, 2)
boxes = st.builds(
    lambda shape, dtype: spaces.Box(-2, 3, tuple(shape), dtype),
    st.lists(st.integers(1, 3), min_size=1, max_size=2),
    st.sampled_from([np.float32, np.float64, np.int16]),
)
leaves = (
    boxes
    | st.builds(spaces.Discrete, sizes, start=starts)
    | st.builds(spaces.MultiDiscrete, st.lists(sizes, min_size=1, max_size=3))
    | st.builds(spaces.MultiBinary, sizes)
)
any_space = st.recursive(
    leaves,
    lambda parts: (
        st.builds(spaces.Tuple, st.lists(parts, min_size=1, max_size=2))
        | st.builds(spaces.Dict, st.dictionaries(st.sampled_from("zéa"), parts, min_size=1))
    ),
    max_leaves=3,
)


class Random(gym.Env):
    """Episodes of random length, which end in any way and may report their success."""

    def __init__(self, observation_space, action_space, longest):
        self.observation_space, self.action_space = deepcopy((observation_space, action_space))
        self.longest = longest

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.left = self.np_random.integers(1, self.longest + 1)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.left -= 1
        over, (terminated, success) = bool(self.left == 0), self.np_random.random(2) < 0.6
        info = {"is_success": bool(success)} if over else {}
        ends = bool(over and terminated), bool(over and not terminated)
        return self.observation_space.sample(), self.np_random.random(), *ends, info


@st.composite
def worlds(draw, observations=any_space):
    """An environment's factory, clips of it, and a model of them."""
    env = partial(Random, draw(observations), draw(leaves), draw(st.integers(1, 9)))
    clips = rba_gym.collect(env, episodes=14, window=draw(st.sampled_from([None, 3])))
    clips = clips.without_actions() if draw(st.booleans()) else clips
    labels = Labels.from_ranking("x", clips.ids) + Labels.from_ranking("y", sorted(clips.ids))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rba_gym.attributes.guide._STEPS", 5)
        return env, clips, rba_gym.fit(clips, labels)


@quick
@given(worlds())
def test_clips_and_models_come_back_as_they_were_saved(world):
    _, clips, model = world
    loaded, again = Clips.load(clips.to_bytes()), rba_gym.load(model.to_bytes())
    for ours, theirs in zip(clips, loaded, strict=True):
        np.testing.assert_equal(vars(theirs), vars(ours))
    assert loaded.observation_layout == clips.observation_layout
    assert (again.timing, again.attributes) == (model.timing, model.attributes)
    np.testing.assert_array_equal(again.scores(loaded), model.scores(clips))


@quick
@given(worlds(leaves | st.builds(spaces.Dict, z=leaves, a=leaves)), st.booleans(), st.booleans())
def test_the_three_wrappers_agree(world, observe_target, same_step):
    make, _, model = world
    options = {"target": {"x": 0.7}, "native_weight": 0.3, "observe_target": observe_target}
    space = make().action_space
    space.seed(0)
    actions = np.array([space.sample() for _ in range(25)])

    single, expected, ends = rba_gym.RBARewardWrapper(make(), model, **options), [], []
    single.reset(seed=5)
    for action in actions:
        _, reward, terminated, truncated, _ = single.step(action)
        expected.append(reward)
        ends.append(terminated or truncated)
        if ends[-1]:
            single.reset()

    sb3 = rba_gym.RBAVecEnvWrapper(DummyVecEnv([make] * 2), model, **options)
    sb3.seed(4)
    sb3.reset()
    from_sb3 = [sb3.step(np.array([action] * 2))[1][1] for action in actions]
    np.testing.assert_allclose(from_sb3, expected, atol=1e-5)

    mode = "SameStep" if same_step else "NextStep"
    vector = gym.vector.SyncVectorEnv([make] * 2, autoreset_mode=mode)
    vector, from_vector = rba_gym.RBAVectorWrapper(vector, model, **options), []
    vector.reset(seed=4)
    for action, ended in zip(actions, ends, strict=True):
        from_vector.append(vector.step(np.array([action] * 2))[1][1])
        if ended and not same_step:
            assert vector.step(np.array([action] * 2))[1][1] == 0
    np.testing.assert_allclose(from_vector, expected, atol=1e-5)
