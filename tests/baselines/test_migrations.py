"""Folders of formats 1 to 3 open under the names of format 4."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import tomllib

import marl_baselines
from marl_baselines import UserError
from marl_baselines.cli import main
from marl_baselines.experiment import Experiment, Run
from marl_baselines.migrations.names import former_name, renamed_rows
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import read_notes
from support.learning import scores

HERE = Path(__file__).parent
RENAMED = {
    "ippo": {"trace": "gae_lambda", "memory": "hidden_state"},
    "iql": {"memory": "hidden_state", "importance": "per_beta", "priority_power": "per_alpha"},
    "mf-ac": {"trace": "td_lambda"},
    "stateless-mf-q": {"memory": "forgetting_factor"},
}
# The renamed options sort to other places in these labels than they did.
LABELS = {
    "ippo": [("sample", f"gae_lambda={x} gamma=0.5") for x in (0.5, 0.8)],
    "iql": [("epsilon", f"hidden_state={x} lr=0.01 per_beta=0.5") for x in (2, 3)],
    "mf-ac": [("sample", "")],
    "stateless-mf-q": [("sample", f"forgetting_factor={x} mean_rate=0.1") for x in (0.5, 0.9)],
}
each_sweep = pytest.mark.parametrize("name", RENAMED)


@pytest.fixture
def old(tmp_path):
    """The sweep files and run folders that release 0.3 wrote."""
    shutil.unpack_archive(HERE / "sweeps-of-format-2.zip", tmp_path / "old")
    return tmp_path / "old"


def contents(path):
    files = (x for x in path.rglob("*") if x.is_file() and x.name not in (".lock", "curves.png"))
    return {file.relative_to(path): file.read_bytes() for file in files}


def labels(rows):
    return list(dict.fromkeys(zip(rows["explore"], rows["variant"], strict=True)))


def resume(folder, **options):
    return marl_baselines.resume(folder, quiet=True, **options)


def sweep(old, name, **more):
    """Run a stored sweep file again, with today's names."""
    text = (old / f"{name}.toml").read_text()
    for former, today in RENAMED[name].items():
        text = text.replace(f"\n{former} =", f"\n{today} =")
    table = tomllib.loads(text)
    table |= more | {"grid": table.get("grid", {}) | more.get("grid", {})}
    (file := old / "today.toml").write_text(tomli_w.dumps(table))
    return marl_baselines.sweep(file, old / name, quiet=True)


@each_sweep
def test_reading_gives_todays_names_and_writes_nothing(old, name):
    folder, before = RunFolder(old / name), contents(old)
    assert labels(folder.metrics()) == LABELS[name]
    runs = folder.experiment().runs
    assert [x for stack in folder.made_with()["stacks"] for x in stack["runs"]] == [
        x.name for x in runs
    ]
    for table in (marl_baselines.report(folder), marl_baselines.evaluate(folder, episodes=1)):
        assert set(table["explore"]) == {LABELS[name][0][0]}
        assert not any(f"{former}=" in table.to_csv() for former in RENAMED[name])
    assert marl_baselines.plot(folder).axes
    for explore, variant in LABELS[name]:
        assert (
            marl_baselines.load_policy(folder, explore=explore, variant=variant).run.variant
            == variant
        )
    assert contents(old) == before
    assert not (folder.path / ".lock").exists()


@each_sweep
def test_resuming_goes_on_from_the_checkpoints_and_renames_the_files(old, name):
    folder = RunFolder(old / name)
    logged = folder.metrics()
    rows = resume(folder, steps=48).metrics()
    assert rows.query("step <= 32").reset_index(drop=True)[list(logged)].equals(logged)
    theirs = pd.read_csv(old / f"{name}-extended.csv")
    assert (
        rows[["seed", "step", "mode"]].values.tolist()
        == theirs[["seed", "step", "mode"]].values.tolist()
    )
    assert labels(pd.read_csv(folder.metrics_file, keep_default_na=False)) == LABELS[name]

    recorded = tomllib.loads(folder.config_file.read_text())
    assert recorded["format"] == 4
    assert not RENAMED[name].keys() & {*recorded, *recorded.get("grid", {})}
    names = {run.name for run in folder.experiment().runs}
    firsts = {stack["runs"][0] for stack in recorded["made_with"]["stacks"]}
    assert {file.stem for file in folder.checkpoints.iterdir()} == firsts <= names
    assert firsts <= {file.stem for file in folder.policies.iterdir()} <= names
    for file in folder.checkpoints.iterdir():
        assert set(labels(pd.DataFrame(read_notes(file)["rows"]))) <= set(LABELS[name])
    if name == "ippo":  # each run's curve goes on in one folder
        events = {x.name: len(list(x.iterdir())) for x in folder.boards.iterdir()}
        assert events.keys() == names
        assert min(events.values()) >= 2


def test_the_values_of_renamed_options_are_kept(old):
    ippo, iql, mf_ac = (RunFolder(old / x).experiment().config for x in ("ippo", "iql", "mf-ac"))
    assert (ippo.hidden_state, iql.per_alpha, mf_ac.td_lambda) == (3, 0.7, 0.6)


@each_sweep
def test_a_finished_sweep_is_left_as_it_is(old, name):
    before = contents(old / name)
    assert contents(sweep(old, name).path) == before


