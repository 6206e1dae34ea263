"""How far learned rewards, and agents trained on them, end up from the exact best policy."""

import numpy as np
from common import SEEDS, chain_of, corpus, print_table

from rba_gym import tabular
from rba_gym.envs.student import AMOUNTS, ATTRIBUTES
from rba_gym.rewards import distil_global

HORIZON, EPISODES, TARGETS = 30, 2_000, 2
chain = chain_of("student")
rows = []
for seed in SEEDS[:3]:
    clips, held_out = corpus("student", seed)
    truth = chain.truth(clips)
    model = distil_global(chain.fit(clips, chain.label(clips, seed), seed), clips, seed)
    ranges = np.array([truth.range(name) for name in ATTRIBUTES])
    # Most terms are plain study, which would be too easy a target.
    lively = [c for c in held_out if c.infos["sociability"][-1] and c.infos["distraction"][-1]]
    for clip in lively[:TARGETS]:
        target = truth.target_like(clip)
        wanted = np.array([truth.wanted(name, target[name]) for name in ATTRIBUTES])
        best = tabular.best_policy(chain.env(), AMOUNTS, wanted, HORIZON, ranges).expected
        found = [
            tabular.learned_optimum(chain.env(), AMOUNTS, model, target, HORIZON, reward).expected
            for reward in ("tracking", "global")
        ]
        for algorithm in ("ppo", "dqn"):
            agent = chain.train(model, target, seed, algorithm=algorithm, keep_best=False)
            episodes = agent.rollout(episodes=EPISODES, seed=seed)
            found.append([np.mean([c.infos[name][-1] for c in episodes]) for name in ATTRIBUTES])
        gaps = (np.abs(np.array(found) - best) / ranges).max(axis=1)
        rows.append([seed, *(", ".join(f"{x:.3g}" for x in v) for v in (wanted, best)), *gaps])
means = np.mean([row[3:] for row in rows], axis=0)
print_table(
    ["Seed", "Wanted", "LP's best", "`tracking` optimum", "`global` optimum", "PPO", "DQN"],
    [[*row[:3], *(f"{gap:.1%}" for gap in row[3:])] for row in [*rows, ["Mean", "", "", *means]]],
)
