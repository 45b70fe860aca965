import subprocess
import sys

import pytest
import tomllib

from marl_baselines.cli import main

JOB = "train maddpg --env Foraging-5x5-2p-1f-v4 --steps 3e2 --envs 10 --warmup-steps 100"
JOB += " --batch-size 16 --final-episodes 20 --eval-episodes 10 --threads 1 --device cpu"


def marl(out, extra=""):
    main([*JOB.split(), "--out", str(out), *extra.split()])


def test_train_prints_its_table_and_says_where_the_picture_is(tmp_path, capsys):
    marl(
        tmp_path / "a",
        "--explore thompson gumbel --env-options rules=thesis force_coop=true field_size=5,6",
    )
    printed = capsys.readouterr().out
    assert "dropout-mean" in printed
    assert str(tmp_path / "a/curves.png") in printed
    saved = tomllib.loads((tmp_path / "a/config.toml").read_text())
    assert saved["env_options"] == {"rules": "thesis", "force_coop": True, "field_size": [5, 6]}
    assert saved["steps"] == 300


def test_an_id_without_a_version_is_recorded_with_one(tmp_path):
    marl(tmp_path, "--env lbforaging:Foraging-5x5-2p-1f")
    saved = tomllib.loads((tmp_path / "config.toml").read_text())
    assert saved["env"] == "lbforaging:Foraging-5x5-2p-1f-v4"


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("--env Foraging-8x8-2p-2x-v4", "Foraging-8x8-2p-2x-v4"),
        ("--env Foraging-8x8-2p-2f-v9", "v9"),
        ("--env nowhere:Foraging-8x8-2p-2f-v4", "nowhere"),
        ("--env :", "':'"),
        ("--env CartPole-v1", "CartPole-v1"),
        ("--env Pendulum-v1", "Pendulum-v1"),
        ("--explore thomson", "did you mean 'thompson'"),
        ("--explore epsilon epsilon", "twice"),
        ("--explore", "explore"),
        ("--gama 0.9", "--gama"),
        ("--gamma 1.5", "gamma should be less than or equal to 1, got 1.5"),
        ("--gamma nan", "gamma"),
        ("--seeds 0", "seeds"),
        ("--steps 1.5", "1.5"),
        ("--steps 1e999999999", "1e999999999"),
        ("--steps 50", "warmup_steps"),
        ("--hidden 64 0", "hidden"),
        ("--replay-size 10", "replay_size"),
        ("--env-options rules=v9", "v9"),
        ("--env-options rule=v3", "rule"),
        ("--env-options thesis", "name=value"),
        ("--env-options force_coop=no", "force_coop"),
        ("--env-options sight=None", "config.toml"),
        ("--env-options players=500", "players=500"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, capsys, mistake, named):
    with pytest.raises(SystemExit) as stop:
        marl(tmp_path / "out", mistake)
    assert stop.value.code == 2
    assert named in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_run_is_never_overwritten(tmp_path, capsys):
    marl(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(SystemExit) as stop:
        marl(tmp_path, "--seeds 2")
    assert stop.value.code == 2
    assert "already holds" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_help_documents_the_options_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "marl_baselines", "train", "maddpg", "-h"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Discount." in done.stdout
    assert "torch" not in done.stderr
