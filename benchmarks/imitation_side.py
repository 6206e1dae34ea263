"""imitation's half of peers.py. It runs in imitation's own virtual environment."""

import json
import sys
import time

import gymnasium as gym
import numpy as np
import torch
from imitation.algorithms import preference_comparisons as preferences
from imitation.data.types import TrajectoryWithRew
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.rewards.reward_wrapper import RewardVecEnvWrapper
from imitation.util import logger
from imitation.util.networks import RunningNorm
from stable_baselines3.common.vec_env import DummyVecEnv
from stopwatch import added_microseconds, random_actions, ranking_accuracy

EPOCHS = 60


def overhead(envs):
    """With its plainest network, which is its fastest."""
    bare, inner = (DummyVecEnv([lambda: gym.make("HalfCheetah-v4")] * envs) for _ in range(2))
    network = BasicRewardNet(bare.observation_space, bare.action_space)
    wrapped, actions = RewardVecEnvWrapper(inner, network.predict_processed), random_actions(envs)
    for env in (bare, wrapped):
        env.seed(0)
        env.reset()
    return added_microseconds(lambda i: bare.step(actions[i]), lambda i: wrapped.step(actions[i]))


def learning_curve(path, attribute):
    """[seconds, held-out accuracy] after each epoch. With normalised inputs, as its examples do."""
    data = dict(np.load(path))
    env = gym.make("HalfCheetah-v4")
    network = BasicRewardNet(
        env.observation_space, env.action_space, normalize_input_layer=RunningNorm
    )
    clips = [
        TrajectoryWithRew(observations, actions, None, False, np.zeros(len(actions)))
        for observations, actions in zip(data["observations"], data["actions"], strict=True)
    ]
    dataset = preferences.PreferenceDataset()
    pairs = [(clips[a], clips[b]) for a, b in data[f"pairs{attribute}"]]
    dataset.push(pairs, data[f"answers{attribute}"].astype(np.float32))
    trainer = preferences.BasicRewardTrainer(
        preferences.PreferenceModel(network),
        preferences.CrossEntropyRewardLoss(),
        np.random.default_rng(0),
        custom_logger=logger.configure(format_strs=[]),
    )
    states, moves = data["test_observations"], data["test_actions"]
    steps = [x.reshape(-1, x.shape[-1]) for x in (states[:, :-1], moves, states[:, 1:])]
    true, seconds, curve = data["test_values"][attribute], 0.0, []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        trainer.train(dataset)
        seconds += time.perf_counter() - start
        scores = (
            network.predict(*steps, np.zeros(len(steps[0]))).reshape(len(states), -1).sum(axis=1)
        )
        curve.append([seconds, ranking_accuracy(scores, true)])
    return curve


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
