import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toys import TARGET, Drift, Sampled, all_spaces, lateral, pace

import rba_gym
from rba_gym import Agent, Clips, Ending, RBARewardWrapper, RBAVecEnvWrapper, Truth
from rba_gym.agents import keeping
from rba_gym.agents.aiming import Aim
from rba_gym.agents.evaluation import judge
from rba_gym.agents.tuning import FineTuning
from rba_gym.envs.lane_change import LaneChangeDemonstrator
from rba_gym.rewards import TrackingReward

pytestmark = pytest.mark.filterwarnings("ignore:No reference clip comes near")
SMALL = {"envs": 4, "n_steps": 16, "batch_size": 64}


@pytest.fixture(scope="module")
def truth(clips):
    return Truth.of({"pace": pace, "lateral": lateral}, clips)


@pytest.fixture(scope="module")
def conditioned(model, clips):
    return rba_gym.train("Drift-v0", model, clips=clips, steps=4_000)


def test_plain_ppo_hits_an_ongoing_target(model, truth):
    agent = rba_gym.train(Drift, model, TARGET, steps=60_000, keep_best=False)
    assert rba_gym.evaluate(agent, truth=truth).coarse_hit.all()


def test_plain_ppo_finishes_a_task_with_no_native_reward_and_hits():
    clips = rba_gym.collect("LaneChange-v0", LaneChangeDemonstrator(), episodes=200, seed=7)
    measures = {name: lambda c, name=name: c.infos[name][-1] for name in ("sharpness", "gap")}
    target = {"sharpness": 0.7, "gap": 0.4}
    agent = rba_gym.train("LaneChange-v0", "lane-change", target, steps=250_000, keep_best=False)
    results = rba_gym.evaluate(agent, truth=Truth.of(measures, clips.without_failures()))
    assert results.coarse_hit.mean() >= 0.8


def test_one_agent_follows_many_targets_and_free_attributes(conditioned, truth):
    targets = [TARGET, {"pace": 0.1, "lateral": 0.9}, {"lateral": 0.2}]
    assert rba_gym.evaluate(conditioned, targets, truth=truth, episodes=3).coarse_hit.all()
    assert conditioned.rollout(TARGET, episodes=2)[1].observations.shape == (21, 4)


def test_a_clone_for_one_partial_target_does_what_is_usual_in_the_rest(model, clips, truth):
    agent = rba_gym.train(Drift, model, {"pace": 0.8}, clips=clips, steps=64, settings=SMALL)
    results = rba_gym.evaluate(agent, truth=truth)
    assert results.fine_hit.all()
    assert results["true_strength/lateral"].between(0.2, 0.8).all()


def test_an_agent_follows_a_target_changed_mid_episode(conditioned):
    env = conditioned.wrap(Drift(), {"pace": 0.9})
    observation, _ = env.reset(seed=0)
    paces = []
    for step in range(10):
        if step == 5:
            rba_gym.set_target(env, {"pace": 0.1})
        observation, *_ = env.step(conditioned.predict(observation)[0])
        paces.append(observation[0])
    assert paces[4] > 0.3
    assert paces[9] < -0.3


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "td3"])
def test_a_saved_agent_acts_the_same(model, clips, algorithm, tmp_path):
    agent = rba_gym.train("Drift-v0", model, clips=clips[:20], steps=64, algorithm=algorithm)
    agent.save(tmp_path / "agent.rba")
    assert Agent.load(tmp_path / "agent.rba").rollout(TARGET).ids == agent.rollout(TARGET).ids


@pytest.mark.parametrize("name", ["dict", "tuple", "discrete"])
def test_training_and_saving_work_on_other_spaces(name, tmp_path):
    def make():
        return Sampled(all_spaces()[name], gym.spaces.Discrete(3))

    clips = rba_gym.collect(make, [lambda _: 0, lambda _: 2], episodes=20, noise=0.2)
    measure = {"x": lambda clip: clip.actions.mean()}
    model = rba_gym.fit(clips, rba_gym.SimulatedLabeller(measure).label(clips, 80), guide=False)
    rba_gym.train(make, model, {"x": 0.5}, steps=64, settings=SMALL)
    rba_gym.train(make, model, clips=clips, steps=64, settings=SMALL).save(tmp_path / "agent")
    with pytest.raises(ValueError, match="Pass it as `env`"):
        Agent.load(tmp_path / "agent")
    agent = Agent.load(tmp_path / "agent", make)
    low, high = (np.mean([measure["x"](c) for c in agent.rollout({"x": x})]) for x in (0.1, 0.9))
    assert high - low > 1


def test_training_never_returns_worse_than_the_clone(model, clips, truth):
    ruinous = {**SMALL, "learning_rate": 0.3}
    train = partial(rba_gym.train, Drift, model, clips=clips, steps=1_000, settings=ruinous)
    kept, last = (rba_gym.evaluate(train(keep_best=k), TARGET, truth=truth) for k in (True, False))
    assert kept.coarse_hit.all()
    assert not last.coarse_hit.any()


