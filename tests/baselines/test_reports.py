"""Reports on unlike, unfinished and damaged folders: each figure is right, or is named."""

import json
import math
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import marl_baselines
from marl_baselines import UserError
from marl_baselines.analysis.notes import ReportWarning
from marl_baselines.analysis.summary import summarise
from marl_baselines.cli import main
from marl_baselines.config.values import described
from marl_baselines.experiment import Experiment
from marl_baselines.runs import folder as folder_module
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import write_metrics
from support.learning import train

pytestmark = pytest.mark.filterwarnings("error::marl_baselines.analysis.notes.ReportWarning")

MODES = {"qmix": ["greedy", "noisy"], "mappo": ["sampled", "greedy"]}
TASKS = {"env": ["A-v0", "B-v0"]}


def rising(row):
    """A straight line in the step, which tells seeds and modes apart."""
    level = {"greedy": 0, "noisy": 10, "sampled": 20}[row["mode"]]
    return {"return": level + row["seed"] + row["step"] / 1000}


def made_up(path, algorithm="qmix", figures=rising, steps=(0, 100, 200), seeds=2, grid=(), **more):
    """Write a folder. `figures` gives a row's other columns, or None to leave the row out."""
    path.mkdir()
    folder, grid = RunFolder(path), dict(grid)
    options = {"env": "A-v0", "explore": ["epsilon"], "seeds": seeds} | more
    folder.record(Experiment(algorithm, options, grid), {})
    rows = []
    for point, seed, step, mode in product(
        product(*grid.values()), range(seeds), steps, MODES[algorithm]
    ):
        variant = described(dict(sorted(zip(grid, point, strict=True))))
        row = {"explore": "epsilon", "variant": variant, "seed": seed, "step": step, "mode": mode}
        if (found := figures(row)) is not None:
            rows.append(row | {"episodes": 1, "seconds": 0, "failed": False} | found)
    write_metrics(folder.metrics_file, rows)
    return folder


def run(capsys, *words):
    main([str(getattr(word, "path", word)) for word in words])
    printed = capsys.readouterr()
    assert all(line.startswith("marl: ") for line in printed.err.splitlines())
    return printed


def caption(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.texts)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


@pytest.fixture
def both(tmp_path):
    return [made_up(tmp_path / name, name, grid=TASKS) for name in ("mappo", "qmix")]


def test_a_plot_of_several_tasks_has_each_method_in_its_main_mode(both):
    with pytest.warns(ReportWarning, match="mappo greedy; qmix noisy"):
        figure = marl_baselines.plot(both)
    assert legend(figure) == ["mappo (sampled)", "qmix (greedy)"]
    assert "mappo greedy; qmix noisy" in caption(figure)
    ends = [[line.get_ydata()[-1] for line in panel.lines] for panel in figure.axes]
    np.testing.assert_allclose(ends, [[20.7, 0.7]] * 2)


def test_a_training_metric_is_drawn_for_methods_of_different_modes(tmp_path):
    def figures(row):
        return rising(row) | {"critic_loss": row["step"] or math.nan}

    folders = [made_up(tmp_path / name, name, figures) for name in MODES]
    (panel,) = marl_baselines.plot(folders, metric="critic_loss").axes
    assert (len(panel.lines), panel.get_title()) == (2, "training")


@pytest.mark.parametrize("command", ["report --json", "report --format marl-eval", "plot"])
def test_a_method_that_lacks_the_mode_is_named(both, capsys, command):
    name, *flags = command.split()
    out, err = run(capsys, name, *both, "--mode", "sampled", *flags)
    assert "no mode 'sampled' are left out: qmix epsilon on A-v0; qmix epsilon on B-v0" in err
    assert name == "plot" or json.loads(out)


def test_a_method_that_lacks_the_metric_is_named(tmp_path):
    folders = [made_up(tmp_path / "a", "mappo", lambda row: rising(row) | {"won": 1})]
    folders.append(made_up(tmp_path / "b"))
    with pytest.warns(ReportWarning, match="have no won.*qmix"):
        figure = marl_baselines.plot(folders, metric="won")
    assert legend(figure) == ["mappo"]
    assert re.search("have no won.*qmix", caption(figure))


