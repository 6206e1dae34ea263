"""The commands. Each imports what it needs when it runs, which keeps `--help` instant."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import rba_gym
from rba_gym.cli.arguments import (
    check_output,
    environment,
    listed,
    parse_target,
    read_clips_and_labels,
    recipe_chain,
)
from rba_gym.cli.display import say, show_corpus, show_model, show_results, show_sweep, show_verdict
from rba_gym.cli.options import File, Folder, Seed, Source, Steps, TargetText, app
from rba_gym.recipes import is_recipe


@app.command()
def demo(out: Folder = Path("runs/demo"), steps: Steps = None, seed: Seed = 0) -> None:
    """Learn two attributes of Pendulum, and train PPO to two targets."""
    run(Path(__file__).with_name("demo.toml"), out, steps, seed)


@app.command()
def collect(
    source: Source,
    out: File = Path("clips.rba"),
    policy: Annotated[
        list[str] | None, Option(help="An SB3 checkpoint, or 'random' (the default). Repeatable.")
    ] = None,
    episodes: Annotated[int | None, Option(min=1, help="How many; 100 by default.")] = None,
    window: Annotated[int | None, Option(min=1, help="Cut clips of this many steps.")] = None,
    noise: Annotated[list[float] | None, Option(min=0, help="Action noise. Repeatable.")] = None,
    labels: Annotated[Path | None, Option(help="Also write a recipe's simulated labels.")] = None,
    trust_checkpoints: Annotated[bool, Option(help="Allow unpickling checkpoints.")] = False,
    seed: Seed = 0,
) -> None:
    """Record clips from an environment."""
    from rba_gym.data.labellers import check_only_simulated, write_simulated

    check_output(out, source, *(policy or []))
    options = _given(episodes=episodes, window=window, noise=noise)
    if is_recipe(source):
        if policy:
            raise ValueError("A recipe names its own policies. Drop --policy, or give an id.")
        if labels:
            check_output(labels, source, out)
            check_only_simulated(labels)
        chain = recipe_chain(source)
        chain.recipe.corpus = chain.recipe.corpus.model_copy(update=options)
        clips = chain.corpus(seed)
    elif labels:
        raise ValueError("Simulated labels need a recipe's true attributes. Drop --labels.")
    else:
        options |= {"seed": seed, "trust_checkpoints": trust_checkpoints}
        clips = rba_gym.collect(source, policy, **options)
    clips.save(out)
    played = "" if policy or is_recipe(source) else " of random play"
    say(f"Wrote {len(clips)} clips{played} to {out}")
    show_corpus(clips)
    if labels:
        write_simulated(chain.label(clips, seed), labels)
        say(f"Wrote simulated labels to {labels}")


@app.command("import")
def import_clips(
    source: Annotated[str, Argument(help="A .csv, .parquet, .npz or .hdf5, or a Minari data set.")],
    out: File = Path("clips.rba"),
    window: Annotated[int | None, Option(min=1, help="Cut clips of this many steps.")] = None,
    episode: Annotated[str, Option(help="A log's episode column.")] = "episode",
    observations: Annotated[list[str] | None, Option(help="A log's columns, like x,y.")] = None,
    actions: Annotated[list[str] | None, Option(help="A log's action columns.")] = None,
) -> None:
    """Read clips from recordings that other tools made."""
    check_output(out, source)
    columns = _given(episode=episode, observations=listed(observations), actions=listed(actions))
    clips = rba_gym.import_clips(source, window=window, **columns)
    clips.save(out)
    say(f"Wrote {len(clips)} clips to {out}")
    say(f"Observations: {clips.observation_layout}. Actions: {clips.action_layout}.")


@app.command()
def fit(
    files: Annotated[
        list[Path],
        Argument(help="Clips, then label CSVs (attribute, a, b, stronger). One or more of each."),
    ],
    out: File = Path("model.rba"),
    reference: Annotated[
        str | None,
        Option(help="A model whose reference clips to keep, so targets keep their meaning."),
    ] = None,
    describe: Annotated[
        list[str] | None, Option(help="For steering by text: 'speed=how fast it runs'. Repeatable.")
    ] = None,
    distil: Annotated[bool, Option(help="Also train the paper's `global` reward now.")] = False,
    seed: Seed = 0,
) -> None:
    """Learn attributes from comparisons. Strengths are ranks among the clips that did not fail."""
    check_output(out, *files)
    corpus, comparisons = read_clips_and_labels(files)
    ranked = (
        rba_gym.load(reference).reference_in(corpus) if reference else corpus.without_failures()
    )
    described = dict(text.partition("=")[::2] for text in describe or [])
    model = rba_gym.fit(
        corpus,
        comparisons,
        seed,
        reference=ranked if len(ranked) > 1 else None,
        descriptions=described,
    )
    if distil:
        from rba_gym.rewards import distil_global

        model = distil_global(model, corpus, seed)
    model.save(out)
    show_model(model)
    say(f"Wrote {out}")


@app.command()
def train(
    source: Source,
    model: Annotated[str, Argument(help="A model's path, or a shipped model's name.")],
    target: TargetText = None,
    clips: Annotated[Path | None, Option(help="Start as a clone of these clips.")] = None,
    out: File = Path("agent.rba"),
    steps: Steps = None,
    algorithm: Annotated[str | None, Option(help="ppo (the default), sac, td3 or dqn.")] = None,
    reward: Annotated[str | None, Option(help="A reward plugin; tracking by default.")] = None,
    native_weight: Annotated[float, Option(help="How much native reward to add.")] = 0.0,
    checkpoint: Annotated[Path | None, Option(help="A file to resume from if interrupted.")] = None,
    tensorboard: Annotated[Path | None, Option(help="A folder for logs.")] = None,
    seed: Seed = 0,
) -> None:
    """Train an agent for one target or, without --target, for all of them."""
    check_output(out, source, model, clips, checkpoint)
    fitted, wanted = rba_gym.load(model), parse_target(target)
    options = _given(steps=steps, algorithm=algorithm, reward=reward, native_weight=native_weight)
    options |= _given(clips=clips, checkpoint=checkpoint, tensorboard=tensorboard)
    if is_recipe(source):
        agent = recipe_chain(source).train(fitted, wanted, seed, **options)
    else:
        agent = rba_gym.train(source, fitted, wanted, seed=seed, **options)
    agent.save(out)
    say(f"Wrote {out}")


@app.command()
def evaluate(
    agent: Annotated[str, Argument(help="An agent from `train`, or a shipped agent's name.")],
    target: TargetText = None,
    env: Annotated[str | None, Option(help="An id or a recipe, instead of the agent's.")] = None,
    recipe: Annotated[Path | None, Option(help="Judge by this recipe's true attributes.")] = None,
    clips: Annotated[Path | None, Option(help="With --recipe: the model's clips.")] = None,
    episodes: Annotated[int, Option(min=1, help="How many to judge.")] = 10,
    out: Annotated[Path | None, Option(help="A CSV for a row per episode.")] = None,
    ask: Annotated[Path | None, Option(help="A new folder for the clips to label next.")] = None,
    seed: Seed = 1000,
) -> None:
    """Compare what an agent does with what was asked of it, and say whether to trust it."""
    from rba_gym.agents.evaluation import play_and_judge
    from rba_gym.attributes.asking import write_questions
    from rba_gym.data.tables import write_table

    if (recipe is None) != (clips is None):
        raise ValueError("True values need both --recipe and --clips. Give both or neither.")
    if out:
        check_output(out, agent, recipe, clips)
    if ask and ask.exists():
        raise ValueError(f"{str(ask)!r} exists, and may hold answers. Name a new folder.")
    chain = recipe_chain(recipe) if recipe else None
    world = chain.env if chain and not env else environment(env)
    loaded, truth = rba_gym.Agent.load(agent, world), None
    if not (target or loaded.target):
        example = f"--target {loaded.model.attributes[0]}=0.8"
        raise ValueError(f"This agent takes any target. Give one, such as {example}.")
    if chain and clips:
        truth = chain.truth(rba_gym.Clips.load(clips), loaded.model)
    played, results = play_and_judge(loaded, [parse_target(target)], truth, episodes, seed)
    show_results(results)
    reported = played[0].ending.success is not None or bool(truth and truth.success)
    like_the_corpus = {
        True: "terminate",
        False: "last until the time limit",
        None: "end either way",
    }
    usual = f"{like_the_corpus[loaded.model.timing.terminates]}, as the corpus's episodes do"
    show_verdict(results, "succeed at the task" if reported else usual)
    if ask:
        write_questions(loaded.model, played, ask)
        new = shlex.join([str(ask / "clips.rba"), str(ask / "questions.csv")])
        say(f"To answer, give `label` your clips and then {new}. Give `fit` the new clips too.")
    if out:
        write_table(out, results.columns, results.itertuples(index=False))
        say(f"Wrote {out}")


@app.command()
def run(
    recipe: Annotated[Path, Argument(help="A recipe, such as envs/pendulum.toml.")],
    out: Annotated[
        Path | None, Option(help="The folder to write to; runs/NAME by default.")
    ] = None,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Do a recipe's whole chain: collect, label, fit, train and evaluate."""
    from rba_gym.recipes.running import run_recipe

    chain, out = recipe_chain(recipe), out or Path("runs", recipe.stem)
    chain.recipe.training.steps = steps or chain.recipe.training.steps
    say(f"{chain.env.id}, with {chain.recipe.labels.per_attribute} simulated labels per attribute")
    show_results(run_recipe(chain, out, seed, show_model))
    say(f"The plot is {out / 'results.png'}; the clips, labels, model and agents are beside it.")