def test_an_interrupted_run_resumes_and_another_run_is_refused(model, tmp_path, monkeypatch):
    train = partial(
        rba_gym.train,
        Drift,
        model,
        TARGET,
        steps=1_024,
        settings=SMALL,
        checkpoint=tmp_path / "run",
    )
    check, seen = keeping.Keeper.check, []

    def interrupting(keeper):
        seen.append(keeper._agent.learner.num_timesteps)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return check(keeper)

    monkeypatch.setattr(keeping.Keeper, "check", interrupting)
    with pytest.raises(KeyboardInterrupt):
        train()
    train()
    assert seen == [0, 256, 512, 768, 768, 1024]
    for change in ({"seed": 1}, {"reward": TrackingReward(width=0.1)}):
        with pytest.raises(ValueError, match="other arguments"):
            train(**change)


def test_training_logs_to_tensorboard(model, tmp_path):
    rba_gym.train(Drift, model, TARGET, steps=1_024, settings=SMALL, tensorboard=tmp_path)
    (log,) = tmp_path.rglob("events*")
    assert b"rba/estimated_quality" in log.read_bytes()
    assert b"rollout/ep_rew_mean" in log.read_bytes()


def test_bad_training_arguments_are_named(model, conditioned):
    for options, message in [
        ({"algorithm": "trpo"}, "Unknown algorithm"),
        ({"algorithm": "dqn"}, "needs Discrete actions"),
        ({"settings": {"gama": 0.9}}, "no setting .'gama'"),
    ]:
        with pytest.raises(ValueError, match=message):
            rba_gym.train(Drift, model, TARGET, **options)
    with pytest.raises(ValueError, match=r"trained for .* alone"):
        rba_gym.train(Drift, model, TARGET, steps=0).rollout({"pace": 0.1})


def test_hits_are_judged_by_true_values_and_need_a_finished_episode(model):
    def episodes(paces, success):
        return Clips.from_arrays(
            [np.full((3, 4), x) for x in paces],
            [np.zeros((2, 2))] * len(paces),
            infos=[{"native_reward": np.ones(2)}] * len(paces),
            endings=[Ending(2, False, success)] * len(paces),
        )

    truth = Truth.of({"pace": pace}, episodes([0.0, 1.0, 2.0, 3.0, 10.0], True))
    table = judge(
        episodes([2.4, 2.9, 3.1], True) + episodes([2.0], False), [{"pace": 0.5}] * 4, model, truth
    )
    assert table["error/pace"].tolist() == pytest.approx([0.04, 0.09, 0.11, 0.0])
    assert table.coarse_hit.tolist() == [True, True, False, False]
    assert table.fine_hit.tolist() == [True, False, False, False]
    assert truth.target_like(episodes([3.0], True)[0]) == {"pace": 0.7}


def filled(algorithm, env, size=1_000):
    """An agent that has only played at random, so that its steps do not depend on the target."""
    agent = algorithm(
        "MlpPolicy",
        env,
        buffer_size=size,
        learning_starts=999,
        seed=0,
        policy_kwargs={"net_arch": [4]},
    )
    # A second call resets mid-episode, which among a few discrete states leaves no trace.
    return agent.learn(120).learn(120, reset_num_timesteps=algorithm is not DQN)


@pytest.mark.parametrize(
    ("algorithm", "stack"),
    [
        (SAC, lambda m, t: RBARewardWrapper(Drift(None), m, t)),
        (
            TD3,
            lambda m, t: VecNormalize(RBAVecEnvWrapper(DummyVecEnv([partial(Drift, 7)] * 2), m, t)),
        ),
        (
            DQN,
            lambda m, t: RBARewardWrapper(
                gym.make("Student-v0", max_episode_steps=6), "student", {"distraction": t["pace"]}
            ),
        ),
    ],
)
def test_a_relabelled_buffer_equals_one_filled_under_the_new_target(model, algorithm, stack):
    stale, fresh = (filled(algorithm, stack(model, {"pace": x})) for x in (0.1, 0.9))
    assert not np.allclose(stale.replay_buffer.rewards, fresh.replay_buffer.rewards, atol=1e-3)
    rba_gym.set_target(stale.env, fresh.env.get_attr("target"))
    rba_gym.relabel_replay_buffer(stale)
    np.testing.assert_allclose(stale.replay_buffer.rewards, fresh.replay_buffer.rewards, atol=1e-4)


def test_relabelling_covers_a_buffer_that_has_wrapped(model):
    stale, fresh = (
        filled(SAC, RBARewardWrapper(Drift(10), model, {"pace": x}), 70) for x in (0.1, 0.9)
    )
    rba_gym.set_target(stale.env, {"pace": 0.9})
    rba_gym.relabel_replay_buffer(stale)
    np.testing.assert_allclose(stale.replay_buffer.rewards, fresh.replay_buffer.rewards, atol=1e-4)
    with pytest.raises(ValueError, match=r"replay_buffer\.reset"):
        rba_gym.relabel_replay_buffer(
            filled(SAC, RBARewardWrapper(Drift(), model, TARGET, native_weight=1))
        )


