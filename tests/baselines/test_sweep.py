from pathlib import Path

import pandas as pd
import pytest
import tomli_w

import marl_baselines
from marl_baselines import UserError
from marl_baselines.analysis.curves import labels_of
from marl_baselines.cli import main
from marl_baselines.config_file import read_experiment
from marl_baselines.experiment import Experiment
from support.learning import SMALL, final, scores, train

GRID = {"gamma": [0.5, 0.9], "hidden": [[8], [4, 4]], "env_options": {"rules": ["v1", "v4"]}}


def sweep_file(tmp_path, grid=GRID, **options):
    file = tmp_path / "sweep.toml"
    file.write_text(tomli_w.dumps(SMALL | options | {"grid": grid}))
    return file


def sweep(tmp_path, grid=GRID, **options):
    return marl_baselines.sweep(sweep_file(tmp_path, grid, **options), tmp_path / "out", quiet=True)


def test_each_point_trains_as_it_would_alone(tmp_path):
    folder = sweep(tmp_path)
    table = marl_baselines.report(folder, mode="greedy")
    assert set(table["env"]) == {f"Foraging-5x5-2p-1f-v4 rules={rules}" for rules in ("v1", "v4")}
    assert len(set(table["settings"])) == 4
    assert list(folder.checkpoints.iterdir()) == []
    alone = train(tmp_path / "alone", gamma=0.9, hidden=[8], env_options={"rules": "v1"})
    point = folder.metrics().query("variant == 'env_options.rules=v1 gamma=0.9 hidden=[8]'")
    assert point["mean_q"].iloc[-1] == pytest.approx(final(alone, metric="mean_q")[0], rel=1e-4)
    policy = marl_baselines.load_policy(folder, variant="hidden=[4,4] gamma=0.9")
    assert (policy.run.config.hidden, policy.run.config.gamma) == ((4, 4), 0.9)


def test_finished_work_is_never_redone_when_the_sweep_grows(tmp_path):
    first = sweep(tmp_path, {"gamma": [0.5]})
    rows, (policy,) = first.metrics(), first.policies.iterdir()
    written = policy.stat().st_mtime_ns
    for _ in range(2):
        grown = sweep(tmp_path, {"gamma": [0.9, 0.5], "explore": ["epsilon", "gumbel"]}, seeds=2)
    assert policy.stat().st_mtime_ns == written
    assert len(list(grown.policies.iterdir())) == 8
    kept = grown.metrics().query("variant == 'gamma=0.5' and seed == 0 and explore == 'epsilon'")
    # A column whose figures all happen to be whole is read as integers.
    pd.testing.assert_frame_equal(
        kept.reset_index(drop=True), rows, check_dtype=False, check_exact=True
    )
    assert marl_baselines.resume(grown, quiet=True).metrics().equals(grown.metrics())


def test_a_report_parts_a_points_environment_from_its_other_settings():
    grid = {"env": ["A-v0"], "env_options.rules": ["a b=c"], "hidden": [[8, 8]]}
    experiment = Experiment("maddpg", {"env_options": {"sight": 2}}, grid)
    (variant,) = experiment.variants
    assert labels_of(experiment, variant) == ("A-v0 sight=2 rules=a b=c", "hidden=[8,8]")


@pytest.mark.parametrize(
    ("grid", "options", "named"),
    [
        ({"gamma": [0.9]}, {}, "no longer asked for"),
        ({"gamma": [0.5]}, {"tau": 0.5}, "tau=0.05, not"),
    ],
)
def test_a_sweep_that_would_change_finished_runs_is_refused(tmp_path, grid, options, named):
    before = scores(sweep(tmp_path, {"gamma": [0.5]}))
    with pytest.raises(UserError, match=named):
        sweep(tmp_path, grid, **options)
    assert scores(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("grid", "named"),
    [
        ({"per_alpha": [0.6, 0.8]}, "does nothing unless prioritised"),
        ({"gama": [0.5]}, "did you mean 'gamma'"),
        ({"gamma": 0.5}, "list of values for gamma"),
        ({"gamma": [0.5, 2]}, "got 2"),
        ({"steps": [1000, 1e3]}, "steps=1000 twice"),
        ({"seeds": [1, 2]}, "cannot vary seeds"),
        ({"env": ["Foraging-5x5-2p-1f-v4", "Nowhere-v0"]}, "Nowhere-v0"),
        ({name: list(range(1, 1000)) for name in ("steps", "envs", "batch_size")}, "the limit"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(tmp_path, grid, named):
    with pytest.raises(UserError, match=named):
        sweep(tmp_path, grid)
    assert not (tmp_path / "out").exists()


def test_adding_seeds_to_a_trained_folder_keeps_its_state(tmp_path):
    train(tmp_path / "out")
    grown = marl_baselines.resume(sweep(tmp_path, {}, seeds=2), steps=900, quiet=True)
    assert len(final(grown)) == 2


def test_a_dry_run_prints_runs_and_memory_and_writes_nothing(tmp_path, capsys):
    main(["sweep", str(sweep_file(tmp_path)), "--out", str(tmp_path / "out"), "--dry-run"])
    *runs, summary = capsys.readouterr().out.splitlines()
    assert len(runs) == 8
    assert "Stacks: 4" in summary
    assert "GiB" in summary
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("table", "points"), [("5.3", 48), ("5.4", 6)])
def test_the_thesis_examples_hold_its_grids(table, points):
    experiment = read_experiment(Path(__file__).parents[2] / f"examples/thesis-table-{table}.toml")
    assert (len(experiment.variants), len(experiment.runs)) == (points, points * 20)