@app.command()
def sweep(
    source: Source,
    model: Annotated[str | None, Argument(help="With an id: a model's path or name.")] = None,
    out: Folder = Path("runs/sweep"),
    grid: Annotated[int | None, Option(min=1, help="This many values per attribute.")] = None,
    samples: Annotated[int | None, Option(min=1, help="This many space-filling targets.")] = None,
    targets: Annotated[Path | None, Option(help="A CSV with a column per attribute.")] = None,
    clips: Annotated[Path | None, Option(help="With an id: the corpus to start from.")] = None,
    seeds: Annotated[int, Option(min=1, help="How many.")] = 1,
    algorithm: Annotated[list[str] | None, Option(help="Such as ppo,sac.")] = None,
    reward: Annotated[list[str] | None, Option(help="Such as tracking,global,native.")] = None,
    mode: Annotated[
        str, Option(help="conditioned, or fresh: an agent per target.")
    ] = "conditioned",
    steps: Steps = None,
    episodes: Annotated[int, Option(min=1, help="How many to judge at each target.")] = 5,
    workers: Annotated[
        int | None, Option(min=1, help="Processes; one per core by default.")
    ] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster to run on.")] = None,
) -> None:
    """Train and judge agents across targets. Repeat the command to resume."""
    options = _given(grid=grid, samples=samples, targets=targets, clips=clips, steps=steps)
    options |= _given(
        algorithms=listed(algorithm), rewards=listed(reward), workers=workers, ray=ray
    )
    table = rba_gym.sweep(
        source, model, out=out, seeds=seeds, mode=mode, episodes=episodes, **options
    )
    show_sweep(table)
    say(f"Wrote {out / 'results.csv'} and {out / 'report.html'}")
    raise typer.Exit(int((table["failure"] != "").any()))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
