"""What a practitioner would naturally try: it works, or it says what to do and loses nothing."""

from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from toys import TARGET, Drift, Sampled, drifting, lateral, pace

import rba_gym
from rba_gym import Agent
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STORED = Path(__file__).with_name("stored")
MEASURES = {"pace": pace, "lateral": lateral}
QUICK = {"steps": 0, "keep_best": False}


def test_one_missed_target_among_several_is_doubted():
    agent, easy = Agent.load("lane-change"), [{"gap": 0.4}, {"gap": 0.6}]
    assert rba_gym.verdict(rba_gym.evaluate(agent, easy)).trusted
    results = rba_gym.evaluate(agent, [*easy, {"gap": 0.5}])
    results.loc[results.target == 2, "estimated_miss"] = 0.3
    assert "at 1 of 3 targets, such as number 2" in str(rba_gym.verdict(results))


def test_any_policy_can_be_judged(model_path, clips, tmp_path):
    with pytest.raises(TypeError, match=r"rba_gym\.judge"):
        rba_gym.evaluate(PPO("MlpPolicy", Drift()), TARGET)
    clips.save(tmp_path / "clips")
    truth = rba_gym.Truth.of(MEASURES, tmp_path / "clips")
    action = np.float32([2 * truth.wanted("pace", 0.8), 0])
    episodes = rba_gym.collect(Drift, lambda _: action, episodes=3)
    hit, miss = (rba_gym.judge(episodes, {"pace": x}, model_path, truth) for x in (0.8, 0.2))
    assert (hit.fine_hit.sum(), miss.coarse_hit.sum()) == (3, 0)
    assert not rba_gym.verdict(miss).trusted


def test_a_conditioned_agent_refuses_bare_observations_and_a_loaded_one_more_learning():
    agent = Agent.load(STORED / "agent-2.rba")
    with pytest.raises(ValueError, match=r"agent\.rollout"):
        rba_gym.collect(Drift, agent)
    with pytest.raises(ValueError, match="cannot learn on"):
        agent.learner.learn(10)


def test_numpy_numbers_and_another_optimiser_train_and_save(model, tmp_path):
    networks = {"net_arch": list(np.array([8, 8])), "optimizer_class": torch.optim.AdamW}
    settings = {"gamma": np.float32(0.9), "policy_kwargs": networks}
    agent = rba_gym.train("Drift-v0", model, TARGET, seed=np.int64(1), settings=settings, **QUICK)
    agent.save(tmp_path / "agent")
    assert Agent.load(tmp_path / "agent").rollout().ids == agent.rollout().ids


def test_training_refuses_at_once_what_would_go_wrong_later(model, clips):
    for options, message in [
        ({"seed": None}, "seed=None"),
        ({"settings": {"seed": 3}}, "no setting"),
        ({"settings": {"noise": 0.1}}, "a first and a last"),
        ({"clips": clips.judged(lambda _: False)}, "did its task"),
    ]:
        with pytest.raises(ValueError, match=message):
            rba_gym.train(Drift, model, **options)

    def counting():
        return Sampled(Drift().observation_space, spaces.Box(-2, 2, (2,), int))

    with pytest.raises(ValueError, match="MultiDiscrete"):
        rba_gym.train(counting, model)


def test_answers_outlive_a_failure_after_them(monkeypatch):
    labeller = rba_gym.SimulatedLabeller(MEASURES)
    with pytest.raises(TypeError, match="several environments"):
        rba_gym.grow(Drift(), labeller, ["pace"], drifting())
    assert labeller.asked["pace"] == 0
    monkeypatch.setattr("rba_gym.agents.growing.explorer", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        rba_gym.grow(Drift, labeller, ["pace"], drifting(), episodes=30)
    assert (len(caught.value.clips), len(caught.value.labels)) == (20, 60)


def test_each_round_of_refining_has_its_own_checkpoint(clips, labels, tmp_path):
    bare, labeller = clips.without_actions(), rba_gym.SimulatedLabeller(MEASURES)
    model = rba_gym.fit(bare, labels, guide=False)
    options = {"budget": 2, "rounds": 1, "checkpoint": tmp_path / "run", **QUICK}
    rba_gym.refine(Drift, model, bare, labels, labeller, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.0", "run.1"]


def test_episodes_outlive_a_faulty_success_rule():
    with pytest.raises(KeyError) as caught:
        rba_gym.collect(Drift, type(drifting()), episodes=3, success=lambda x: x.infos["none"])
    assert len(caught.value.clips) == 3
    with pytest.raises(ValueError, match="integers"):
        rba_gym.collect(Drift, window=10 / 2)


def test_a_recipe_ignores_none_of_its_keys(tmp_path):
    (tmp_path / "ppo.toml").write_text("learning_rate = 0.1")
    recipe = Recipe(
        environment={"id": "Drift-v0"},
        corpus={"policies": ["toys:still"], "vary": 0.3, "episodes": 2},
        attributes={"pace": {"measure": "toys:pace"}},
        training={"algorithm": "PPO", "settings": str(tmp_path / "ppo.toml")},
    )
    assert all(clip.actions.any() for clip in Chain(recipe).corpus(0))
    with pytest.raises(ValueError, match=r"under \[Drift-v0\]"):
        Chain(recipe).training_options()
    (tmp_path / "ppo.toml").write_text("[Drift-v0]\nlearning_rate = 0.1")
    assert Chain(recipe).training_options()["settings"] == {"learning_rate": 0.1}


def test_a_value_beyond_every_reference_clip_is_still_a_valid_strength():
    for count in range(2, 500):
        truth = rba_gym.Truth({}, {"x": np.arange(count)})
        assert 1 - 1e-12 < truth.strengths("x", np.array(count)) <= 1
