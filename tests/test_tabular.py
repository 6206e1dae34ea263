import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import play

import rba_gym
from rba_gym import tabular
from rba_gym.envs.student import AMOUNTS, CLASS_1, CLASS_2, CLASS_3, PASS, SLEEP, WECHAT
from rba_gym.tabular import FiniteMDP, FiniteMDPEnv

SOLVERS = [tabular.value_iteration, tabular.policy_iteration]


@pytest.fixture
def student():
    return gym.make("Student-v0")


@pytest.mark.parametrize(
    ("gamma", "expected"),
    [  # Class 1, Class 2, Class 3, Wechat, Sleep, Pass, Pub
        (1.0, [-12.5432, 1.4568, 4.3210, -22.5432, 0, 10, 0.8025]),
        (0.9, [-5.0127, 0.9427, 4.0870, -7.6376, 0, 10, 1.9084]),
    ],
)
def test_the_reward_process_has_the_textbook_values(gamma, expected):
    values = tabular.policy_values(gym.make("StudentProcess-v0"), gamma=gamma).v
    np.testing.assert_allclose(values, expected, atol=5e-5)


def test_paths_and_returns_of_the_reward_process():
    process = gym.make("StudentProcess-v0")
    passing, idling = (
        [CLASS_1, CLASS_2, CLASS_3, PASS, SLEEP],
        [CLASS_1, WECHAT, WECHAT, CLASS_1, CLASS_2, SLEEP],
    )
    assert tabular.path_probability(process, passing) == pytest.approx(0.24)
    assert tabular.path_probability(process, idling) == pytest.approx(0.0045)
    assert tabular.path_probability(process, [*passing, SLEEP]) == 0
    assert tabular.discounted_return([-2, -2, -2, 10], 0.5) == -2 - 1 - 0.5 + 1.25


def test_the_decision_process_has_the_textbook_values(student):
    v, q, _ = tabular.policy_values(student)
    np.testing.assert_allclose(v, [-1.3077, 2.6923, 7.3846, -2.3077, 0], atol=5e-5)
    np.testing.assert_allclose(q.mean(axis=1), v)
    for solve in SOLVERS:
        best = solve(student)
        np.testing.assert_allclose(best.v, [6, 8, 10, 6, 0])
        np.testing.assert_allclose(best.q[CLASS_3], [10, 1 + 0.2 * 6 + 0.4 * 8 + 0.4 * 10])
        assert best.policy[:4].tolist() == [0, 0, 0, 0]


def test_a_policy_that_never_ends_is_an_error_only_without_a_discount(student):
    scrolling = [1, 0, 0, 1, 0]
    with pytest.raises(ValueError, match="From state 0 the policy never ends"):
        tabular.policy_values(student, scrolling)
    assert tabular.policy_values(student, scrolling, 0.9).v[WECHAT] == pytest.approx(-10)


@pytest.mark.parametrize("gamma", [0.95, 1.0])
@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi"])
def test_toy_text_optima_are_the_values_of_their_own_policies(name, gamma):
    mdp = FiniteMDP.of(gym.make(name))
    by_values, by_policies = (solve(mdp, gamma) for solve in SOLVERS)
    np.testing.assert_allclose(by_values.v, by_policies.v, atol=1e-6)
    np.testing.assert_allclose(
        tabular.policy_values(mdp, by_values.policy, gamma).v, by_values.v, atol=1e-6
    )
    if (name, gamma) == ("FrozenLake-v1", 1.0):
        assert by_values.v[0] == pytest.approx(14 / 17)


def random_mdp(states, seed, local=False):
    rng = np.random.default_rng(seed)
    state, action = np.repeat(np.arange(states), 6), np.tile([0, 0, 0, 1, 1, 1], states)
    nearby = (state + rng.integers(-2, 3, len(state))).clip(0, states - 1)
    successor = nearby if local else rng.integers(states, size=len(state))
    chances = rng.dirichlet([1, 1, 1], 2 * states).ravel()
    ends = rng.random(len(state)) < 0.01
    return FiniteMDP(
        state, action, chances, successor, rng.normal(size=len(state)), ends, np.eye(1, states)[0]
    )


