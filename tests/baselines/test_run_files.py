"""The files of a run folder, as other programs and users meet them."""

import os
import stat

import pandas as pd
import pytest

import marl_baselines
from marl_baselines import UserError
from marl_baselines.experiment import Experiment
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import write_metrics
from support.learning import scores, train


@pytest.fixture(params=[["sampled", "greedy"], ["greedy", "noisy", "sampled"]])
def folder(request, tmp_path):
    folder, strategies = RunFolder(tmp_path), ["sample", "epsilon"]
    options = {"env": "A-v0", "explore": strategies, "seeds": 2}
    folder.record(Experiment("mappo", options, {"gamma": [0.9, 0.5]}), {})
    rows = [
        {"explore": explore, "variant": f"gamma={gamma}", "seed": seed, "step": step, "mode": mode}
        | {"episodes": 1, "seconds": 0.5, "failed": False, "episode_length": 3}
        | {"return": 0.25 + seed + step / 1000 + len(mode), "mean_q": step / 3 or None}
        for explore in strategies
        for gamma in (0.9, 0.5)
        for seed in range(2)
        for step in (0, 1000)
        for mode in request.param
    ]
    write_metrics(folder.metrics_file, rows)
    return folder


def text(table, **options):
    return table.to_csv(**{"index": False} | options)


RESAVED = {
    "semicolons": lambda x: text(x, sep=";"),
    "tabs": lambda x: text(x, sep="\t"),
    "decimal commas": lambda x: text(x, sep=";", decimal=","),
    "quoted decimal commas": lambda x: text(x, decimal=","),
    "an empty column": lambda x: text(x).replace("\n", ",\n"),
    "an empty first column": lambda x: "".join(f",{line}\n" for line in text(x).splitlines()),
    "an index": lambda x: text(x, index=True),
    "a title": lambda x: f"My results\n{text(x)}",
    "remarks": lambda x: text(x.assign(remark="fine")),
    "a BOM and CRLF": lambda x: "\ufeff" + text(x, lineterminator="\r\n"),
    "capitals": lambda x: text(x).replace("False", "FALSE"),
    "empty rows": lambda x: "\n" + text(x).replace("\n", "\n\n,,,,\n"),
    "reversed rows": lambda x: text(x[::-1]),
    "sorted by mode": lambda x: text(x.sort_values("mode")),
    "sorted by all": lambda x: text(x.sort_values(["explore", "variant", "seed", "step", "mode"])),
    "shuffled rows": lambda x: text(x.sample(frac=1, random_state=0)),
    "repeated rows": lambda x: text(pd.concat([x, x[:3]])),
    "reversed columns": lambda x: text(x.iloc[:, ::-1]),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_file_gives_the_same_report(folder, resave):
    before = [marl_baselines.report(folder, metric=x) for x in ("return", "mean_q")]
    folder.metrics_file.write_bytes(resave(folder.metrics()).encode())
    for metric, table in zip(("return", "mean_q"), before, strict=True):
        pd.testing.assert_frame_equal(marl_baselines.report(folder, metric=metric), table)


@pytest.mark.parametrize(
    ("resave", "cause"),
    [
        (lambda x: b"", "empty"),
        (lambda x: text(x).encode("utf-16"), "save it as CSV in UTF-8"),
        (lambda x: text(x.drop(columns="seed")).encode(), "lacks 'seed'"),
        (lambda x: text(x).replace("False", "FALSCH").encode(), "line 2 has 'FALSCH'"),
        (lambda x: text(x).replace(",1000,", ",1.000,").encode(), "'1.000' as its step"),
        (lambda x: text(x).replace(",0.5,", ',"1,500",').encode(), "'1,500' as its seconds"),
        (lambda x: text(x)[:-50].encode(), r"line \d+ has ''"),
        (lambda x: text(pd.concat([x, x[:1].assign(seconds=9)])).encode(), "lines 2 and"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_true_cause(folder, resave, cause):
    folder.metrics_file.write_bytes(resave(folder.metrics()))
    with pytest.raises(UserError, match=f"metrics.csv.*{cause}"):
        marl_baselines.report(folder)


def test_a_resaved_folder_resumes(tmp_path):
    folders = [train(tmp_path / name, steps=200) for name in "ab"]
    folders[0].metrics_file.write_text(text(folders[0].metrics()[::-1], sep=";", decimal=","))
    first, second = (scores(marl_baselines.resume(x, steps=300, quiet=True)) for x in folders)
    assert first == second


@pytest.mark.skipif(os.name != "posix", reason="other systems have no umask")
def test_every_file_has_the_mode_that_the_umask_gives(tmp_path):
    earlier = os.umask(0o027)
    try:
        train(tmp_path, steps=200)
    finally:
        assert os.umask(earlier) == 0o027
    modes = {(x.suffix, stat.S_IMODE(x.stat().st_mode)) for x in tmp_path.rglob("[!.]*.*")}
    assert modes == {(suffix, 0o640) for suffix in (".toml", ".csv", ".png", ".safetensors")}
