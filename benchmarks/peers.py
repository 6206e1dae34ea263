"""Speed beside imitation and highway-env, in one run on one core.

python benchmarks/peers.py IMITATION_PYTHON HIGHWAY_PYTHON

The arguments are the interpreters of two virtual environments; docs/results.md sets them up.
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from common import SEEDS, chain_of, corpus, print_table
from stable_baselines3.common.vec_env import DummyVecEnv
from stopwatch import added_microseconds, random_actions, ranking_accuracy, steps_per_second

import rba_gym

TARGET = {"speed": 0.5, "bounce": 0.5}
TURNS = 5  # The two sides take turns, since a shared machine's speed drifts by a fifth.
cheetah = partial(gym.make, "HalfCheetah-v5")


def peer(python, script, function="", *arguments):
    command = [python, str(Path(__file__).with_name(script)), function, json.dumps(arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def our_overhead(model, make, wrapper, actions):
    bare, wrapped = make(), wrapper(make(), model, TARGET)
    for env in (bare, wrapped):
        if isinstance(env, gym.Env | gym.vector.VectorEnv):
            env.reset(seed=0)
        else:
            env.seed(0)
            env.reset()
    steps = (lambda i, env=env: env.step(actions[i]) for env in (bare, wrapped))
    return added_microseconds(*steps, steps=min(200, 1600 // len(actions[0])))[1]


def overheads(imitation, model, envs):
    """The bare step, and what imitation's wrapper and each of ours add to it."""
    actions, factories = random_actions(envs), [cheetah] * envs
    cases = [
        (partial(DummyVecEnv, factories), rba_gym.RBAVecEnvWrapper, actions),
        (partial(gym.vector.SyncVectorEnv, factories), rba_gym.RBAVectorWrapper, actions),
    ]
    if envs == 1:
        endless = partial(cheetah, max_episode_steps=-1)
        cases.append((endless, rba_gym.RBARewardWrapper, actions[:, 0]))
    theirs = peer(imitation, "imitation_side.py", "overhead", envs)
    return [*theirs, *(our_overhead(model, *case) for case in cases)]


def wrappers(imitation, model):
    rows = []
    for envs in (1, 8, 64):
        turns = [overheads(imitation, model, envs) for _ in range(TURNS)]
        bare, theirs, *ours = np.median(turns, axis=0)
        cells = [f"{x:.1f} ({theirs / x:.1f}×)" for x in ours]
        rows.append([envs, f"{bare:.0f}", f"{theirs:.0f}", *cells, *[""] * (3 - len(cells))])
    print_table(["Envs", "Bare step", "imitation", "VecEnv", "Vector", "Single"], rows)


def their_fit(imitation, path):
    """Each attribute's best accuracy, and the seconds to come within half a point of both."""
    curves = np.array(
        [peer(imitation, "imitation_side.py", "learning_curve", path, i) for i in range(2)]
    )
    best = curves[..., 1].max(axis=1)
    arrivals = [
        curve[curve[:, 1] >= top - 0.005][0, 0] for curve, top in zip(curves, best, strict=True)
    ]
    return [*best, sum(arrivals)]


def our_fit(clips, labels, test, true, guide):
    start = time.perf_counter()
    model = rba_gym.fit(clips, labels, guide=guide)
    seconds = time.perf_counter() - start
    return [*map(ranking_accuracy, model.scores(test).T, true), seconds]


def fitting(imitation, chain, clips, labels, test):
    true = np.array([[measure(clip) for clip in test] for measure in chain.measures.values()])
    arrays = {"test_values": true}
    for prefix, some in (("", clips), ("test_", test)):
        for part in ("observations", "actions"):
            arrays[prefix + part] = np.array([getattr(clip, part) for clip in some])
    for number, name in enumerate(labels.attributes):
        own = [label for label in labels if label.attribute == name]
        arrays[f"pairs{number}"] = [[clips.positions[x] for x in label[1:3]] for label in own]
        arrays[f"answers{number}"] = [{"a": 1, "b": 0, "tie": 0.5}[x.stronger] for x in own]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        methods = {"imitation": partial(their_fit, imitation, file.name)} | {
            f"`fit(guide={guide})`": partial(our_fit, clips, labels, test, true, guide)
            for guide in (False, True)
        }
        medians = np.median([[run() for run in methods.values()] for _ in range(TURNS)], axis=0)
    rows = [
        [name, *(f"{x:.1%}" for x in right), f"{seconds:.2f}", f"{medians[0, -1] / seconds:.1f}×"]
        for name, (*right, seconds) in zip(methods, medians, strict=True)
    ]
    print_table(["Method", *labels.attributes, "Seconds", "Sooner"], rows)


def environments(highway):
    theirs = peer(highway, "highway_side.py")
    names = ("Student", "LaneChange", "Manipulator", "Walker", "Snake")
    rates = {name: steps_per_second(gym.make(f"{name}-v0")) for name in names}
    rates["LaneChange, pixels"] = steps_per_second(gym.make("LaneChange-v0", pixels=True))
    rates["highway-env"] = theirs
    print_table(
        ["Environment", "Steps/s"], [[name, f"{rate:,.0f}"] for name, rate in rates.items()]
    )
    print(f"LaneChange is {rates['LaneChange'] / theirs:.0f}× as fast as highway-env.")


if __name__ == "__main__":
    imitation_python, highway_python = sys.argv[1:]
    recipe = chain_of("half-cheetah")
    corpus_clips, held_out = corpus("half-cheetah", SEEDS[0])
    training = corpus_clips.without_failures()[:400]
    comparisons = recipe.label(training, 0)
    wrappers(imitation_python, rba_gym.fit(training, comparisons))
    fitting(imitation_python, recipe, training, comparisons, held_out.windows(50))
    environments(highway_python)
