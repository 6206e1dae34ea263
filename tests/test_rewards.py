import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from toys import TARGET, Drift, drifting, lateral, pace, play

import rba_gym
from rba_gym import RBARewardWrapper
from rba_gym.envs.lane_change import LaneChangeDemonstrator
from rba_gym.rewards import TrackingReward, distil_global, reward_names
from rba_gym.tabular import discounted_return


def steady(x, y):
    return lambda _: np.array([x, y], np.float32)


def best_action(clips):
    return [2 * np.quantile([f(c) for c in clips], TARGET[f.__name__]) for f in (pace, lateral)]


@pytest.fixture(scope="module")
def distilled(model, clips):
    return distil_global(model, clips)


@pytest.mark.parametrize("reward", ["tracking", "global"])
def test_the_best_paid_behaviour_is_the_one_asked_for(distilled, clips, reward):
    env = RBARewardWrapper(Drift(), distilled, TARGET, reward)
    grid = [(x, y) for x in np.linspace(-1.6, 1.6, 17) for y in np.linspace(-1.6, 1.6, 17)]
    best = max(grid, key=lambda action: play(env, steady(*action))[0].sum())
    np.testing.assert_allclose(best, best_action(clips), atol=0.3)


def test_global_works_on_a_plain_saved_model(model_path, clips):
    env = RBARewardWrapper(Drift(), model_path, TARGET, "global")
    x, y = best_action(clips)
    assert play(env, steady(x, y))[0].sum() > play(env, steady(-x, -y))[0].sum()


def test_without_a_guide_the_reward_is_exactly_the_closeness(model):
    env = RBARewardWrapper(Drift(), replace(model, guide={}), {"pace": 0.8})
    rewards, info = play(env, steady(0.3, -1.0))
    score, goal = model.scale.scores(np.array([[info["strength/pace"], 0.5], [0.8, 0.5]]))[:, 0]
    assert rewards[-1] == pytest.approx(math.exp(-abs(score - goal) / 0.25))


def test_the_right_average_by_unseen_means_pays_less(model, clips):
    env = RBARewardWrapper(Drift(), model, TARGET, TrackingReward(width=1e6))
    x, y = best_action(clips)
    signs = iter(np.resize([1, -1], 20))
    shaking, _ = play(env, lambda _: np.array([x, y + next(signs)], np.float32))
    assert 0 < shaking.sum() < 0.5 * play(env, steady(x, y))[0].sum()


@pytest.mark.parametrize(("told", "gamma"), [(None, 0.99), (0.9, 0.9), (1.0, 1.0)])
def test_an_ongoing_reward_pays_success_neither_to_hurry_nor_to_stall(model, told, gamma):
    class Arriving(Drift):
        def step(self, action):
            observation, reward, _, over, _ = super().step(action)
            return observation, reward, over, False, {"is_success": over}

    reward, endless = TrackingReward(discount=told), Drift(20 if gamma == 1 else 1000)
    envs = (RBARewardWrapper(env, model, TARGET, reward) for env in (Arriving(10), endless))
    arriving, stalling = (discounted_return(play(env, steady(1, -0.5))[0], gamma) for env in envs)
    assert arriving == pytest.approx(stalling, rel=0.1)


def test_a_free_attribute_does_not_change_closeness(model):
    env = RBARewardWrapper(Drift(), replace(model, guide={}), {"pace": 0.8})
    np.testing.assert_allclose(play(env, steady(1, -1))[0], play(env, steady(1, 1))[0], atol=0.02)


def test_whole_episodes_pay_for_finishing_and_most_for_the_target():
    def returned(act, target):
        env = RBARewardWrapper(gym.make("LaneChange-v0"), "lane-change", target)
        rewards, info = play(env, act(env))
        assert rewards.sum() == pytest.approx(info["learned_return"])
        return rewards.sum(), info

    def demonstrate(env):
        return LaneChangeDemonstrator().begin(env, np.random.default_rng(1))

    _, info = returned(demonstrate, {"gap": 0.5})
    own = {name: info[f"strength/{name}"] for name in ("sharpness", "gap")}
    on_target, off_target = (returned(demonstrate, t)[0] for t in (own, {"gap": 1.0}))
    assert info["is_success"]
    assert 0.75 < on_target <= 1
    for target in (own, {"gap": 0.0}, {"gap": 1.0}, {"sharpness": 0.0}, {"sharpness": 1.0}):
        for steer in (0.0, -1.0, 1.0):  # Stall, hit the other car, leave the road.
            failed, info = returned(lambda _, steer=steer: steady(steer, 0), target)
            assert not info["is_success"]
            assert 0 <= failed <= 0.25
    assert off_target < on_target / 2


