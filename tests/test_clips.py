import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from toys import Drift, Sampled, all_spaces

from rba_gym import Clips, Ending, collect


def ramps(*lengths):
    return [np.arange(n + 1.0)[:, None] + 100 * i for i, n in enumerate(lengths)]


def test_ids_follow_the_content_and_not_the_order():
    first, second = ramps(3, 5)
    assert Clips.from_arrays([first, second]).ids == Clips.from_arrays([second, first]).ids[::-1]
    assert len(set(Clips.from_arrays([first, first]).ids)) == 2


def test_clips_do_not_share_memory_with_the_callers_arrays():
    (array,) = ramps(3)
    clips = Clips.from_arrays([array])
    array[:] = -1
    assert clips[0].observations[1, 0] == 1


def test_indexing_by_position_id_slice_list_and_mask():
    clips = Clips.from_arrays(ramps(1, 2, 3), ids="abc")
    assert clips[-1] is clips["c"]
    assert clips[1:].ids == clips[[1, 2]].ids == clips[["b", "c"]].ids == ("b", "c")
    assert clips[np.array([True, False, True])].ids == ("a", "c")


def test_merging_keeps_one_copy_and_refuses_a_clash():
    clips = Clips.from_arrays(ramps(1, 2, 3), ids="abc")
    assert (clips[:2] + clips[1:]).ids == ("a", "b", "c")
    with pytest.raises(ValueError, match="different clips have the id 'a'"):
        clips + Clips.from_arrays(ramps(4), ids="a")
    with pytest.raises(ValueError, match="different spaces"):
        clips + Clips.from_arrays([np.zeros((3, 2))])


def test_merging_widens_inferred_categories():
    merged = Clips.from_arrays([[0, 1]]) + Clips.from_arrays([[0, 4]])
    assert merged.observation_layout.width == 5


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 12))
def test_windows_tile_an_episode_and_drop_under_half_a_window(length, window):
    cut = Clips.from_arrays(ramps(length), [np.arange(length, dtype=float)]).windows(window)
    for number, clip in enumerate(cut):
        assert clip.observations[0, 0] == clip.actions[0] == clip.start == number * window
        assert len(clip.observations) == len(clip.actions) + 1 == len(clip) + 1
    assert 0 <= length - sum(map(len, cut)) < window / 2


@pytest.mark.parametrize("space", [*all_spaces().values(), gym.spaces.Dict(all_spaces())])
def test_every_space_survives_saving(space, tmp_path):
    clips = collect(Sampled(space, space), episodes=3)
    (clips + clips.windows(4)).save(tmp_path / "clips")
    loaded = Clips.load(tmp_path / "clips")
    assert loaded.observation_layout == clips.observation_layout
    for before, after in zip(clips + clips.windows(4), loaded, strict=True):
        assert data_equivalence(vars(before), vars(after), exact=True)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        ([np.array([[0.0], [np.nan]])], None, "clip 0 hold NaN or infinity at step 1"),
        (ramps(3), [np.full((3, 1), np.inf)], "actions of clip 0 hold NaN"),
        (ramps(3), [np.zeros((4, 1))], "4 observations and 4 actions"),
        (ramps(3, 3), [np.zeros((3, 1))], "2 clips but actions for 1"),
        ([np.zeros((3, 1)), np.zeros((3, 2))], None, "must share a space"),
        ([np.zeros((1, 2))], None, "at least 1"),
        ([np.array([["x"], ["y"]])], None, "not an array of numbers"),
        ([[[0.0], [0.0, 1.0]]], None, "clip 0 change shape"),
        ([], None, "No observations"),
    ],
)
def test_bad_arrays_are_named(observations, actions, message):
    with pytest.raises(ValueError, match=message):
        Clips.from_arrays(observations, actions)


def test_numpy_values_in_an_ending_can_be_saved(tmp_path):
    Clips.from_arrays(ramps(3), endings=[Ending(np.int64(3), np.True_)]).save(tmp_path / "clips")
    assert Clips.load(tmp_path / "clips")[0].ending == (3, True, None)


def test_clips_know_whether_they_are_whole_episodes():
    episodes = collect(Drift, episodes=2)
    assert episodes.whole_episodes is True
    assert episodes.windows(5).whole_episodes is False
    assert Clips.from_arrays(ramps(3)).whole_episodes is None


def test_collecting_is_seeded_and_records_the_noisy_action():
    def record(seed):
        return collect(Drift, lambda _: np.zeros(2, np.float32), episodes=20, noise=0.1, seed=seed)

    clips = record(0)
    assert clips.ids == record(0).ids != record(1).ids
    actions = np.concatenate([clip.actions for clip in clips])
    assert actions.std() == pytest.approx(0.2, rel=0.1)  # A tenth of the half-range of 2.
    np.testing.assert_allclose(clips[0].observations[1:, :2], clips[0].actions / 2)


def test_discrete_noise_is_a_chance_of_a_random_action():
    clips = collect("CartPole-v1", lambda _: 0, episodes=60, noise=0.5)
    assert np.concatenate([clip.actions for clip in clips]).mean() == pytest.approx(0.25, abs=0.05)


def test_an_environment_that_reuses_its_array_is_recorded_correctly():
    shared = np.zeros(4, np.float32)

    def reuse(observation):
        shared[:] = observation
        return shared

    reusing = gym.wrappers.TransformObservation(Drift(), reuse, None)
    assert collect(reusing, episodes=2).ids == collect(Drift, episodes=2).ids


@pytest.mark.parametrize("algorithm", [PPO, A2C, SAC, TD3, DQN])
def test_a_checkpoint_acts_like_its_agent_but_only_if_trusted(algorithm, tmp_path):
    env = "CartPole-v1" if algorithm is DQN else "Drift-v0"
    agent = algorithm("MlpPolicy", env, policy_kwargs={"net_arch": [8]}, seed=0)
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match="trust_checkpoints"):
        collect(env, tmp_path / "agent.zip", episodes=1)
    loaded = collect(env, tmp_path / "agent.zip", episodes=1, trust_checkpoints=True)
    assert loaded.ids == collect(env, agent, episodes=1).ids


def test_an_agent_sees_the_normalisation_that_it_was_trained_with():
    venv = VecNormalize(make_vec_env(Drift))
    venv.obs_rms.mean += 5
    agent = PPO("MlpPolicy", venv, seed=0)
    clip = collect(Drift, agent, episodes=1)[0]
    expected, _ = agent.predict(clip.observations[0] - 5, deterministic=True)
    np.testing.assert_allclose(clip.actions[0], expected, atol=1e-6)