def test_methods_and_panels_beyond_a_pictures_limits_are_named(tmp_path):
    def figures(row):
        return {"return": float(row["variant"].removeprefix("gamma="))}

    grid = {"gamma": [x / 100 for x in range(1, 13)]}
    with pytest.warns(ReportWarning, match=r"10 of 12 .*: gamma=0.02; gamma=0.01$"):
        figure = marl_baselines.plot(made_up(tmp_path / "a", figures=figures, grid=grid))
    assert len(legend(figure)) == 10
    folder = made_up(tmp_path / "b", grid={"env": [f"E{x}-v0" for x in range(32)]})
    with pytest.warns(ReportWarning, match="without: E30-v0; E31-v0$"):
        assert "E31-v0" in caption(marl_baselines.plot(folder, mode="greedy"))


def test_runs_with_no_evaluation_are_named(tmp_path):
    empty = made_up(tmp_path / "empty", figures=lambda row: None)
    begun = made_up(tmp_path / "begun", figures=lambda row: None if row["seed"] else rising(row))
    with pytest.warns(ReportWarning, match="2 of 2 in .*empty; 1 of 2 in .*begun"):
        assert marl_baselines.report([empty, begun])["seeds"].tolist() == [1, 1]
    with pytest.raises(UserError, match="no evaluation yet"):
        marl_baselines.report(empty)


def changed(seed, step, figures):
    def of(row):
        if (row["seed"], row["step"]) == (seed, step):
            return figures and rising(row) | figures
        return rising(row) | {"won": row["step"]}

    return of


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_last_return_that_is_not_finite_never_gives_way_to_an_earlier_one(tmp_path, bad):
    folder = made_up(tmp_path / "run", figures=changed(1, 200, {"return": bad}))
    with pytest.warns(ReportWarning, match="reward was not finite.*seed 1, step 200"):
        table = marl_baselines.report(folder, mode="greedy")
    assert table.loc[0, ["step", "seeds", "failed", "mean"]].tolist() == [200, 2, 1, 0.2]
    assert "reward was not finite" in summarise(folder)


@pytest.mark.parametrize(
    ("figures", "metric", "step", "remark"),
    [
        (changed(1, 200, None), "return", 100, "different steps.*100 of 200"),
        (changed(1, 200, {"won": math.inf}), "won", 100, "100 in place of 200"),
        (changed(1, 200, {"won": math.nan}), "won", 100, "100 in place of 200"),
        (changed(1, 0, {"return": math.nan}), "return", 200, "skipped.*step 0"),
    ],
)
def test_an_evaluation_that_a_figure_passes_over_is_named(tmp_path, figures, metric, step, remark):
    with pytest.warns(ReportWarning, match=remark):
        table = marl_baselines.report(made_up(tmp_path / "run", figures=figures), metric=metric)
    assert set(table["step"]) == {step}


@pytest.mark.parametrize("total", [0, 1])
def test_a_summary_shows_an_agents_return_only_where_the_sum_is_constant(tmp_path, total):
    def figures(row):
        own = 0.25 + row["step"] / 1000
        return {"return": total if "A-v0" in row["variant"] else 2 * own, "return_agent_0": own}

    folder = made_up(tmp_path / "run", figures=figures, grid=TASKS)
    shared, rivals = summarise(folder).split("env A-v0")
    assert ("0.900" in shared, "0.450" in shared, "0.450" in rivals) == (True, False, True)
    assert f"Returns sum to {total} here" in rivals
    with pytest.warns(ReportWarning, match="return_agent_0: A-v0$"):
        marl_baselines.report(folder)


def test_a_heading_gives_no_method_the_settings_of_another(tmp_path, capsys):
    folders = made_up(tmp_path / "a", grid={"gamma": [0.5]}), made_up(tmp_path / "b", "mappo")
    assert "gamma" not in run(capsys, "report", *folders).out.splitlines()[0]


def test_small_figures_do_not_read_as_0(tmp_path, capsys):
    folder = made_up(tmp_path / "a", figures=lambda row: {"return": 2.5e-11})
    assert "2.50e-11" in run(capsys, "report", folder).out
    assert json.loads(run(capsys, "report", folder, "--json").out)[0]["mean"] == 2.5e-11


def test_only_folders_that_hold_the_same_method_are_named_in_its_settings(tmp_path):
    folders = [made_up(tmp_path / x, x[:-1]) for x in ("qmix1", "qmix2", "mappo1")]
    settings = marl_baselines.report(folders, mode="greedy")["settings"].tolist()
    assert settings == [f"run={folders[0].path}", f"run={folders[1].path}", ""]


