"""The tables and the plot of docs/results.md, from whatever benchmarks/hits.py has finished."""

import pandas as pd
from common import ROOT, SEEDS, chain_of, corpus, print_table
from hits import MAIN, NOISY, SUITES, UNTOUCHED
from matplotlib.figure import Figure

from rba_gym.recipes.plots import save_figure
from rba_gym.sweeps.job import Result

KEYS = ["path", "recipe", "variant", "wrong"]
HIT = {"plain": "coarse_hit", "train": "fine_hit"}
done = {run for suite in SUITES.values() for run in suite if run.file.exists()}
rows = pd.concat(
    Result.load(run.file).table.drop(columns="target").assign(**run._asdict()) for run in done
)
groups = dict(iter(rows.groupby(KEYS)))


def cell(path, recipe, variant="ours", wrong=0.0):
    """The path's hit rate, each seed's, and the mean true error."""
    if (found := groups.get((path, recipe, variant, wrong))) is None:
        return "–"
    seeds = " ".join(f"{100 * x:.0f}" for x in found.groupby("seed")[HIT[path]].mean())
    return f"**{found[HIT[path]].mean():.0%}** ({seeds}) {100 * found.error.mean():.1f}"


def mean(path, recipes, variant, wrong):
    keys = [(path, recipe, variant, wrong) for recipe in recipes]
    if not all(key in groups for key in keys):
        return "–"
    means = pd.DataFrame(groups[key][[HIT[path], "error"]].mean() for key in keys).mean()
    return f"**{means[HIT[path]]:.0%}** {100 * means.error:.1f}"


for path in HIT:
    cases = [("ours", 0.0), ("ours", 0.1), ("clone", 0.0)][: 2 + (path == "train")]
    table = []
    for recipe in (*MAIN, "Mean", *UNTOUCHED, *(NOISY if path == "train" else ())):
        ours = rows[(rows.path == path) & (rows.recipe == recipe) & (rows.variant == "ours")]
        if recipe == "Mean":
            table.append([recipe, *(mean(path, MAIN, *case) for case in cases), "", "", ""])
        else:
            other = ours["fine_hit" if path == "plain" else "coarse_hit"].mean()
            cells = [cell(path, recipe, *case) for case in cases]
            sampling = ours.groupby(["seed", "wrong"]).samples.max()
            extra = f"{other:.0%}", f"{sampling.sum()}/{len(sampling)}", f"{ours.seconds.max():.0f}"
            table.append([recipe, *cells, *extra])
    names = [f"{v.title()}, {'10% wrong' if w else 'clean'}" for v, w in cases]
    other = "Fine" if path == "plain" else "Coarse"
    print_table([path, *names, other, "Sample", "Slowest (s)"], table)

for suite in ("baselines", "ablations", "off-policy", "labels"):
    cases = dict.fromkeys((run.path, run.recipe, run.variant, run.wrong) for run in SUITES[suite])
    cases = [case for case in cases if case in groups and groups[case].seed.nunique() == 3]
    table = [[p, r, v, f"{w:.0%}", cell(p, r, v, w), cell(p, r, "ours", w)] for p, r, v, w in cases]
    print_table(["Path", "Recipe", suite, "Wrong labels", "Variant", "Ours"], table)

table = []
for recipe in ("hopper", "walker2d"):
    chain, ratios = chain_of(recipe), []
    for seed in SEEDS[:3]:
        clips = corpus(recipe, seed)[0]
        first = set(list(dict.fromkeys(c.episode for c in clips))[: chain.recipe.corpus.episodes])
        narrow, wide = chain.truth(clips[[c.episode in first for c in clips]]), chain.truth(clips)
        ratios.append(
            {name: f"{wide.range(name) / narrow.range(name):.2f}" for name in chain.measures}
        )
    table += [[recipe, name, ", ".join(column)] for name, column in pd.DataFrame(ratios).items()]
print_table(["Recipe", "Attribute", "Range after widening / before, by seed"], table)

plain = rows[rows.path == "plain"]
bands = pd.cut(
    plain.coarse_hit, [-1, 0.49, 0.79, 1], labels=["under 50%", "between", "80% or more"]
)
print(pd.crosstab(bands, plain.trusted), end="\n\n")
ours = rows[(rows.path == "train") & (rows.variant != "clone")]
print(pd.crosstab(ours.coarse_hit, ours.trusted))

figure = Figure(figsize=(5.5, 3.4), dpi=120, layout="constrained")
axes = figure.add_subplot()
counts = {"25 labels": 25, "50 labels": 50, "100 labels": 100, "ours": 200, "400 labels": 400}
for recipe in dict.fromkeys(run.recipe for run in SUITES["labels"]):
    found = plain[(plain.recipe == recipe) & (plain.wrong > 0) & plain.variant.isin(counts)]
    hits = found.groupby(found.variant.map(counts)).coarse_hit.mean()
    axes.plot(hits.index, 100 * hits, "o-", label=recipe)
axes.set(xscale="log", ylim=(-3, 103), ylabel="coarse hits of plain PPO (%)")
axes.set_xlabel("simulated labels per attribute, 10% of them wrong")
axes.set_xticks(list(counts.values()), list(map(str, counts.values())))
axes.minorticks_off()
axes.legend(frameon=False)
save_figure(figure, ROOT / "docs" / "images" / "labels.png")
