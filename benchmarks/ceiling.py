"""The ceiling: the same reward and training, on a model that is handed the true attributes.

Each step's part of each true attribute is appended to the observation, and the model reads it.
"""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np

from rba_gym import Clip, Clips, Truth
from rba_gym.attributes.guide import fit_guide
from rba_gym.attributes.hindsight import fit_settling
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.terms import ONE, Factor, Pool, Term, Terms
from rba_gym.data.layout import Layout
from rba_gym.sweeps.job import Setup


class TrueSteps:
    """A step's own value for an ongoing attribute, and its change for a whole-episode one."""

    def __init__(self, measures, episodic):
        self.measures, self.episodic, self.last = measures, episodic, 0.0

    def __call__(self, before, action, after, info):
        infos = {name: np.array([value]) for name, value in info.items()}
        step = Clip("", 1, np.array([before, after]), action[None], infos)
        values = np.array([measure(step) for measure in self.measures.values()])
        part, self.last = values - self.last, values * self.episodic
        return part


class Revealing(gym.Wrapper):
    def __init__(self, make, steps):
        super().__init__(make())
        self.make_steps, self.count = steps, len(steps().measures)
        size = self.env.observation_space.shape[0] + self.count
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), float)

    def reset(self, **options):
        self.before, info = self.env.reset(**options)
        self.steps = self.make_steps()
        return np.append(self.before, np.zeros(self.count)), info

    def step(self, action):
        after, *rest = self.env.step(action)
        part, self.before = self.steps(self.before, action, after, rest[-1]), after
        return np.append(after, part), *rest


def with_true_model(setup):
    model, measures = setup.model, setup.truth.measures
    steps = partial(TrueSteps, measures, model.timing.episodic)
    env, count = partial(Revealing, setup.env, steps), len(measures)

    def revealed(clip):
        part, seen = steps(), clip.observations
        parts = [
            part(seen[t], action, seen[t + 1], {k: v[t] for k, v in clip.infos.items()})
            for t, action in enumerate(clip.actions)
        ]
        return replace(clip, observations=np.hstack([seen, [np.zeros(count), *parts]]))

    layout = Layout.of_space(env().observation_space)
    clips = Clips(map(revealed, setup.clips), layout, setup.clips.action_layout)
    good, inputs = clips.reference(), Inputs(layout, clips.action_layout)
    pool = Pool.SUM if model.timing.episodic else Pool.MEAN
    columns = range(layout.width - count, layout.width)
    terms = Terms.of([*(Term(Factor.of(i), ONE, pool) for i in columns), Term(ONE)], inputs.width)
    pooled = terms.of_clips(inputs, good)
    weights = np.vstack([np.eye(count), -pooled[:, :-1].min(axis=0)]) / np.ptp(pooled, axis=0)[:-1]
    scores = pooled @ weights
    exact = replace(
        model,
        inputs=inputs,
        terms=terms,
        members=weights[None],
        shares=np.ones((1, count)),
        reference_scores=scores,
        settling=fit_settling(good, scores) * (not model.timing.episodic),
        guide=fit_guide(inputs, good, scores, model.timing.episodic, np.random.default_rng(0)),
    )
    return Setup(env, exact, clips, Truth.of(measures, good, setup.truth.success))
