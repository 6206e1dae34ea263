"""Clips from recordings that were made with other tools."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clips, Ending
from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.data.layout import Layout
from rba_gym.data.logs import LOG_SUFFIXES, from_log
from rba_gym.extras import require

_IMITATION = ("obs", "acts", "indices", "rews")
_D4RL = ("observations", "next_observations", "actions", "rewards", "terminals", "timeouts")


def import_clips(
    source: Any,
    *,
    window: int | None = None,
    episode: str = "episode",
    observations: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
) -> Clips:
    """Read recorded episodes. Nothing is unpickled or downloaded.

    Args:
        source: a Minari data set, its folder or its local id; `imitation` trajectories or their
            .npz; D4RL-style arrays in a dict, an .npz or an .hdf5; or a log with a row per step,
            as a CSV file, a Parquet file or a DataFrame.
        window: cut the episodes into clips of this many steps.
        episode, observations, actions: for a log, the columns to use. See docs/data.md.
    """
    suffix = Path(source).suffix.lower() if isinstance(source, str | PathLike) else None
    if suffix in LOG_SUFFIXES or hasattr(source, "columns"):
        clips = from_log(source, episode, observations, actions)
    elif observations is not None or actions is not None:
        raise ValueError(
            "Only a log has columns to choose. Leave out `observations` and `actions`."
        )
    elif suffix in (".npz", ".hdf5", ".h5") or isinstance(source, Mapping):
        arrays = source if suffix is None else _read_arrays(Path(source))
        clips = _from_imitation_arrays(arrays) if "obs" in arrays else _from_d4rl(arrays)
    elif suffix is not None or hasattr(source, "iterate_episodes"):
        clips = _from_minari(source)
    else:
        clips = _from_trajectories(source)
    return clips if window is None else clips.windows(window)


def _read_arrays(path: Path) -> dict[str, Any]:
    """None for the members that are not needed: `imitation` stores its infos as a pickle."""
    path.stat()
    try:
        zipped = path.suffix.lower() == ".npz"
        opener: Any = np.lib.npyio.NpzFile if zipped else require("h5py", "data").File
        with opener(path) as file:
            return {x: np.asarray(file[x]) if x in _IMITATION + _D4RL else None for x in file}
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{str(path)!r} is damaged, or holds pickled objects ({error}). Save it again, as "
            "plain arrays."
        ) from error


def _from_trajectories(trajectories: Iterable[Any]) -> Clips:
    """No endings are kept, since `imitation` also calls an episode terminal at a time limit."""
    try:
        listed = list(trajectories)
        states, moves = [t.obs for t in listed], [t.acts for t in listed]
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"Cannot import a {type(trajectories).__name__}. Give a path, a Minari data set, a "
            "dict of arrays, a DataFrame, or trajectories with `obs` and `acts`."
        ) from error
    infos = [{"native_reward": t.rews} if hasattr(t, "rews") else {} for t in listed]
    return Clips.from_arrays(states, moves, infos=infos)


def _from_imitation_arrays(arrays: Mapping[str, Array]) -> Clips:
    if missing := {"acts", "indices"} - set(arrays):
        raise ValueError(f"These arrays have `obs` but not {sorted(missing)}, as imitation's do.")
    cuts = np.asarray(arrays["indices"], int)
    states = np.split(arrays["obs"], cuts + np.arange(1, len(cuts) + 1))
    paid = np.split(arrays["rews"], cuts) if "rews" in arrays else []
    infos = [{"native_reward": rewards} for rewards in paid] or None
    return Clips.from_arrays(states, np.split(arrays["acts"], cuts), infos=infos)


def _from_d4rl(given: Mapping[str, Any]) -> Clips:
    arrays = {key: np.asarray(given[key]) for key in _D4RL if key in given}
    if "observations" not in arrays or not {"terminals", "timeouts"} & set(arrays):
        raise ValueError(
            f"Found the arrays {list(given)}. Give `observations` with `terminals` or `timeouts`, "
            "or imitation's `obs`, `acts` and `indices`."
        )
    if len({len(array) for array in arrays.values()}) > 1:
        raise ValueError(
            f"The arrays must have one length: { ({k: len(v) for k, v in arrays.items()}) }."
        )
    states, following = arrays["observations"], arrays.get("next_observations")
    terminals, timeouts = (
        arrays.get(key, np.zeros(len(states))).reshape(-1) > 0 for key in ("terminals", "timeouts")
    )
    ended = terminals | timeouts
    if following is not None:  # Such data sets often leave out the timeouts.
        ended[:-1] |= (
            (~np.isclose(following[:-1], states[1:], atol=1e-6))
            .reshape(len(states) - 1, -1)
            .any(axis=1)
        )
    stops = np.flatnonzero(np.append(ended[:-1], True)) + 1
    # Without the next observations, an episode's last action has no recorded result.
    spans = [(a, b - (following is None), b) for a, b in zip([0, *stops], stops, strict=False)]
    spans = [span for span in spans if span[1] > span[0]]
    return Clips.from_arrays(
        [
            states[a:c] if following is None else np.r_[states[a:c], following[c - 1 : c]]
            for a, _, c in spans
        ],
        [arrays["actions"][a:b] for a, b, _ in spans] if "actions" in arrays else None,
        infos=[
            {"native_reward": arrays["rewards"][a:b].ravel()} if "rewards" in arrays else {}
            for a, b, _ in spans
        ],
        endings=[Ending.of(b - a, terminals[c - 1]) for a, b, c in spans],
    )


def _from_minari(source: Any) -> Clips:
    if isinstance(source, str | PathLike):
        if Path(source).is_file() or (Path(source).suffix and not Path(source).is_dir()):
            raise ValueError(
                f"{str(source)!r} is of no known kind. Give a file ending in .npz, .hdf5, .csv, "
                ".tsv or .parquet, or a Minari data set's folder."
            )
        minari, folder = require("minari", "minari"), Path(source)
        if folder.is_dir():
            source = minari.MinariDataset(folder / "data" if (folder / "data").is_dir() else folder)
        else:
            source = minari.load_dataset(str(source))
    states, moves, infos, endings = [], [], [], []
    layout = Layout.of_space(source.observation_space)
    for episode in source.iterate_episodes():
        if len(layout.split(episode.observations)[0]) != len(episode) + 1:
            raise ValueError(f"Episode {episode.id} needs one more observation than it has steps.")
        # Minari's collector also stores the reset's info, in front.
        numbers = {
            name: values[-len(episode) :]
            for name, values in (episode.infos or {}).items()
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
            if values.shape in ((len(episode),), (len(episode) + 1,))
        }
        states.append(episode.observations)
        moves.append(episode.actions)
        infos.append({**numbers, "native_reward": episode.rewards})
        success = numbers.get(SUCCESS_KEY, [None])[-1]
        endings.append(Ending.of(len(episode), episode.terminations[-1], success))
    spaces = {"observation_space": source.observation_space, "action_space": source.action_space}
    return Clips.from_arrays(states, moves, infos=infos, endings=endings, **spaces)