def test_methods_are_compared_in_their_main_modes_and_in_those_that_they_share(tmp_path):
    folders = [made_up(tmp_path / "a", steps=(0, 500, 1000))]
    folders.append(made_up(tmp_path / "b", "mappo", steps=(0, 504, 1008)))
    table = marl_baselines.compare(folders)[["mode", "first", "step", "improves"]]
    assert table.to_numpy().tolist() == [
        ["sampled / greedy", "mappo epsilon", 1000, 1],
        ["greedy", "mappo epsilon", 1000, 0.75],
    ]


def test_methods_are_not_compared_untrained_or_early_in_silence(tmp_path, capsys):
    schedules = {"a": (0, 100), "b": (0, 100, 200), "c": (0, 70)}
    folders = [made_up(tmp_path / name, steps=steps) for name, steps in schedules.items()]
    out, err = run(capsys, "report", *folders, "--compare", "--mode", "greedy", "--json")
    assert [row["step"] for row in json.loads(out)] == [100]
    assert re.search("no other to compare.*/c on", err)
    assert re.search("before the last evaluation.*/b on", err)


def test_comparisons_equal_scipys_and_parse_each_config_once(tmp_path, monkeypatch):
    rng, folders, parsed = np.random.default_rng(0), [], []
    for at, seeds in enumerate([1, 2, 3, 5, 5, 12]):
        folders.append(
            made_up(tmp_path / str(at), "qmix", lambda _: {"return": rng.integers(4)}, seeds=seeds)
        )
    read = folder_module.read_toml
    monkeypatch.setattr(folder_module, "read_toml", lambda x: parsed.append(x) or read(x))
    table = marl_baselines.compare(folders, mode="greedy")
    marl_baselines.plot(folders)
    assert (len(table), len(parsed)) == (15, 2 * len(folders))
    for row in table.itertuples():
        first, second = (
            folders[int(name[-1])].metrics().query("step == 200 and mode == 'greedy'")["return"]
            for name in (row.first, row.second)
        )
        pairs, others = len(first) * len(second), (len(first) + len(second)) / 2 - 1
        found = stats.mannwhitneyu(first, second).statistic / pairs
        assert row.improves == pytest.approx(found)

        def excess(x, side, found=found, pairs=pairs, others=others):
            variance = x * (1 - x) * (1 + others * ((1 - x) / (2 - x) + x / (1 + x))) / pairs
            return x - found - side * stats.norm.ppf(0.975) * variance**0.5

        for end, side in (row.ci_low, -1), (row.ci_high, 1):
            root = found if found == (side > 0) else optimize.brentq(excess, 1e-12, 1 - 1e-12, side)
            assert end == pytest.approx(root, abs=1e-9)


def as_marl_eval_reads(suite):
    """Return the steps that the tool draws and its matrices, by the rules of its release 0.0.4."""
    first_task = next(iter(suite.values()))
    runs = next(iter(first_task.values()))
    evaluations = list(next(iter(runs.values())))
    matrices, distances = {}, []
    for task, methods in suite.items():
        assert methods.keys() == first_task.keys()
        for method, own in methods.items():
            assert "," not in method
            assert (task.lower(), method.lower()) not in matrices
            assert list(own) == list(runs)
            assert all(list(entries) == evaluations for entries in own.values())
            matrices[task.lower(), method.lower()] = np.array(
                [[np.mean(x["return"]) for x in entries.values()] for entries in own.values()]
            )
            for entries in own.values():
                distances += list(np.diff([0, *(x["step_count"] for x in entries.values())]))
    return np.arange(len(evaluations) - 1) * round(np.mean(distances)), matrices


