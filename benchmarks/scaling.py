"""Time and peak memory of each public function and command, at its usual size and ten times that.

python benchmarks/scaling.py [WORD...]      only the cases whose names hold one of the words

Each case runs in a fork of this process, which has the libraries loaded. Commands start afresh.
"""

import os
import resource
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
from common import ROOT, chain_of, print_table
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env

import rba_gym
from rba_gym import Agent, Clips, Labels, tabular
from rba_gym.rewards import distil_global, fit_local

LANE, TARGET, RECIPE = "LaneChange-v0", {"gap": 0.7}, ROOT / "envs" / "lane-change.toml"
MEASURES = {"x": lambda c: c.observations[:, 8].mean(), "y": lambda c: c.observations[:, 0].std()}
CASES = {}


def case(name):
    """Registers a function from the size, 1 or 10, to the work. Only the work is timed."""
    return partial(CASES.__setitem__, name)


def walks(count, steps=50):
    """Random walks of HalfCheetah's width, and their actions."""
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(count, steps + 1, 17)).cumsum(axis=1) / steps**0.5
    return observations, rng.uniform(-1, 1, (count, steps, 6))


def labelled(count, labels, steps=50):
    clips = Clips.from_arrays(*walks(count, steps))
    return clips, rba_gym.SimulatedLabeller(MEASURES).label(clips, labels // 2)


def fitted(count):
    clips, labels = labelled(count, 400)
    return rba_gym.fit(clips, labels), clips


def lane(episodes):
    chain = chain_of("lane-change")
    chain.recipe.corpus.episodes = episodes
    clips = chain.corpus(0)
    labels = chain.label(clips, 0)
    return chain, clips, labels, chain.fit(clips, labels, 0)


def write_log(steps):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(steps, 23)).round(5))
    table.add_prefix("x").assign(episode=np.arange(steps) // 1000).to_csv("log.csv", index=False)


def command(line, typed=""):
    arguments = [sys.executable, "-m", "rba_gym", *line.split()]
    return partial(subprocess.run, arguments, input=typed.encode(), capture_output=True, check=True)


def stepping(env, steps):
    env.reset()
    batch = getattr(env, "num_envs", 0) if hasattr(env, "step_async") else 0
    action = np.array([env.action_space.sample()] * batch) if batch else env.action_space.sample()
    single = isinstance(env, gym.Env)

    def work():
        for _ in range(steps):
            result = env.step(action)
            if single and any(result[2:4]):
                env.reset()

    return work


@case("`collect`: 100 Pendulum episodes")
def _(size):
    return partial(rba_gym.collect, "Pendulum-v1", episodes=100 * size, window=50)


@case("`Clips.from_arrays`, `windows`, `save`, `load`: 100,000 steps")
def _(size):
    arrays = walks(100 * size, 1000)
    return lambda: (Clips.from_arrays(*arrays).windows(50).save("clips"), Clips.load("clips"))


@case("`import_clips`: a CSV of 100,000 steps")
def _(size):
    write_log(100_000 * size)
    return partial(rba_gym.import_clips, "log.csv")


@case("`SimulatedLabeller`, `write_csv`, `read_csv`: 4,000 labels")
def _(size):
    label = partial(rba_gym.SimulatedLabeller(MEASURES).label, labelled(400, 2)[0], 2000 * size)
    return lambda: (label().write_csv("labels"), Labels.read_csv("labels"))


@case("`Labels.from_ranking`: 400 clips")
def _(size):
    return partial(Labels.from_ranking, "x", list(map(str, range(400 * size))))


@case("`fit`: 400 clips of 50 steps, 400 labels")
def _(size):
    return partial(rba_gym.fit, *labelled(400 * size, 400 * size))


@case("`fit`: 100,000 steps in 100 clips; always 400 labels")
def _(size):
    return partial(rba_gym.fit, *labelled(100 * size, 400, 1000))


@case("`strengths`, `save`, `load`: a model of 400 clips")
def _(size):
    model, clips = fitted(400 * size)
    return lambda: (model.strengths(clips), model.save("model"), rba_gym.load("model"))


@case("`distil_global`: 400 clips")
def _(size):
    return partial(distil_global, *fitted(400 * size))


@case("`fit_local`: 400 clips")
def _(size):
    return partial(fit_local, *fitted(400 * size))


@case("`RBARewardWrapper`: 20,000 LaneChange steps")
def _(size):
    return stepping(rba_gym.RBARewardWrapper(gym.make(LANE), "lane-change", TARGET), 20_000 * size)


@case("`RBAVecEnvWrapper`: 2,000 steps of 8 environments, or 80")
def _(size):
    venv = make_vec_env(partial(gym.make, LANE), 8 * size)
    return stepping(rba_gym.RBAVecEnvWrapper(venv, "lane-change", TARGET), 2_000)


@case("`RBAVectorWrapper`: the same")
def _(size):
    venv = gym.make_vec(LANE, 8 * size)
    return stepping(rba_gym.RBAVectorWrapper(venv, "lane-change", TARGET), 2_000)


@case("`set_target`: 100 times on 8 environments, or 80")
def _(size):
    wrap = partial(rba_gym.RBARewardWrapper, model=rba_gym.load("lane-change"), target=TARGET)
    venv = make_vec_env(partial(gym.make, LANE), 8 * size, wrapper_class=wrap)
    return lambda: [rba_gym.set_target(venv, {"gap": x}) for x in np.linspace(0, 1, 100)]


@case("`relabel_replay_buffer`: 20,000 steps")
def _(size):
    venv = rba_gym.RBAVecEnvWrapper(make_vec_env(partial(gym.make, LANE), 8), "lane-change", TARGET)
    agent = SAC("MlpPolicy", venv, learning_starts=10**9).learn(20_000 * size)
    return partial(rba_gym.relabel_replay_buffer, agent)


@case("`train` from scratch: 100,000 steps")
def _(size):
    return partial(rba_gym.train, LANE, "lane-change", TARGET, steps=100_000 * size)


@case("`train` from 400 clips: 50,000 steps")
def _(size):
    _, clips, _, model = lane(400 * size)
    return partial(rba_gym.train, LANE, model, clips=clips, steps=50_000 * size)


@case("`Agent.load`, `evaluate`, `verdict`, `save`: 100 episodes")
def _(size):
    def work():
        agent = Agent.load("lane-change")
        rba_gym.verdict(rba_gym.evaluate(agent, TARGET, episodes=100 * size))
        agent.save("agent")

    return work


def steered(source, rounds):
    steering = rba_gym.Steering(source)
    for turn in range(rounds):
        steering.behaviour()
        steering.feedback({"gap": "less" if turn % 3 else "more"})
        steering.save("session")


@case("`Steering` an agent: 10 rounds")
def _(size):
    return partial(steered, Agent.load("lane-change"), 10 * size)


@case("`Library` of 400 clips: 10 rounds")
def _(size):
    _, clips, _, model = lane(400 * size)
    return lambda: steered(rba_gym.Library(model, clips), 10)


@case("`refine`: 400 clips, 40 questions each, no PPO steps")
def _(size):
    chain, clips, labels, model = lane(400 * size)
    labeller = chain.labeller(clips, 0)
    return partial(rba_gym.refine, LANE, model, clips, labels, labeller, budget=40 * size, steps=0)


@case("`grow`: 150 episodes, 20,000 steps")
def _(size):
    chain = chain_of("lane-change")
    labeller, policy = rba_gym.SimulatedLabeller(chain.measures), chain.policies(0)[0]
    options = {"episodes": 150 * size, "steps": 20_000 * size}
    return partial(rba_gym.grow, LANE, labeller, list(chain.measures), policy, **options)


@case("`train_on_preferences`: 40 questions, 2 rounds, 30,000 steps")
def _(size):
    labeller = rba_gym.SimulatedLabeller({"better": lambda c: c.infos["native_reward"].sum()})
    options = {"budget": 40 * size, "rounds": 2 * size, "steps": 30_000 * size}
    return partial(rba_gym.train_on_preferences, "Pendulum-v1", labeller, **options)


@case("`sweep`: 25 targets, no PPO steps")
def _(size):
    _, clips, _, model = lane(400)
    options = {"out": "out", "clips": clips, "steps": 0, "workers": 1}
    return partial(rba_gym.sweep, LANE, model, samples=25 * size, **options)


def solving(solver, reach, size):
    """Two actions with three outcomes each, at most `reach` of the states away; γ = 0.99."""
    rng, states = np.random.default_rng(0), 10_000 * size
    reach = max(2, int(reach * states))
    state, action = np.repeat(np.arange(states), 6), np.tile([0, 0, 0, 1, 1, 1], states)
    successor = (state + rng.integers(-reach, reach + 1, len(state))) % states
    chances, rewards = rng.dirichlet([1, 1, 1], 2 * states).ravel(), rng.normal(size=len(state))
    ends = rng.random(len(state)) < 0.001
    mdp = tabular.FiniteMDP(state, action, chances, successor, rewards, ends, np.eye(1, states)[0])
    return partial(getattr(tabular, solver), mdp, gamma=0.99)


for solver in ("policy_values", "policy_iteration", "value_iteration"):
    for shape, reach in (("in a ring", 0), ("well mixed", 0.5)):
        case(f"`{solver}`: 10,000 states {shape}")(partial(solving, solver, reach))

for name, line in {
    "`rba-gym --help`": lambda size: "--help",
    "`rba-gym collect`: 100 episodes": lambda size: f"collect Pendulum-v1 --episodes {100 * size}",
    "`rba-gym train`: 30,000 steps": lambda size: (
        f"train {LANE} lane-change --steps {30_000 * size}"
    ),
    "`rba-gym evaluate`: 10 episodes": lambda size: (
        f"evaluate lane-change --target gap=0.7 --episodes {10 * size}"
    ),
    "`rba-gym run`: 20,000 steps a target": lambda size: f"run {RECIPE} --steps {20_000 * size}",
    "`rba-gym sweep`: 25 targets": lambda size: (
        f"sweep {RECIPE} --samples {25 * size} --steps 1 --workers 1"
    ),
}.items():
    case(name)(lambda size, line=line: command(line(size)))


@case("`rba-gym import`: 100,000 steps")
def _(size):
    write_log(100_000 * size)
    return command("import log.csv")


@case("`rba-gym fit`: 400 clips, 400 labels")
def _(size):
    clips, labels = labelled(400 * size, 400 * size)
    clips.save("clips.rba")
    labels.write_csv("labels.csv")
    return command("fit clips.rba labels.csv")


@case("`rba-gym steer`: 5 rounds")
def _(size):
    return command("steer lane-change", "more gap\nless gap\n" * (5 * size // 2) + "done\n")


def measure(name, size):
    """Processor seconds, and peak GB with the libraries and the inputs."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        work = CASES[name](size)
        start = sum(os.times()[:4])
        work()
        seconds = sum(os.times()[:4]) - start
    who = resource.RUSAGE_CHILDREN if "rba-gym" in name else resource.RUSAGE_SELF
    return seconds, resource.getrusage(who).ru_maxrss / 2**20


def forked(name, size):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, name, size).result()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rba_gym.train(LANE, "lane-change", steps=1)  # Loads what is loaded on first use.
    rows = []
    for name in (x for x in CASES if any(word in x for word in sys.argv[1:] or [""])):
        seconds, memory = zip(forked(name, 1), forked(name, 10), strict=True)
        rows.append([name, *(f"{x:.2f}" for x in (*seconds, *memory))])
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table(["Work at the usual size", "Seconds", "At 10×", "Peak GB", "At 10×"], rows)
