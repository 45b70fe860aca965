import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from marl_baselines import UserError, reproduce
from marl_baselines.analysis.curves import Curves
from marl_baselines.analysis.statistics import contrast_interval, difference_interval, mean_interval
from marl_baselines.reproductions import REPRODUCTIONS
from marl_baselines.reproductions.thesis import claims
from marl_baselines.runs.folder import RunFolder

SOME_TASKS = {
    "thesis": ["8x8-2f", "10x10-4f"],
    "exploration": ["4x4-3p-1f-coop"],
    "combat": ["zealot", "dropships"],
    "switch": ["dial", "rial"],
}


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/metrics.csv")}


@pytest.mark.parametrize("name", REPRODUCTIONS)
@pytest.mark.slow
def test_a_smoke_test_writes_pictures_and_results_and_judges_nothing(name, tmp_path):
    tasks = SOME_TASKS.get(name, ())
    results = reproduce(name, scale="smoke", out=tmp_path, tasks=tasks, threads=1, quiet=True)
    assert json.loads((tmp_path / "results.json").read_text()) == results
    assert {tuple(result) for result in results} == {("name", "value", "reference", "holds")}
    assert {result["holds"] for result in results} == {None}
    assert len({result["name"] for result in results}) == len(results)
    assert min(np.asarray(Image.open(picture)).std() for picture in tmp_path.glob("*.png")) > 10


@pytest.mark.slow
def test_the_prisoners_dilemma_meets_its_marks_and_is_not_trained_twice(tmp_path):
    results = reproduce("ipd", scale="paper", out=tmp_path, quiet=True)
    assert [result["holds"] for result in results if result["holds"] is not None] == [True] * 34
    before = stamps(tmp_path)
    assert reproduce("ipd", scale="paper", out=tmp_path, quiet=True) == results
    assert stamps(tmp_path) == before
    with pytest.raises(UserError, match="choose another --out"):
        reproduce("ipd", scale="smoke", out=tmp_path, quiet=True)


@pytest.mark.slow
def test_tasks_of_the_thesis_run_alone_and_add_up_under_its_own_settings(tmp_path):
    for task in ("8x8-4f", "6x6-1f-coop"):
        reproduce("thesis", scale="smoke", out=tmp_path, tasks=[task], preset="thesis", quiet=True)
    names = ["6x6-1f-coop-table-5.3", "6x6-1f-coop-table-5.4", "8x8-4f-table-5.4"]
    assert sorted(path.parent.name for path in stamps(tmp_path)) == names
    assert RunFolder(tmp_path / names[1]).experiment().config.hidden == (100, 100)
    assert "Our guesses: dropout=0.1" in (tmp_path / "tables.md").read_text()
    assert "| 8x8-4f " in (tmp_path / "claims.md").read_text()
    shutil.rmtree(tmp_path / names[1])  # as if it had been stopped halfway
    reproduce("thesis", scale="smoke", out=tmp_path, tasks=["8x8-4f"], preset="thesis", quiet=True)
    assert "6x6" not in (tmp_path / "claims.md").read_text()


def test_one_more_task_keeps_the_results_of_the_others(tmp_path):
    first, both = (
        reproduce("switch", scale="smoke", out=tmp_path, tasks=[x], quiet=True)
        for x in ("silent", "dial-4")
    )
    assert both[:1] == first
    assert both[1]["name"].startswith("dial-4")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("theses", {}, "did you mean 'thesis'"),
        ("thesis", {"tasks": ["8x8-2"]}, "did you mean '8x8-2f'"),
        ("thesis", {"preset": "best"}, "tuned, thesis"),
        ("ipd", {"tasks": ["a"]}, "no tasks"),
        ("ipd", {"scale": "huge"}, "smoke, laptop, paper"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_is_written(tmp_path, name, options, message):
    with pytest.raises(UserError, match=message):
        reproduce(name, out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_intervals_cover_the_truth_95_times_in_100_with_few_seeds():
    rng = np.random.default_rng(0)
    low, high = mean_interval(rng.normal(size=(5, 20_000)))
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.005)
    ends = np.array(
        [difference_interval(rng.normal(1, 3, 5), rng.normal(size=8)) for _ in range(800)]
    )
    assert ((ends[:, 0] < 1) & (ends[:, 1] > 1)).mean() == pytest.approx(0.95, abs=0.025)


def test_a_contrast_is_welchs_interval_and_covers_a_difference_of_differences():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, 5), rng.normal(size=8)
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert difference_interval(first, second) == pytest.approx(tuple(welch))
    assert difference_interval(np.ones(5), np.zeros(5)) == (1, 1)
    draws = rng.normal([[3], [1], [2], [1]], [[1], [2], [0.5], [1]], (800, 4, 5))
    low, high = np.array([contrast_interval(x[:2], x[2:]) for x in draws]).T
    assert ((low < 1) & (high > 1)).mean() == pytest.approx(0.95, abs=0.025)


def test_a_claim_needs_five_seeds_and_no_clear_difference_against_it():
    assert [claims.verdict(0.1, 0.2, seeds) for seeds in (4, 5)] == ["inconclusive", "supported"]
    assert [claims.verdict(-0.2, high, 8) for high in (-0.1, 0.1)] == [
        "contradicted",
        "inconclusive",
    ]
    assert claims.overall(["supported", "inconclusive"]) == "supported"
    assert claims.overall(["supported", "contradicted"]) == "inconclusive"
    curves = Curves({}, [0, 1], 0, [0, 10**6, 3 * 10**6], np.array([[0, 1, 1], [0, 0, 0.6]]))
    np.testing.assert_allclose(claims.measures(curves), [[1, 0.6], [5 / 6, 0.2], [-1, -3]])
