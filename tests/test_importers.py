import warnings
from types import SimpleNamespace

import gymnasium as gym
import h5py
import minari
import numpy as np
import pandas as pd
import pytest
from minari.data_collector import EpisodeBuffer
from toys import Drift, Sampled, all_spaces, pace

import rba_gym
from rba_gym import Clips, Labels, import_clips


@pytest.fixture(scope="module")
def episodes():
    return rba_gym.collect(lambda: Drift(None), episodes=6)


def assert_same(found, episodes, shorter=0):
    assert len(found) == len(episodes)
    for ours, theirs in zip(found, episodes, strict=True):
        steps = len(theirs) - shorter
        np.testing.assert_allclose(ours.observations, theirs.observations[: steps + 1], rtol=1e-6)
        np.testing.assert_allclose(ours.actions, theirs.actions[:steps], rtol=1e-6)
        assert ours.infos["native_reward"].tolist() == [1] * steps


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_data_set_with_dict_observations_keeps_its_episodes(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = Sampled(all_spaces()["dict"], gym.spaces.Discrete(3), steps=4)
    clips = rba_gym.collect(env, episodes=3)
    buffers = [
        EpisodeBuffer(
            observations=clip.observations,
            actions=clip.actions,
            rewards=[0.5] * 4,
            terminations=[False] * 4,
            truncations=[False] * 3 + [True],
            infos={"is_success": np.array([0, 0, 0, 0, number % 2], bool)},
        )
        for number, clip in enumerate(clips)
    ]
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    dataset = minari.create_dataset_from_buffers("toy/dict-v0", buffers, **spaces)
    for source in (dataset, "toy/dict-v0", tmp_path / "toy/dict-v0"):
        found = import_clips(source)
        assert found.ids == clips.ids
        assert [clip.ending for clip in found] == [(4, False, x) for x in (False, True, False)]


def test_imitations_trajectories_and_file_are_read_without_its_pickle(episodes, tmp_path):
    listed = [
        SimpleNamespace(obs=c.observations, acts=c.actions, rews=np.ones(len(c))) for c in episodes
    ]
    assert_same(import_clips(listed), episodes)
    joined = {key: np.concatenate([vars(t)[key] for t in listed]) for key in vars(listed[0])}
    cuts = np.cumsum([len(clip) for clip in episodes])[:-1]
    np.savez(tmp_path / "a.npz", **joined, indices=cuts, infos=np.array([{}], object))
    assert_same(import_clips(tmp_path / "a.npz"), episodes)
    np.savez(tmp_path / "b.npz", obs=np.array([{}], object))
    with pytest.raises(ValueError, match="pickled"):
        import_clips(tmp_path / "b.npz")


def test_d4rl_arrays_are_cut_at_endings_and_at_jumps(episodes, tmp_path):
    def joined(part):
        return np.concatenate([part(clip) for clip in episodes])

    def last(clip):
        return np.arange(len(clip)) == len(clip) - 1

    arrays = {
        "observations": joined(lambda clip: clip.observations[:-1]),
        "actions": joined(lambda clip: clip.actions),
        "rewards": joined(lambda clip: np.ones(len(clip))),
        "terminals": joined(lambda clip: last(clip) & clip.ending.terminated),
    }
    whole = import_clips(
        {**arrays, "next_observations": joined(lambda c: c.observations[1:]) + np.float64(1e-9)}
    )
    assert_same(whole, episodes)
    assert [clip.ending for clip in whole] == [clip.ending for clip in episodes]
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({**arrays, "timeouts": joined(last)})
    assert_same(import_clips(tmp_path / "a.hdf5"), episodes, shorter=1)


@pytest.fixture(scope="module")
def log(episodes):
    rows = [
        [number, step, *state, *action, 1.0, "note"]
        for number, clip in enumerate(episodes)
        for step, (state, action) in enumerate(
            zip(clip.observations, [*clip.actions, (np.nan, np.nan)], strict=True)
        )
    ]
    names = ["Episode", "step", "x", "ý", "p", "q", "action_0", "action_1", "reward", "comment"]
    return pd.DataFrame(rows, columns=names).sort_values("step", kind="stable")


@pytest.mark.parametrize(
    "save",
    [
        lambda log: log.to_csv(index=False),
        lambda log: log.to_csv(),
        lambda log: log.to_csv(index=False, decimal=","),
        lambda log: (
            "\ufeffRun 7\r\n\r\n" + log.to_csv(index=False, sep=";", decimal=",") + ";;\n\n"
        ),
        lambda log: log.rename(columns=lambda x: f" {x.upper()} ").to_csv(index=False, sep="\t"),
    ],
)
def test_an_interleaved_log_reads_the_same_however_it_was_saved(log, episodes, save, tmp_path):
    (tmp_path / "log.csv").write_bytes(save(log).encode())
    assert_same(import_clips(tmp_path / "log.csv"), episodes)


def test_parquet_with_vector_cells_and_chosen_columns(log, episodes, tmp_path):
    packed = log.drop(columns=["x", "ý", "p", "q"]).assign(obs=list(log.iloc[:, 2:6].to_numpy()))
    assert_same(import_clips(packed), episodes)
    packed.to_parquet(tmp_path / "log.parquet")
    assert_same(import_clips(tmp_path / "log.parquet"), episodes)
    clip = import_clips(log, observations=["Ý"], actions=[])[0]
    assert clip.actions is None
    np.testing.assert_allclose(clip.observations[:, 0], episodes[0].observations[:, 1])
    np.testing.assert_allclose(clip.infos["x"], episodes[0].observations[:-1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run,x\n1,2\n", "no header row with the columns episode"),
        ("episode,x\n1,0.5\n1,oops\n", "Row 3 .* 'oops' under 'x'"),
        ('episode,x\n1,0.5\n1,"1,234"\n', "Row 3 .* thousands"),
        ('episode,x\n1,999\n1,"1,000"\n', "Row 3 .* thousands"),
        ("episode;x\n1;999\n1;1.000\n", "Row 3 .* thousands"),
        ("episode;x;y\n1;0;1.200,5\n1;1;1.300,5\n", "Row 2 .* thousands"),
        ("episode;x;terminated\n1;5;\n1;6;WAHR\n", "Row 3 .* 'WAHR'"),
        ("episode,x\n1,0,5\n1,0,7\n", "Row 2 .* longer than the header"),
        ("episode,x\n1,0,5,6\n1,0,7,8\n", "longer than the header"),
        ("episode,step,x\n1,0,5\n1,1,6\n1,0,7\n", "Row 4 .* repeats a step"),
        ("episode,x\n1,5\n,6\n", "Row 3 .* no episode"),
    ],
)
def test_an_ambiguous_log_names_the_row_and_the_cause(text, message, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        import_clips(tmp_path / "log.csv")


def test_episode_names_stay_text_dates_order_rows_and_ids_follow_content(tmp_path):
    def read(last):
        rows = ["episode;time;x", f"1.1;2020-01-02;{last}", "1.1;2020-01-01;0.5"]
        (tmp_path / "log.csv").write_text(
            "\n".join([*rows, "1.10;2020-01-01;7", "1.10;2020-01-02;8"])
        )
        return import_clips(tmp_path / "log.csv")

    first, second = read(1), read(2)
    assert [clip.observations.ravel().tolist() for clip in first] == [[0.5, 1], [7, 8]]
    assert len(first + second) == 3


def test_recordings_with_no_environment_are_fitted_and_scored(clips):
    rows = [(n, *state) for n, clip in enumerate(clips) for state in clip.observations]
    found = import_clips(pd.DataFrame(rows, columns=["episode", *"abcd"]))
    model = rba_gym.fit(found, rba_gym.SimulatedLabeller({"pace": pace}).label(found), guide=False)
    assert np.corrcoef(model.scores(found)[:, 0], list(map(pace, clips)))[0, 1] > 0.99


def test_fit_points_out_circles_and_separate_groups_but_not_random_pairs(clips, labels):
    def said(rows):
        with warnings.catch_warnings(record=True, action="always") as caught:
            rba_gym.fit(few, Labels.from_pairs(("x", a, b, "a") for a, b in rows), guide=False)
        return " ".join(str(warning.message) for warning in caught)

    few = Clips.from_arrays([clip.observations for clip in clips[:12:2]], ids=list("abcdef"))
    assert "in a circle, such as (a, b, c)" in said(["ab", "bc", "ca", "cd"])
    assert "never compared with each other, such as (a, b, c) and (d, e, f)" in said(
        ["ab", "bc", "de", "ef"]
    )
    with warnings.catch_warnings(action="error"):
        rba_gym.fit(clips, labels, guide=False)


def test_arrays_of_another_kind_are_named_and_take_no_columns(tmp_path):
    np.savez(path := tmp_path / "x.npz", states=np.zeros((4, 2)), dones=np.zeros(4))
    with pytest.raises(ValueError, match=r"Found the arrays \['states', 'dones'\]"):
        rba_gym.import_clips(path)
    with pytest.raises(ValueError, match="Only a log has columns"):
        rba_gym.import_clips(path, observations=["states"])