def test_the_verdict_needs_no_truth_and_tells_a_hit_from_a_miss(model, conditioned):
    assert rba_gym.verdict(rba_gym.evaluate(conditioned, TARGET)).trusted
    untrained = rba_gym.train(Drift, model, {"pace": 0.95}, steps=0)
    assert "from its target" in str(rba_gym.verdict(rba_gym.evaluate(untrained)))
    wild = rba_gym.collect(Drift, "random", episodes=3)
    results = judge(wild, [model.strengths(clip) for clip in wild], model)
    assert "unlike the corpus" in str(rba_gym.verdict(results))


def test_refining_keeps_to_its_budget_and_reference_and_corrects_the_model(clips, truth):
    labeller = rba_gym.SimulatedLabeller({"pace": pace}, seed=1)
    few = labeller.label(clips, 3)
    with warnings.catch_warnings(action="ignore"):
        rough = rba_gym.fit(clips, few)
    saved = []
    agent, more_clips, more_labels = rba_gym.refine(
        Drift, rough, clips, few, labeller, budget=41, steps=0, on_round=lambda *x: saved.append(x)
    )
    assert labeller.asked == {"pace": 44}
    assert [len(labels) for _, labels in saved] == [24, 44]
    assert not {label.a for label in more_labels.pairs[3:]} & set(clips.ids)
    assert agent.model.reference_ids == rough.reference_ids == more_clips.ids[: len(clips)]
    assert np.corrcoef(agent.model.scores(clips)[:, 0], truth.reference["pace"])[0, 1] > 0.99


def test_a_bad_answer_loses_none_of_the_earlier_ones(model_path, clips, labels):
    answers = iter(["a", " B", "left"])
    with pytest.raises(ValueError, match="answered 'left'") as caught:
        rba_gym.refine(Drift, model_path, clips, labels, lambda *_: next(answers), steps=0)
    assert [label.stronger for label in caught.value.labels][len(labels) :] == ["a", "b"]


def test_sb3s_usual_settings_train_and_save(model, tmp_path):
    settings = {
        **SMALL,
        "learning_rate": lambda _: 1e-3,
        "policy_kwargs": {"activation_fn": torch.nn.ELU},
    }
    agent = rba_gym.train("Drift-v0", model, TARGET, steps=64, settings=settings)
    agent.save(tmp_path / "agent")
    assert Agent.load(tmp_path / "agent").rollout().ids == agent.rollout().ids


def test_the_aim_fills_in_free_attributes_as_the_corpus_does_and_cancels_a_bias(model, rng):
    diagonal = np.repeat(np.linspace(0, 1, 50)[:, None], 2, axis=1)
    aim = Aim.straight(model, diagonal, rng)

    def shown(aim, scores):
        asked = np.where(np.isnan(scores), -1, model.scale.strengths(np.nan_to_num([scores]))[0])
        observation = np.concatenate([np.ones(4), asked, [0.5, 0.5]])
        return model.scale.scores(aim.applied(observation)[None, 4:6])[0]

    assert shown(aim, np.array([0.8, np.nan])) == pytest.approx([0.8, 0.8], abs=0.01)
    corrected = aim.corrected(diagonal, diagonal + np.array([0.06, -0.04]))
    assert shown(corrected, np.array([0.5, 0.5])) == pytest.approx([0.44, 0.54], abs=0.005)


def test_a_clones_critic_learns_faster_and_sb3_can_load_it_afterwards(conditioned, tmp_path):
    conditioned.learner.save(tmp_path / "ppo")
    learner = PPO.load(tmp_path / "ppo", conditioned.learner.env, learning_rate=1e-3)
    rates = set()
    learner.policy.optimizer.register_step_post_hook(
        lambda optimiser, *_: rates.add(tuple(x["lr"] for x in optimiser.param_groups))
    )
    learner.learn(128, FineTuning({"critic_rate": 6.0}, 128, False, False))
    actor, critic = max(rates)
    assert critic == pytest.approx(6 * actor)
    assert actor > 0


def test_the_noise_tapers(conditioned):
    longer = rba_gym.train(
        Drift,
        conditioned.model,
        steps=1_280,
        keep_best=False,
        settings={**SMALL, "noise": [0.5, 0.01]},
    )
    assert longer.learner.policy.log_std.exp().tolist() == pytest.approx([0.0243] * 2, rel=0.01)


def test_a_corpus_grows_from_one_policy_past_its_edges_within_the_budget():
    labeller = rba_gym.SimulatedLabeller({"pace": pace})
    options = {"budget": 100, "episodes": 90, "window": 10, "steps": 40_000}
    clips, labels = rba_gym.grow(
        Drift, labeller, ["pace"], lambda _: np.float32([0.5, 0]), **options
    )
    varied, explored = (
        np.array([pace(clip) for clip in part]) for part in (clips[:120], clips[120:])
    )
    assert len(labels) == labeller.asked["pace"] == 100
    assert varied.std() > 0.05
    assert explored.std() > 1.1 * varied.std()