@pytest.mark.parametrize(
    ("name", "option"), [("ippo", "gae_lambda"), ("stateless-mf-q", "forgetting_factor")]
)
def test_a_sweep_grows_and_redoes_nothing(old, name, option):
    folder = RunFolder(old / name)
    logged, runs = folder.metrics(), folder.experiment().runs
    policies = [file.read_bytes() for file, _ in folder.saved_policies(runs)]
    rows = sweep(old, name, grid={option: [*folder.experiment().grid[option], 0.95]}).metrics()
    assert len(labels(rows)) == 3
    assert rows.iloc[: len(logged)][list(logged)].equals(logged)
    assert [file.read_bytes() for file, _ in folder.saved_policies(runs)] == policies
    # The first stack was renamed, but its checkpoint still holds rows with the former labels.
    assert labels(resume(folder, steps=48).metrics()) == labels(rows)


def test_a_sweep_that_was_killed_takes_its_rows_from_the_checkpoints(old):
    folder = RunFolder(old / "ippo")
    logged = scores(folder)
    folder.metrics_file.write_text(folder.metrics_file.read_text().splitlines()[0] + "\n")
    assert scores(sweep(old, "ippo")) == logged


class Killed(BaseException):
    pass


@pytest.mark.parametrize("name", ["ippo", "stateless-mf-q"])
@pytest.mark.slow
def test_a_kill_before_any_change_to_a_file_loses_nothing(old, tmp_path, monkeypatch, name):
    monkeypatch.setattr("marl_baselines.analysis.summary.summarise", lambda folder: "")
    logged = RunFolder(old / name).metrics()
    whole = resume(shutil.copytree(old / name, tmp_path / "whole"), steps=48)

    def killed_after(changes, folder):
        left = count(changes, -1)

        def dying(move):
            def moved(*paths):
                if next(left) <= 0:
                    raise Killed
                return move(*paths)

            return moved

        with monkeypatch.context() as patch, suppress(Killed):
            for move in ("rename", "replace"):
                patch.setattr(os, move, dying(getattr(os, move)))
            resume(folder, steps=48)
            return False
        return True

    for changes in count():
        folder = RunFolder(shutil.copytree(old / name, tmp_path / str(changes)))
        if not killed_after(changes, folder):
            break
        assert folder.metrics().query("step <= 32").reset_index(drop=True).equals(logged)
        assert all(file.exists() for file, _ in folder.saved_policies(folder.experiment().runs))
        assert scores(resume(folder, steps=48)) == scores(whole)
        for part in ("policies", "resume", "tensorboard"):
            ours, theirs = ({x.name for x in y.path.glob(f"{part}/*")} for y in (folder, whole))
            assert ours == theirs
        assert contents(folder.policies) == contents(whole.policies)
    assert changes > 5


def test_an_old_config_starts_a_new_run(old, tmp_path):
    main(
        ["train", "mf-ac", "--config", str(old / "mf-ac/config.toml"), "--out", str(tmp_path / "a")]
    )
    config = RunFolder(tmp_path / "a").experiment().config
    assert (config.td_lambda, config.explore) == (0.6, ("sample",))


def test_an_old_config_that_has_both_names_is_refused(old):
    file = old / "mf-ac/config.toml"
    file.write_text("td_lambda = 0.1\n" + file.read_text())
    with pytest.raises(UserError, match="td_lambda is set twice, once by its former name trace"):
        marl_baselines.report(file.parent)


@each_sweep
def test_a_users_file_with_a_former_name_gets_a_hint(old, name):
    with pytest.raises(UserError, match=f"did you mean '({'|'.join(RENAMED[name].values())})'"):
        marl_baselines.sweep(old / f"{name}.toml", old / name)


def test_only_the_algorithms_own_option_is_renamed_in_a_label():
    grid = {
        "env_options.memory": [1],
        "env_options.text": ["a z=1"],
        "hidden_state": [8],
        "lr": [0.1],
    }
    (run,) = Experiment("ippo", {"env": "Any-v0"}, grid).runs
    then = Run(
        run.config, "gumbel", 0, "env_options.memory=1 env_options.text=a z=1 lr=0.1 memory=8"
    )
    assert former_name(run) == then.name
    today = [{"explore": "sample", "variant": run.variant}]
    assert renamed_rows([{"explore": "gumbel", "variant": then.variant}], run.config) == today
    assert renamed_rows(today, run.config) == today


@pytest.mark.parametrize("algorithm", ["maddpg", "masac"])
def test_actors_that_explore_by_gumbel_keep_that_label(algorithm):
    (run,) = Experiment(algorithm, {"env": "Any-v0", "explore": ["gumbel"]}).runs
    rows = [{"explore": "gumbel", "variant": ""}]
    assert (former_name(run), renamed_rows(rows, run.config)) == (run.name, rows)


def test_format_3_keeps_its_own_defaults_and_its_record_of_the_environment(tmp_path):
    shutil.unpack_archive(HERE / "networks-of-format-3.zip", tmp_path)
    for path in tmp_path.glob("*/run"):
        folder, stored = RunFolder(path), tomllib.loads((path / "config.toml").read_text())
        assert folder.env_records() == stored["made_with"]["envs"]
        for basis, options in stored["made_with"]["derived"].items():
            assert folder.experiment().derived[basis].items() >= options.items()
        assert (folder.experiment().config.network, folder.experiment().config.teams) == (
            "mlp",
            ("none",),
        )
    assert len(marl_baselines.evaluate(folder, episodes=1))  # which compares the traces


def test_the_migrations_import_no_torch():
    code = "import sys, marl_baselines.migrations; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