def bellman_residual(mdp, v, gamma):
    backups = mdp.probability * (mdp.reward + gamma * v[mdp.next_state] * ~mdp.terminated)
    return np.abs(backups.reshape(-1, 2, 3).sum(axis=2).max(axis=1) - v).max()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(0, 999), st.floats(0, 0.95))
def test_both_solvers_satisfy_the_bellman_equation(states, seed, gamma):
    mdp = random_mdp(states, seed)
    assert max(bellman_residual(mdp, solve(mdp, gamma).v, gamma) for solve in SOLVERS) < 1e-7


@pytest.mark.parametrize("local", [False, True])
def test_large_sparse_problems_are_solved(local):
    mdp = random_mdp(5_000, 0, local)
    assert bellman_residual(mdp, tabular.policy_iteration(mdp, 0.999).v, 0.999) < 1e-5


def test_random_rewards_are_sampled_with_their_probabilities():
    env = FiniteMDPEnv({0: {0: [(0.25, 0, 4.0, True), (0.75, 0, 0.0, True)]}})
    rewards = [play(env, lambda _: 0, seed)[0].sum() for seed in range(2000)]
    assert set(rewards) == {0, 4}
    assert np.mean(rewards) == pytest.approx(tabular.policy_values(env).v[0], abs=0.12)


def test_bad_dynamics_are_named():
    with pytest.raises(ValueError, match=r"action 0 in state 0 add up to 0\.9"):
        FiniteMDPEnv({0: {0: [(0.9, 0, 0.0, True)]}})
    with pytest.raises(ValueError, match="no state 3"):
        FiniteMDPEnv({0: {0: [(1.0, 3, 0.0, True)]}})


def test_the_reachable_range_of_a_short_term(student):
    # In 3 steps: up to 3 classes, 3 steps of Wechat, or 2 classes and then the pub.
    np.testing.assert_allclose(
        tabular.reachable_range(student, AMOUNTS, 3), [[0, 3], [0, 3], [0, 1]], atol=1e-9
    )


def test_the_best_policy_achieves_what_the_program_says(student):
    best = tabular.best_policy(student, AMOUNTS, [4, 2.5, 1.5], 30)
    assert best.distance == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(
        tabular.expected_totals(student, AMOUNTS, best.policy, 30), [4, 2.5, 1.5]
    )
    # A pub visit takes 2 classes first. With a chance p of one, the misses are 2p and 1 − p.
    assert tabular.best_policy(student, AMOUNTS, [0, np.nan, 1], 3).distance == pytest.approx(2 / 3)


def test_the_learned_optimum_is_the_return_that_the_wrapper_pays():
    model = rba_gym.load("student")
    actions = [1, 0, 0, 0, 0]  # One look at Wechat, then straight through to the pass.
    script = iter(actions)
    clip = rba_gym.collect("Student-v0", lambda _: next(script), episodes=1)[0]
    target = model.strengths(clip)
    optimum = tabular.learned_optimum(gym.make("Student-v0"), AMOUNTS, model, target, 10)
    script = iter(actions)
    paid, _ = play(
        rba_gym.RBARewardWrapper(gym.make("Student-v0"), model, target), lambda _: next(script)
    )
    np.testing.assert_allclose(optimum.expected, [3, 1, 0])
    assert optimum.learned_return == pytest.approx(paid.sum())


def test_the_drawing_shows_each_states_value(student):
    texts = {text.get_text() for text in tabular.draw(student, [6, 8, 10, 6, 0]).axes[0].texts}
    assert {"Class 2\n8.00", "Sleep\n0.00", "0.2: +1", "+10"} <= texts
