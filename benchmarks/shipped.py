"""Rebuild every shipped model and agent from its recipe: `make models`."""

from dataclasses import replace

from common import TASKS, chain_of

from rba_gym.agents.agent import SHIPPED_AGENTS
from rba_gym.attributes.model import SHIPPED
from rba_gym.attributes.sample import SAMPLE
from rba_gym.rewards import distil_global, fit_local

SEED, STEPS = 0, 400_000

for name in ("student", *TASKS):
    chain = chain_of(name)
    clips = chain.corpus(SEED)
    plain = chain.fit(clips, chain.label(clips, SEED), SEED)
    model = distil_global(fit_local(plain, clips.reference(), seed=SEED), clips, SEED)
    # It holds both rewards that would be trained on its sample of the corpus.
    model = replace(model, extras={k: v for k, v in model.extras.items() if SAMPLE not in k})
    model.save(SHIPPED / f"{name}.rba")
    chain.train(model, None, SEED, clips=clips, steps=STEPS).save(SHIPPED_AGENTS / f"{name}.rba")
    print(name, model)
