"""Reports on a folder whose returns are made up, so that every figure is known."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import marl_baselines
from marl_baselines import UserError
from marl_baselines.analysis.statistics import (
    improvement,
    improvement_interval,
    interquartile_interval,
)
from marl_baselines.cli import main
from marl_baselines.experiment import Experiment
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import write_metrics
from support.learning import small

pytestmark = pytest.mark.filterwarnings("ignore:failed seeds|some pairs are compared before")

STEPS = [0, 100, 400]
CURVES = {
    "thompson": [[0, 0.6, 0.2], [0, 0.6, 0.6], [0, 1.0, 0.8], [0, 0.2, 0.8]],
    "epsilon": [[0, 0, 0.1], [0, 0, 0.6], [0, 1.0, np.nan]],
}


def made_up(path, env="Foraging-8x8-2p-2f-v3"):
    path.mkdir()
    folder = RunFolder(path)
    folder.record(Experiment.of(small(env=env, explore=list(CURVES))).completed(), {})
    rows = [
        {"explore": explore, "seed": seed, "step": step, "mode": "greedy", "return": value}
        | {"episodes": 1, "seconds": 0, "failed": np.isnan(value), "mean_q": value * 2}
        for explore, seeds in CURVES.items()
        for seed, curve in enumerate(seeds)
        for step, value in zip(STEPS, curve, strict=True)
    ]
    write_metrics(folder.metrics_file, rows)
    return folder


@pytest.fixture
def folder(tmp_path):
    return made_up(tmp_path / "run")


def printed(capsys, *words):
    main(list(map(str, words)))
    return capsys.readouterr().out


def test_every_figure_of_a_report(folder, capsys):
    thompson, epsilon = json.loads(
        printed(capsys, "report", folder.path, "--threshold", 0.6, "--json")
    )
    expected = {"seeds": 4, "failed": 0, "step": 400, "mean": 0.6, "iqm": 0.7, "best": 0.6}
    expected |= {"auc": (0.3 * 100 + 0.6 * 300) / 400, "reached": 4, "steps_to_threshold": 100}
    assert {name: thompson[name] for name in expected} == pytest.approx(expected)
    student = stats.ttest_1samp([0.2, 0.6, 0.8, 0.8], 0).confidence_interval()
    assert (thompson["ci_low"], thompson["ci_high"]) == pytest.approx(tuple(student))
    assert (thompson["algorithm"], thompson["env"]) == ("maddpg", "Foraging-8x8-2p-2f-v3")
    expected = {"seeds": 3, "failed": 1, "mean": 0.35, "reached": 1}
    assert {name: epsilon[name] for name in expected} == pytest.approx(expected)
    assert epsilon["steps_to_threshold"] is None


@pytest.mark.parametrize("seeds", [2, 4, 5, 20])
def test_intervals_cover_the_truth_however_few_the_seeds(seeds):
    samples = np.random.default_rng(0).normal(size=(300, 2, seeds))
    low, high = np.transpose([interquartile_interval(x) for x, _ in samples])
    assert 0.91 < np.mean((low < 0) & (high > 0)) < 0.995
    low, high = np.transpose([improvement_interval(x + 1, y) for x, y in samples])
    truth = stats.norm.cdf(0.5**0.5)
    assert np.mean((low < truth) & (high > truth)) > 0.92


def test_two_wins_of_two_leave_it_open_which_is_better():
    wins, losses = np.array([3.0, 4]), np.array([1.0, 2])
    low, high = improvement_interval(wins, losses)
    assert 0 < low < 0.5
    assert high == 1
    assert improvement_interval(losses, wins) == pytest.approx((0, 1 - low))
    assert improvement_interval(wins.repeat(5), losses.repeat(5))[0] > 0.7


def test_the_chance_of_improvement_counts_every_pair(folder):
    first, second = np.random.default_rng(0).integers(5, size=(2, 20))
    assert improvement(first, second) == pytest.approx(
        (1 + np.sign(first[:, None] - second).mean()) / 2
    )
    (row,) = marl_baselines.compare(folder).to_dict("records")
    assert (row["first"], row["second"]) == ("maddpg thompson", "maddpg epsilon")
    assert row["ci_low"] < row["improves"] == 6.5 / 8 < row["ci_high"]


def test_an_unfinished_method_is_compared_where_it_stands(folder):
    rows = folder.metrics().query("explore == 'epsilon' or step < 400")
    write_metrics(folder.metrics_file, rows.to_dict("records"))
    assert marl_baselines.compare(folder).loc[0, ["step", "improves"]].tolist() == [100, 1]


def test_every_format_holds_the_same_figures(folder, capsys):
    def report(style):
        return printed(capsys, "report", folder.path, "--format", style)

    assert pd.read_csv(io.StringIO(report("csv")))["mean"].tolist() == pytest.approx([0.6, 0.35])
    for style, mark in [("terminal", "---"), ("markdown", "|---"), ("latex", r"\toprule")]:
        assert mark in report(style)
        assert "0.350 [-2.827, 3.527]" in report(style)
        assert "failed" in report(style)
    run = json.loads(report("marl-eval"))["marl"]["Foraging-8x8-2p-2f-v3"]["maddpg thompson"][
        "run_0"
    ]
    assert list(run) == ["step_1", "step_2", "step_3", "absolute_metrics"]
    assert run["step_3"] == {"step_count": 400, "return": [0.2]}


def test_folders_of_one_method_stay_apart_and_their_names_stay_text(folder, tmp_path, capsys):
    other = made_up(tmp_path / "=a|b_$^$")
    assert len(marl_baselines.report([folder, other, folder])) == 4
    assert r"=a\|b" in printed(capsys, "report", folder.path, other.path, "--format", "markdown")
    assert r"b\_\$" in printed(capsys, "report", folder.path, other.path, "--format", "latex")
    assert ",run=" in printed(capsys, "report", folder.path, other.path, "--format", "csv")
    figure = marl_baselines.plot([folder, other], out=tmp_path / "both.pdf")
    assert len(figure.axes[0].lines) == 4


def test_a_plot_draws_means_and_references(folder):
    (panel,) = marl_baselines.plot(folder, references=["random", "H1"]).axes
    thompson, epsilon, random, scripted = (line.get_ydata() for line in panel.lines)
    np.testing.assert_allclose([thompson, epsilon], [[0, 0.6, 0.6], [0, 0, 0.35]])
    assert (random[0], scripted[0]) == pytest.approx((0.19, 0.61), abs=0.06)
    assert len(panel.collections) == 2
    (panel,) = marl_baselines.plot(folder, metric="mean_q").axes
    np.testing.assert_allclose(panel.lines[0].get_ydata(), [0, 1.2, 1.2])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"metric": "meanq"}, "did you mean 'mean_q'"),
        ({"mode": "dropout"}, "choose from greedy"),
        ({"references": ["best"]}, "random, H1"),
        ({"out": "curves.docx"}, "curves.docx"),
        ({"out": f"{__file__}/curves.png"}, "cannot write"),
        ({"out": "/nowhere/curves.png"}, "cannot write /nowhere"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(folder, options, named):
    with pytest.raises(UserError, match=named):
        marl_baselines.plot(folder, **options)
