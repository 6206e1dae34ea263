import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize
from toys import TARGET, Drift, Sampled, all_spaces, play

import rba_gym
from rba_gym import RBARewardWrapper, RBAVecEnvWrapper, RBAVectorWrapper, set_target

pytestmark = pytest.mark.filterwarnings("ignore:No reference clip comes near")
ROWS, STEPS = 3, 70


def single_trace(env, row, actions):
    """(observation, reward, learned return) of each real step, episode after episode."""
    env.reset(seed=row)
    trace = []
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(action)
        trace.append((observation, reward, info["learned_return"]))
        if terminated or truncated:
            env.reset()
    return trace


def vec_env_traces(venv, actions):
    venv.seed(0)
    venv.reset()
    traces = [[] for _ in range(ROWS)]
    for step in range(STEPS):
        observations, rewards, _, infos = venv.step(np.array([row[step] for row in actions]))
        rows = iterate(gym.vector.utils.batch_space(venv.observation_space, ROWS), observations)
        for trace, observation, reward, info in zip(traces, rows, rewards, infos, strict=True):
            trace.append(
                (info.get("terminal_observation", observation), reward, info["learned_return"])
            )
    return traces


def vector_traces(venv, actions, mode):
    venv.reset(seed=0)
    traces, idle = [[] for _ in range(ROWS)], np.zeros(ROWS, bool)
    while min(map(len, traces)) < STEPS:
        chosen = [row[len(trace) % STEPS] for row, trace in zip(actions, traces, strict=True)]
        observations, rewards, terminated, truncated, info = venv.step(np.array(chosen))
        ended = terminated | truncated
        assert not rewards[idle].any()
        assert info["_native_reward"].tolist() == (~idle).tolist()
        for row, observation in enumerate(iterate(venv.observation_space, observations)):
            source = info
            if ended[row] and mode is AutoresetMode.SAME_STEP:
                observation, source = info["final_obs"][row], info["final_info"]
            if not idle[row]:
                traces[row].append((observation, rewards[row], source["learned_return"][row]))
        idle = ended & (mode is AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.DISABLED and ended.any():
            venv.reset(options={"reset_mask": ended})
    return [trace[:STEPS] for trace in traces]


def assert_all_agree(make, model, targets, **options):
    space = make().action_space
    space.seed(0)
    actions = [[space.sample() for _ in range(STEPS)] for _ in range(ROWS)]
    singles = [RBARewardWrapper(make(), model, target, **options) for target in targets]
    expected = [single_trace(env, row, actions[row]) for row, env in enumerate(singles)]
    found = [
        vec_env_traces(
            RBAVecEnvWrapper(DummyVecEnv([make] * ROWS), model, targets, **options), actions
        )
    ]
    for mode in AutoresetMode:
        base = SyncVectorEnv([make] * ROWS, autoreset_mode=mode)
        found.append(
            vector_traces(RBAVectorWrapper(base, model, targets, **options), actions, mode)
        )
    space = singles[0].observation_space
    for traces in found:
        for ours, theirs in zip(expected, traces, strict=True):
            for (seen, *numbers), (other, *others) in zip(ours, theirs, strict=True):
                assert space.contains(other)
                flat = [gym.spaces.flatten(space, x) for x in (seen, other)]
                assert np.allclose([*flat[0], *numbers], [*flat[1], *others], atol=1e-5)


@pytest.mark.parametrize("observe_target", [False, True])
def test_the_three_wrappers_agree_in_every_autoreset_mode(model, observe_target):
    targets = [TARGET, {"pace": 0.1}, {"lateral": 0.6}]
    assert_all_agree(
        partial(Drift, None), model, targets, observe_target=observe_target, native_weight=0.5
    )


@pytest.mark.parametrize("reward", ["tracking", "global"])
def test_the_three_wrappers_agree_on_whole_episodes_that_succeed_and_fail(reward):
    make = partial(gym.make, "Student-v0", max_episode_steps=5)
    assert_all_agree(make, "student", [{"distraction": 0.8}] * ROWS, reward=reward)


@pytest.mark.parametrize("name", all_spaces())
def test_the_three_wrappers_agree_on_every_space(name):
    def make():
        return Sampled(all_spaces()[name], gym.spaces.MultiDiscrete([2, 3]))

    clips = rba_gym.collect(make, episodes=30, window=3)
    measure = {
        "x": lambda clip: clips.observation_layout.flatten(clip.observations, 4)[1:, 0].mean()
    }
    model = rba_gym.fit(clips, rba_gym.SimulatedLabeller(measure).label(clips, 60), guide=False)
    assert model.report["x"].agreement > 0.9
    assert_all_agree(make, model, [{"x": 0.7}] * ROWS, observe_target=True)


def test_only_the_reward_changes(model):
    bare, wrapped = Drift(), RBARewardWrapper(Drift(), model, TARGET)
    assert wrapped.observation_space == bare.observation_space
    assert data_equivalence(bare.reset(seed=0), wrapped.reset(seed=0))
    action = np.ones(2, np.float32)
    before, after = bare.step(action), wrapped.step(action)
    assert data_equivalence((before[0], *before[2:4]), (after[0], *after[2:4]))
    assert {type(value) for value in (after[1], *after[4].values())} == {float}
    assert after[4]["native_reward"] == after[4]["native_return"] == 1.0
    mixed = RBARewardWrapper(Drift(), model, TARGET, native_weight=2)
    mixed.reset(seed=0)
    assert mixed.step(action)[1] == pytest.approx(after[1] + 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("target", "observe"), [(TARGET, False), (TARGET, True), (None, True)])
def test_both_env_checkers_pass(model, target, observe):
    env = RBARewardWrapper(gym.make("Drift-v0"), model, target, observe_target=observe)
    check_env(env)
    env_checker.check_env(env)


@pytest.mark.parametrize("in_memory", [False, True])
def test_the_spec_survives_json_with_the_latest_target(model, model_path, in_memory):
    inner = RBARewardWrapper(
        gym.make("LaneChange-v0"),
        rba_gym.load("lane-change") if in_memory else "lane-change",
        {"gap": np.float32(0.25)},
    )
    env = gym.wrappers.ClipAction(inner)
    assert env.spec is not None
    set_target(env, {"gap": np.float64(0.75)})
    remade = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert remade.get_wrapper_attr("target") == {"gap": 0.75}
    rewards = [play(x, lambda _: np.zeros(2, np.float32))[0] for x in (env, remade)]
    np.testing.assert_array_equal(*rewards)
    json.dumps(
        RBARewardWrapper(gym.make("Drift-v0"), model_path, TARGET)
        .spec.additional_wrappers[-1]
        .kwargs
    )


def test_sampled_targets_change_by_episode_and_repeat_by_seed(model):
    env = RBARewardWrapper(Drift(), model, lambda rng: {"pace": rng.random()}, observe_target=True)
    first, second, again = (env.reset(seed=seed)[0][4:] for seed in (0, None, 0))
    assert first.tolist() == again.tolist() == [pytest.approx(env.target["pace"]), -1, 0.5, 0.5]
    assert first[0] != second[0]
    with pytest.raises(ValueError, match="needs observe_target"):
        RBARewardWrapper(Drift(), model, model.sample_target)


MONITORED = {
    "outside": lambda ours, _: Monitor(ours(Drift())),
    "inside": lambda ours, _: ours(Monitor(Drift())),
    "wrapper_class": lambda ours, _: make_vec_env(Drift, wrapper_class=ours),
    "factory": lambda ours, _: make_vec_env(lambda: ours(Drift())),
    "vec_env": lambda _, ours: ours(make_vec_env(Drift)),
    "vec_monitor_outside": lambda _, ours: VecMonitor(ours(DummyVecEnv([Drift]))),
    "vec_monitor_inside": lambda _, ours: ours(VecMonitor(DummyVecEnv([Drift]))),
}


@pytest.mark.parametrize("stack", MONITORED)
def test_evaluation_reports_the_learned_return(model, stack):
    ours = [
        partial(kind, model=model, target=TARGET) for kind in (RBARewardWrapper, RBAVecEnvWrapper)
    ]
    agent, paid = PPO("MlpPolicy", MONITORED[stack](*ours), n_steps=8, batch_size=8, n_epochs=1), []
    env = MONITORED[stack](*ours)
    mean, _ = evaluate_policy(agent, env, 1, callback=lambda step, _: paid.append(step["reward"]))
    assert mean == pytest.approx(sum(paid), abs=1e-4)
    agent.learn(8, callback := EvalCallback(env, n_eval_episodes=1, eval_freq=8, verbose=0))
    assert callback.best_mean_reward < 10  # The native return is 20.


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_vector_episode_statistics_beneath_report_the_learned_return(model, mode):
    base = SyncVectorEnv([partial(Drift, 1)] * 2, autoreset_mode=mode)
    venv = RBAVectorWrapper(gym.wrappers.vector.RecordEpisodeStatistics(base), model, TARGET)
    venv.reset()
    _, rewards, _, _, info = venv.step(np.ones((2, 2), np.float32))
    np.testing.assert_allclose(info["episode"]["r"], rewards)


def normalised():
    return gym.wrappers.NormalizeObservation(Drift())


@pytest.mark.parametrize(
    ("wrapper", "make"),
    [
        (RBARewardWrapper, lambda: Monitor(normalised())),
        (RBAVecEnvWrapper, lambda: VecMonitor(VecNormalize(DummyVecEnv([Drift])))),
        (RBAVecEnvWrapper, lambda: DummyVecEnv([normalised])),
        (RBAVecEnvWrapper, lambda: SubprocVecEnv([normalised], "fork")),
        (
            RBAVectorWrapper,
            lambda: gym.wrappers.vector.NormalizeObservation(SyncVectorEnv([Drift])),
        ),
        (RBAVectorWrapper, lambda: SyncVectorEnv([normalised])),
        (RBAVectorWrapper, lambda: AsyncVectorEnv([normalised])),
    ],
)
def test_a_normaliser_beneath_is_refused(model, wrapper, make):
    env = make()
    with pytest.raises(ValueError, match=r"Normalize.* is beneath"):
        wrapper(env, model, TARGET)
    env.close()


def test_other_unsafe_stacks_are_refused(model):
    class Goal(Drift):
        def __init__(self):
            super().__init__()
            self.observation_space = gym.spaces.Dict({"achieved_goal": self.observation_space})

        def compute_reward(self): ...

    for env, message in [
        (gym.wrappers.Autoreset(Drift()), "Autoreset"),
        (Goal(), "HER"),
        (gym.make("Pendulum-v1"), "another observation space"),
        (
            gym.wrappers.RescaleAction(Drift(), np.float32(-1), np.float32(1)),
            "another action space",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            RBARewardWrapper(env, model, TARGET)
    with pytest.raises(RuntimeError, match="before any reset"):
        RBARewardWrapper(Stepless(), model, TARGET).step(np.zeros(2))


class Stepless(Drift):
    left = 5


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (
            {"pase": 0.5},
            "Unknown attribute 'pase'. The model has: pace, lateral. Did you mean 'pace'",
        ),
        ({"pace": 1.2}, r"pace=1.2 is not a number in \[0, 1\]"),
        ({"pace": float("nan")}, "pace=nan"),
        ({"pace": "fast"}, "pace=fast"),
        ({}, "one or more attributes"),
        (0.5, "is a dict"),
    ],
)
def test_a_bad_target_is_named_and_changes_nothing(model, target, message):
    env = RBARewardWrapper(Drift(), model, {"pace": "1e-1"})
    with pytest.raises(ValueError, match=message):
        env.target = target
    assert env.target == {"pace": 0.1}


def test_an_unseen_combination_warns_with_the_nearest_one():
    with pytest.warns(UserWarning, match="The nearest one seen is {'diligence'"):
        RBARewardWrapper(gym.make("Student-v0"), "student", {"diligence": 1, "sociability": 0})


@pytest.mark.parametrize("kind", ["dummy", "subproc", "sync", "async", "vec_env", "vector"])
def test_set_target_reaches_through_any_stack_and_forked_workers_run(model, kind):
    def make():
        return Monitor(RBARewardWrapper(Drift(), model, TARGET))

    torch.set_num_threads(2)
    torch.ones(256, 256) @ torch.ones(256, 256)  # After this, torch would hang in a fork.
    torch.set_num_threads(1)
    venv = {
        "dummy": lambda: VecNormalize(DummyVecEnv([make] * 2)),
        "subproc": lambda: SubprocVecEnv([make] * 2, "fork"),
        "sync": lambda: gym.wrappers.vector.ClipAction(SyncVectorEnv([make] * 2)),
        "async": lambda: AsyncVectorEnv([make] * 2, context="fork"),
        "vec_env": lambda: VecNormalize(RBAVecEnvWrapper(DummyVecEnv([Drift] * 2), model, TARGET)),
        "vector": lambda: gym.wrappers.vector.ClipAction(
            RBAVectorWrapper(SyncVectorEnv([Drift] * 2), model, TARGET)
        ),
    }[kind]()
    venv.reset()
    with pytest.raises(ValueError, match="Unknown attribute"):
        set_target(venv, [{"pace": 0.5}, {"nope": 0.5}])
    for targets, winner in (([0.95, 0.05], 0), ([0.05, 0.95], 1)):
        set_target(venv, [{"pace": value} for value in targets])
        assert venv.step(np.array([[1.4, 0]] * 2, np.float32))[1].argmax() == winner
    venv.close()


def test_the_vec_env_wrapper_answers_sb3s_own_calls(model):
    venv = VecNormalize(RBAVecEnvWrapper(DummyVecEnv([Drift] * 3), model, TARGET))
    venv.env_method("set_target", {"pace": 0.1}, indices=1)
    venv.set_attr("target", {"pace": 0.2}, indices=[2])
    assert venv.get_attr("target") == [TARGET, {"pace": 0.1}, {"pace": 0.2}]
    assert venv.has_attr("set_target")
    assert venv.get_attr("steps") == [20] * 3
    with pytest.raises(ValueError, match="no RBA wrapper"):
        set_target(DummyVecEnv([Drift]), TARGET)


def test_a_native_vector_environment_can_be_wrapped():
    clips = rba_gym.collect("CartPole-v1", episodes=30, window=8)
    labeller = rba_gym.SimulatedLabeller({"x": lambda clip: clip.observations[:, 0].mean()})
    model = rba_gym.fit(clips, labeller.label(clips, 50), guide=False)
    venv = RBAVectorWrapper(gym.make_vec("CartPole-v1", 2), model, {"x": 0.5})
    venv.reset(seed=0)
    rewards = np.array([venv.step(np.ones(2, int))[1] for _ in range(15)])
    assert ((rewards == 0).sum(axis=0) == 1).all()  # Each pole fell once, and was reset.


def test_a_nan_observation_stops_training_at_once(model):
    env = RBARewardWrapper(Drift(), model, TARGET)
    env.reset()
    with pytest.raises(ValueError, match="NaN"):
        env.step(np.array([np.nan, 0], np.float32))


def test_a_model_from_bare_integers_notices_another_environment():
    played = rba_gym.collect("FrozenLake-v1", episodes=100)
    clips = rba_gym.Clips.from_arrays(
        [c.observations for c in played], [c.actions[:, None] for c in played]
    )
    labeller = rba_gym.SimulatedLabeller({"x": lambda clip: (clip.observations == 4).mean()})
    model = rba_gym.fit(clips, labeller.label(clips), guide=False)
    assert np.isfinite(
        play(RBARewardWrapper(gym.make("FrozenLake-v1"), model, {"x": 0.5}), lambda _: 1)[0]
    ).all()
    with pytest.warns(UserWarning, match="the environment has 64"):
        RBARewardWrapper(gym.make("FrozenLake8x8-v1"), model, {"x": 0.5})
    with pytest.raises(ValueError, match="another observation space"):
        RBARewardWrapper(gym.make("Student-v0"), model, {"x": 0.5})