def test_windows_of_a_task_that_ends_on_success_are_paid_by_the_episode():
    clips = rba_gym.collect("LaneChange-v0", LaneChangeDemonstrator(), episodes=20, window=10)
    labeller = rba_gym.SimulatedLabeller({"pace": lambda clip: clip.observations[:, 4].mean()})
    assert rba_gym.fit(clips, labeller.label(clips, 50), guide=False).timing.episodic


def test_without_a_success_flag_an_ending_unlike_the_corpus_is_a_failure():
    episodes = rba_gym.collect(Drift, episodes=40)
    labels = rba_gym.SimulatedLabeller({"pace": pace}).label(episodes, 60)
    model = rba_gym.fit(episodes, labels, guide=False)
    lasting, early = (RBARewardWrapper(Drift(n), model, {"pace": 1.0}) for n in (20, None))
    top = 2 * max(map(pace, episodes))
    assert play(lasting, steady(top, 0))[0].sum() > 0.9
    assert play(early, steady(top, 0))[0].sum() < 0.25


PLUGIN = """
import numpy as np

class Countdown:
    def __init__(self):
        self.steps = 0
    def rewards(self, model, batch, targets):
        self.steps += 1
        return batch.actions[:, 0] * targets.strengths[:, 0] - self.steps
    def clear(self, rows):
        self.steps = 0
"""


def test_a_plugin_of_another_package_is_found_by_its_entry_point(model, tmp_path, monkeypatch):
    (tmp_path / "outside.py").write_text(PLUGIN)
    (record := tmp_path / "outside-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[rba_gym.rewards]\ncountdown = outside:Countdown\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "countdown" in reward_names()
    env = RBARewardWrapper(Drift(3), model, {"pace": 0.5}, "countdown")
    for _ in range(2):
        assert play(env, steady(2, 0))[0].tolist() == [0, -1, -2]


def test_an_unknown_reward_lists_the_known_ones(model):
    with pytest.raises(ValueError, match="Installed: global, local, preference, tracking"):
        RBARewardWrapper(Drift(), model, TARGET, "trackin")
    with pytest.raises(ValueError, match="not a reward plugin"):
        RBARewardWrapper(Drift(), model, TARGET, TrackingReward)


def test_a_slow_start_is_made_up_for_and_not_hurried_where_falls_happen():
    class Sluggish(Drift):
        """It cannot move in its first 10 steps of 40."""

        def step(self, action):
            return super().step(action * (self.left <= 30))

    clips = rba_gym.collect(lambda: Sluggish(40), drifting(), episodes=60, window=10)
    labels = rba_gym.SimulatedLabeller({"pace": pace}).label(clips)
    model = rba_gym.fit(clips, labels, guide=False)
    still = model.scores(clips[0])
    # Three quarters of an episode have to do the moving of the whole.
    assert model.levels(still + 0.3) - still == pytest.approx(0.4, abs=1e-3)
    assert not model.timing.falls


class Tripping(Drift):
    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, bool(action[1] < -1.9), truncated, info


def test_where_bodies_fall_a_step_is_paid_at_once_and_a_fall_pays_it_back(clips, labels):
    fall = rba_gym.Clips.from_arrays(
        [np.zeros((3, 4))], [np.zeros((2, 2))], endings=[(2, True, False)]
    )
    model = rba_gym.fit(clips + fall, labels, reference=clips, guide=False)
    assert model.timing.falls

    def rewards(reward, *last):
        actions = iter([(0, 0)] * 39 + list(last))
        env = RBARewardWrapper(Tripping(40), model, {"pace": 0.9}, reward)
        return play(env, lambda _: np.float32(next(actions)))[0]

    plain = TrackingReward(0.6, 20, from_scratch=False)
    gain, plain_gain = (
        rewards(x, (1, 0))[-1] - rewards(x, (0, 0))[-1] for x in ("tracking", plain)
    )
    assert gain == pytest.approx(31 * plain_gain)
    assert plain_gain > 0
    assert rewards("tracking", (0, -2)).sum() == pytest.approx(rewards(plain, (0, -2)).sum())


def test_a_corpus_with_no_start_up_gets_no_allowance(model):
    assert not model.settling.any()


def test_hints_cancel_in_the_discounted_return():
    def rewards(reward):
        env = RBARewardWrapper(gym.make("LaneChange-v0"), "lane-change", {"gap": 0.3}, reward)
        return play(env, LaneChangeDemonstrator().begin(env, np.random.default_rng(0)))[0]

    hints = rewards(TrackingReward(discount=0.9)) - rewards(TrackingReward())
    assert np.abs(hints).max() > 0.01
    assert hints @ 0.9 ** np.arange(len(hints)) == pytest.approx(0, abs=1e-9)
