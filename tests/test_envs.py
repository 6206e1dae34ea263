"""One contract for all five environments."""

from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.stats import pearsonr, spearmanr
from stable_baselines3.common import env_checker
from toys import play

import rba_gym
from rba_gym.agents.agent import SHIPPED_AGENTS
from rba_gym.attributes.model import SHIPPED
from rba_gym.envs.lane_change import LaneChangeDemonstrator
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe

ATTRIBUTES = {
    "student": ("diligence", "distraction", "sociability"),
    "lane-change": ("sharpness", "gap"),
    "manipulator": ("speed", "instability"),
    "walker": ("step_size", "softness"),
    "snake": ("bend_width", "compression", "speed"),
}
every_environment = pytest.mark.parametrize("name", ATTRIBUTES)


@cache
def chain_of(name):
    return Chain(Recipe.load(Path(__file__).parents[1] / "envs" / f"{name}.toml"))


@cache
def episodes_of(name):
    chain = chain_of(name)
    return rba_gym.collect(
        chain.env, chain.policies(0), episodes=120, noise=chain.recipe.corpus.noise, seed=77
    )


@every_environment
def test_both_checkers_pass_and_frames_show_the_motion(name, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env = gym.make(chain_of(name).env.id, render_mode="rgb_array")
    check_env(env.unwrapped)
    env_checker.check_env(env)
    env.reset(seed=0)
    first = env.render()
    env.step(np.ones_like(env.action_space.sample()))
    assert first.dtype == np.uint8
    assert first.shape[2] == 3
    assert (env.render() != first).any()


@every_environment
def test_the_demonstrator_mostly_succeeds_and_sometimes_fails(name):
    episodes = episodes_of(name)
    assert 0.6 < len(episodes.without_failures()) / len(episodes) < 1
    assert all(clip.ending.terminated for clip in episodes.without_failures())
    returns = np.array([clip.infos["native_reward"].sum() for clip in episodes])
    failed = np.array([clip.failed for clip in episodes])
    assert returns[~failed].mean() > returns[failed].mean()


@every_environment
def test_true_attributes_follow_from_the_actions_alone(name):
    chain = chain_of(name)
    env, replayed = chain.env(), chain.env()
    act, actions = chain.policies(0)[0].begin(env, np.random.default_rng(3)), []
    _, info = play(env, lambda observation: actions.append(act(observation)) or actions[-1])
    play(replayed, lambda _: replayed.action_space.sample(), seed=9)
    script = iter(actions)
    assert play(replayed, lambda _: next(script))[1] == info
    assert set(ATTRIBUTES[name]) <= set(info)


@every_environment
def test_the_shipped_model_is_small_and_ranks_new_episodes(name):
    model, episodes = rba_gym.load(name), episodes_of(name).without_failures()
    assert model.attributes == ATTRIBUTES[name]
    assert model.timing.episodic
    assert (SHIPPED / f"{name}.rba").stat().st_size < 750_000
    # The student's counts are mostly ties, whose order Spearman would count as errors.
    correlation, bar = (pearsonr, 0.99) if name == "student" else (spearmanr, 0.95)
    for attribute, scores in zip(model.attributes, model.scores(episodes).T, strict=True):
        assert correlation(scores, [clip.infos[attribute][-1] for clip in episodes])[0] > bar


@pytest.mark.parametrize("name", list(ATTRIBUTES)[1:])
def test_the_attributes_vary_independently(name):
    values = chain_of(name).truth(episodes_of(name)).reference
    correlations = np.corrcoef(list(values.values())) - np.eye(len(values))
    assert np.abs(correlations).max() < 0.7


def holding(*action):
    return lambda _: np.array(action, np.float32)


def test_the_walker_stands_still_and_falls_if_it_leans_out():
    env = gym.make("Walker-v0")
    assert len(play(env, holding(0, 0, 0))[0]) == 60
    rewards, info = play(env, holding(1, 0, 0))
    assert len(rewards) < 30
    assert not info["is_success"]
    assert abs(env.unwrapped.physics.data.qpos[2]) > 0.5 or env.unwrapped.physics.data.qpos[1] < 0.5


@pytest.mark.parametrize("name", ["manipulator", "snake"])
def test_without_friction_nothing_is_lifted_and_nothing_travels(name):
    env = chain_of(name).env()
    env.unwrapped.physics.model.geom_friction[:] = 1e-4
    clips = rba_gym.collect(env, chain_of(name).policies(0), episodes=4)
    assert all(clip.failed for clip in clips)


def test_the_car_can_hit_the_other_and_leave_the_road():
    env = gym.make("LaneChange-v0")
    for steer, lowest, highest in ((-0.7, 0.2, 0.7), (1.0, 1.0, 1.5)):
        clip = rba_gym.collect(env, holding(steer, 0), episodes=1)[0]
        assert clip.ending.terminated
        assert clip.failed
        assert lowest < clip.observations[-1, 1] < highest  # In lanes from the right lane's centre.


def test_lane_change_can_give_stacked_frames():
    env = gym.make("LaneChange-v0", pixels=True)
    check_env(env.unwrapped)
    frames = rba_gym.collect(env, LaneChangeDemonstrator(), episodes=1, seed=1)[0].observations
    assert frames.shape[1:] == (64, 64, 3)
    np.testing.assert_array_equal(frames[5, ..., 1:], frames[6, ..., :2])
    assert (frames[5, ..., 1] != frames[5, ..., 2]).any()


@every_environment
def test_the_shipped_agent_is_small_and_does_more_when_asked_for_more(name):
    agent, episodes = rba_gym.Agent.load(name), episodes_of(name)
    assert (SHIPPED_AGENTS / f"{name}.rba").stat().st_size < 1_000_000
    truth = chain_of(name).truth(episodes)
    targets = [truth.target_like(clip) for clip in episodes.without_failures()[:60]]
    results = rba_gym.evaluate(agent, targets, truth=truth, episodes=1)
    assert results.coarse_hit.mean() > 0.5
    finished = results[results.finished]
    for attribute in ATTRIBUTES[name]:
        assert finished[f"wanted/{attribute}"].corr(finished[f"achieved/{attribute}"]) > 0.6