@pytest.mark.parametrize(
    ("steps", "drawn", "remark"),
    [
        (range(0, 1201, 200), range(0, 1201, 200), "main mode"),
        (range(0, 1201, 300), [0, 600, 1200], "only 3 evaluations are kept"),
        ([0, 500, 1000, 1200], [0, 400, 800, 1200], "interpolated at 4 steps"),
        (range(0, 2401, 400), [0, 400, 800, 1200], "cut at step 1,200"),
    ],
)
def test_marl_eval_draws_each_return_at_its_step(tmp_path, capsys, steps, drawn, remark):
    grid = TASKS | {"hidden": [[8, 8]]}
    folders = [made_up(tmp_path / "a", "mappo", steps=steps, grid=grid)]
    folders.append(made_up(tmp_path / "b", steps=range(0, 1201, 200), grid=grid))
    out, err = run(capsys, "report", *folders, "--format", "marl-eval")
    at, matrices = as_marl_eval_reads(json.loads(out)["marl"])
    assert (list(at), len(matrices), remark in err) == (list(drawn), 4, True)
    for name, level, last in ("mappo", 20.5, steps[-1]), ("qmix", 0.5, 1200):
        means = matrices["b-v0", f"{name} epsilon hidden=[8;8]"].mean(0)
        np.testing.assert_allclose(means, level + np.array([*at, last]) / 1000)


def test_an_export_of_unlike_folders_is_a_full_grid_and_names_what_that_costs(tmp_path, capsys):
    folders = [
        made_up(tmp_path / "a", "mappo", changed(0, 200, {"failed": True}), seeds=3, grid=TASKS),
        made_up(tmp_path / "b", seeds=3, grid={"channel": ["x,y", "X;y"]}),
    ]
    out, err = run(capsys, "report", *folders, "--format", "marl-eval")
    suites = {name: as_marl_eval_reads(suite)[1] for name, suite in json.loads(out).items()}
    assert [matrix.shape for matrix in suites["marl"].values()] == [(2, 4)] * 3
    assert list(suites["marl-2"]) == [("b-v0", "mappo epsilon")]
    for named in "1 of mappo", "[2] of qmix", "B-v0 in marl-2", "X;y (2)":
        assert named in err


def declare(monkeypatch, **ranges):
    asked = []
    records = {"A-v0": {"ranges": ranges}}
    monkeypatch.setattr(RunFolder, "env_records", lambda _: asked.append(1) or records)
    return asked


def near_the_top(row):
    value = 0.5 if row["seed"] == 0 else 1.0
    names = ["return", "train_return", "return_agent_1", "won", "rewarded_share"]
    return dict.fromkeys(names, value) | {"critic_loss": 1 - value}


@pytest.mark.parametrize(
    "metric", ["return", "train_return", "return_agent_1", "won", "rewarded_share"]
)
def test_intervals_and_bands_stay_within_a_known_range(tmp_path, monkeypatch, metric):
    asked = declare(monkeypatch, won=(-math.inf, 1), return_agent=(0, 1), **{"return": (0, 1)})
    folder = made_up(tmp_path / "a", figures=near_the_top, seeds=5, grid={"gamma": [0.5, 0.9]})
    row = marl_baselines.report(folder, metric=metric).iloc[0]
    assert len(asked) == 1
    assert row[["ci_high", "iqm_high", "auc_high"]].tolist() == [1, 1, 1]
    student = stats.ttest_1samp([0.5, 1, 1, 1, 1], 0).confidence_interval()
    assert row["ci_low"] == pytest.approx(student.low)
    band = marl_baselines.plot(folder, metric=metric).axes[0].collections[0]
    assert band.get_paths()[0].vertices[:, 1].max() == 1
    assert marl_baselines.report(folder, metric="critic_loss").loc[0, "ci_low"] == 0


@pytest.mark.parametrize(("top", "high"), [(0.95, 1.1776445), (1 - 1e-7, 1)])
def test_a_range_never_cuts_off_data(tmp_path, monkeypatch, top, high):
    declare(monkeypatch, **{"return": (0, top)})
    folder = made_up(tmp_path / "a", figures=near_the_top, seeds=5)
    assert marl_baselines.report(folder).loc[0, "ci_high"] == pytest.approx(high, abs=1e-7)


def test_evaluations_and_references_stay_within_the_range(tmp_path, monkeypatch):
    folder = train(tmp_path, seeds=2, steps=200)
    one_win = {("Foraging-5x5-2p-1f-v4", "random"): np.eye(300)[0]}
    monkeypatch.setattr("marl_baselines.analysis.tables.references_of", lambda *_: one_win)
    tables = [marl_baselines.evaluate(folder, episodes=10)]
    tables.append(marl_baselines.report(folder, references=["random"]))
    assert all(table["ci_low"].min() == 0 for table in tables)
    assert pd.concat(tables)["ci_high"].max() <= 1
