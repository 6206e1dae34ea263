"""Environments and stacks that are legal, and that SB3 or Gymnasium handle in surprising ways."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from toys import TARGET, Drift, Sampled, drifting, play

import rba_gym
from rba_gym import Agent, RBARewardWrapper, RBAVecEnvWrapper
from rba_gym.agents.stepping import make_vec_env
from rba_gym.envs.classic import jerkiness

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"envs": 2, "n_steps": 8, "batch_size": 16}
BOX = spaces.Box(-1, 1, (2,))


class Strict(Sampled):
    def step(self, action):
        assert self.action_space.contains(action), action
        return super().step(action)


def fitted_on(env):
    clips = rba_gym.collect(env, episodes=8)
    labels = rba_gym.Labels.from_ranking("x", clips.ids)
    return clips, rba_gym.fit(clips, labels, guide=False)


@pytest.mark.parametrize(
    ("observations", "actions", "algorithm"),
    [
        (BOX, spaces.Discrete(3, start=-1), "ppo"),
        (BOX, spaces.Discrete(3, start=5), "dqn"),
        (BOX, spaces.MultiDiscrete([2, 3], start=[4, -1]), "ppo"),
        (BOX, spaces.MultiBinary(3), "ppo"),
        (spaces.Dict({"a": BOX, "b": spaces.Discrete(3)}), spaces.Discrete(2), "dqn"),
        (spaces.Dict({"a": BOX, "b": spaces.Discrete(3, start=1)}), BOX, "ppo"),
        (spaces.Dict(a=spaces.Dict(b=BOX), c=spaces.Tuple((BOX, spaces.Discrete(2)))), BOX, "ppo"),
        (spaces.Tuple((spaces.Dict(a=BOX), BOX)), spaces.Discrete(2), "dqn"),
        (spaces.MultiDiscrete([[2, 3], [2, 2]]), BOX, "ppo"),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), spaces.Discrete(2), "ppo"),
    ],
    ids=str,
)
def test_what_can_be_fitted_can_be_trained_and_stored(observations, actions, algorithm, tmp_path):
    env = partial(Strict, observations, actions)
    clips, model = fitted_on(env)
    settings = SMALL if algorithm == "ppo" else {"envs": 2, "learning_starts": 8, "batch_size": 4}
    options = {"steps": 32, "algorithm": algorithm, "settings": settings, "keep_best": False}
    for corpus in (None, clips):
        agent = rba_gym.train(env, model, {"x": 0.5}, clips=corpus, **options)
        agent.save(tmp_path / "agent.rba")
        again = Agent.load(tmp_path / "agent.rba", env)
        assert again.rollout(episodes=2).ids == agent.rollout(episodes=2).ids


def test_nested_observations_reach_sb3_through_the_single_wrapper():
    env = partial(Strict, spaces.Dict(a=spaces.Dict(b=BOX), c=spaces.Tuple((BOX, BOX))), BOX)
    _, model = fitted_on(env)
    wrapped = RBARewardWrapper(env(), model, {"x": 0.5}, observe_target=True)
    assert PPO("MultiInputPolicy", wrapped, n_steps=64).learn(64).num_timesteps == 64


def test_a_factory_that_hands_out_one_environment_is_refused(model):
    only = Drift()
    with pytest.raises(ValueError, match="same environment twice"):
        rba_gym.train(lambda: only, model)


def test_an_agent_in_an_environment_with_other_actions_is_not_called_damaged(tmp_path):
    clips = rba_gym.collect(env := partial(Strict, BOX, BOX), episodes=8).without_actions()
    model = rba_gym.fit(clips, rba_gym.Labels.from_ranking("x", clips.ids), guide=False)
    rba_gym.train(env, model, steps=0, keep_best=False).save(tmp_path / "agent.rba")
    with pytest.raises(ValueError, match=r"is for other actions than Discrete\(5\)"):
        Agent.load(tmp_path / "agent.rba", partial(Strict, BOX, spaces.Discrete(5)))


def test_an_attribute_that_the_corpus_owes_to_noise_is_met_with_noise(tmp_path):
    env = partial(Drift, 40)
    clips = rba_gym.collect(env, lambda _: np.zeros(2), noise=np.linspace(0, 0.2, 9))
    model = rba_gym.fit(clips, rba_gym.SimulatedLabeller({"jerkiness": jerkiness}).label(clips))
    rba_gym.train(env, model, clips=clips, steps=0).save(tmp_path / "agent.rba")
    agent, truth = (
        Agent.load(tmp_path / "agent.rba", env),
        rba_gym.Truth.of({"jerkiness": jerkiness}, clips),
    )
    results = rba_gym.evaluate(agent, [{"jerkiness": x} for x in (0.03, 0.4, 0.7)], truth=truth)
    assert agent.samples
    assert results.coarse_hit.mean() > 0.7
    assert results.groupby("target")["achieved/jerkiness"].mean()[0] < 0.05


def test_an_agent_that_needs_no_noise_acts_without_it(model, clips):
    assert not rba_gym.train(Drift, model, clips=clips, steps=0, keep_best=False).samples


class Reusing(Drift):
    """Writes into its one observation, and into the action that it is given."""

    def __init__(self):
        super().__init__()
        self.array, self.env, self.envs = np.zeros(4, np.float32), "warehouse", {"dry": 1}

    def compute_reward(self): ...

    def step(self, action):
        result = super().step(action)
        action *= 0
        return result

    def _observe(self, velocity):
        self.array[:] = super()._observe(velocity)
        return self.array


def test_an_environment_may_reuse_its_arrays_and_name_its_attributes_freely(model):
    def single(kind):
        return play(RBARewardWrapper(kind(), model, TARGET), lambda _: np.float32([1, -1]))[0]

    def as_in_training(kind):
        venv = RBAVecEnvWrapper(make_vec_env(kind, 1), model, TARGET)
        venv.seed(0)
        venv.reset()
        return [venv.step(np.float32([[1, -1]]))[1][0] for _ in range(20)]

    for rewards in (single(Reusing), as_in_training(Reusing)):
        np.testing.assert_allclose(rewards, single(Drift))


def test_trials_end_in_an_environment_that_never_does(model):
    endless = partial(Drift, 10**9)
    agent = rba_gym.train(endless, model, TARGET, steps=16, settings=SMALL, keep_best=False)
    assert len(agent.rollouts([TARGET], np.int64(3), limit=7)[0]) == 7


def test_a_lambda_as_a_sampler_does_not_kill_the_workers(model):
    def make():
        return RBARewardWrapper(Drift(), model, lambda _: {"pace": 0.1}, observe_target=True)

    workers = SubprocVecEnv([make], "fork"), AsyncVectorEnv([make], context="fork")
    for venv in workers:
        rba_gym.set_target(venv, {"pace": 0.9})
        assert list(venv.get_attr("target")) == [{"pace": 0.9}]
        venv.close()


def test_what_is_refused_in_this_process_is_refused_in_workers(model):
    def resetting():
        return gym.wrappers.Autoreset(Drift())

    def with_goals():
        env = Sampled(spaces.Dict(achieved_goal=BOX), BOX)
        env.compute_reward = len
        return env

    for wrapper, venv, message in [
        (RBAVecEnvWrapper, SubprocVecEnv([resetting], "fork"), "Autoreset"),
        (RBAVecEnvWrapper, SubprocVecEnv([with_goals], "fork"), "goal environment"),
        (rba_gym.RBAVectorWrapper, AsyncVectorEnv([resetting], context="fork"), "Autoreset"),
    ]:
        with closing(venv), pytest.raises(ValueError, match=message):
            wrapper(venv, model, TARGET)


def test_relabelling_remembers_failures_through_vec_normalize():
    base = DummyVecEnv([partial(gym.make, "LaneChange-v0")] * 2)
    venv = VecNormalize(RBAVecEnvWrapper(base, "lane-change", {"gap": 0.5}))
    agent = SAC("MlpPolicy", venv, learning_starts=10**6, buffer_size=2_000, seed=0).learn(1_500)
    buffer = agent.replay_buffer
    paid = buffer.rewards.copy()
    assert (buffer.dones > buffer.timeouts).sum() > 5
    rba_gym.relabel_replay_buffer(agent)
    np.testing.assert_allclose(buffer.rewards, paid, atol=2e-3)


@pytest.mark.parametrize(
    "outer",
    [
        gym.wrappers.NormalizeObservation,
        partial(gym.wrappers.TransformObservation, func=np.negative, observation_space=None),
        partial(gym.wrappers.RescaleAction, min_action=-1.0, max_action=1.0),
    ],
)
def test_relabelling_refuses_what_an_outer_wrapper_has_changed(model, outer):
    env = outer(RBARewardWrapper(Drift(), model, TARGET))
    agent = SAC("MlpPolicy", env, buffer_size=100).learn(30)
    with pytest.raises(ValueError, match="outside the RBA wrapper"):
        rba_gym.relabel_replay_buffer(agent)


def test_a_resumed_run_keeps_its_temperature_and_its_scale_of_rewards(model, tmp_path):
    settings = {"envs": 2, "learning_starts": 8, "batch_size": 8, "normalise": True}
    options = {"algorithm": "sac", "steps": 64, "settings": settings, "keep_best": False}
    first, resumed = (
        rba_gym.train(Drift, model, TARGET, checkpoint=tmp_path / "run", **options).learner
        for _ in range(2)
    )
    assert resumed.log_ent_coef.item() == first.log_ent_coef.item() != 0
    assert resumed.env.ret_rms.var == first.env.ret_rms.var != 1


def test_collect_stops_at_a_bad_episode_and_keeps_the_earlier_ones():
    class Breaking(Drift):
        resets = 0

        def reset(self, **options):
            self.resets += 1
            observation, info = super().reset(**options)
            return observation + (np.inf if self.resets == 3 else 0), info

    with pytest.raises(ValueError, match="clip 2 hold NaN or infinity") as caught:
        rba_gym.collect(env := Breaking(), drifting(), episodes=50)
    assert (env.resets, len(caught.value.clips)) == (3, 2)


def test_reading_a_checkpoint_leaves_the_users_random_numbers_alone(tmp_path):
    PPO("MlpPolicy", Drift(), seed=3).save(tmp_path / "ppo")
    torch.manual_seed(1)
    before = torch.get_rng_state()
    rba_gym.collect(Drift, tmp_path / "ppo", episodes=1, trust_checkpoints=True)
    assert torch.equal(before, torch.get_rng_state())
