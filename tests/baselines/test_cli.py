import subprocess
import sys

import pytest
import tomllib

from marl_baselines import MaddpgConfig
from marl_baselines.cli import main
from marl_baselines.config_file import read_experiment
from support.learning import scores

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
    sides = {"__tuple__": [5, 6]}
    assert saved["env_options"] == {"rules": "thesis", "force_coop": True, "field_size": sides}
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
        ("--env mine.py", "mine:ID"),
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
        ("--env-options sight={1}", "config.toml"),
        ("--env-options players=500", "players=500"),
        ("--env os:system", "os:system"),
        ("--explore os:system", "no exploration strategy"),
        ("--explore nowhere:Scout", "nowhere"),
        ("--replay-size 2e9 --steps 1e9", "lower replay_size"),
        ("--per-beta 0.5", "does nothing unless prioritised is on"),
        pytest.param("--out " + "x" * 300, "too long", id="long path"),
        ("--config nowhere.toml", "nowhere.toml"),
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


@pytest.mark.parametrize(
    ("command", "shown"),
    [("train -h", "wolf-phc"), ("list", "lbforaging: 18,900 ids"), ("report .", "epsilon")],
)
def test_quick_commands_do_without_torch(tmp_path, command, shown):
    if "report" in command:
        marl(tmp_path)
    python = [sys.executable, "-X", "importtime", "-m", "marl_baselines"]
    done = subprocess.run([*python, *command.split()], capture_output=True, text=True, cwd=tmp_path)
    assert shown in done.stdout
    assert "torch" not in done.stderr.split()


def test_a_reader_may_leave_early():
    command = [sys.executable, "-m", "marl_baselines", "list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


CLEAN = """\
# Gr\u00f6\u00dfe
env = "Foraging-5x5-2p-1f-v4"
steps = 10000000
batch_size = 16
explore = ["thompson"]
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("10000000", "1e7").encode(),
        CLEAN.replace("10000000", "10_000_000").replace("batch_size", "batch-size").encode(),
        CLEAN.replace('["thompson"]', "'thompson'").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["1e7", "dashes", "no list", "notepad", "powershell"],
)
def test_a_file_as_people_save_it_gives_the_same_config(tmp_path, content):
    (tmp_path / "job.toml").write_bytes(content)
    expected = MaddpgConfig(
        env="Foraging-5x5-2p-1f-v4", steps=10**7, batch_size=16, explore=["thompson"]
    )
    assert read_experiment(tmp_path / "job.toml").config == expected


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"gama = 0.9", "did you mean 'gamma'"),
        (b"gamma = 0,9", "line 1"),
        (b"gamma = true", "gamma"),
        (b"hidden = 64", "hidden"),
        (b"algorithm = 'qmixx'", "qmixx"),
        (b"format = 5", "format 5"),
        (b"# Gr\xf6\xdfe", "UTF-8"),
        (b"[grid]\ngamma = [0.9]", "marl sweep"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, capsys, content, named):
    (tmp_path / "job.toml").write_bytes(content)
    with pytest.raises(SystemExit) as stop:
        marl(tmp_path / "out", f"--config {tmp_path / 'job.toml'}")
    assert stop.value.code == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_flags_override_a_file_even_with_their_default_values(tmp_path):
    text = "gamma = 0.5\ntau = 0.2\nscale_obs = false\n[env_options]\nsight = 1\nrules = 'v1'"
    (tmp_path / "job.toml").write_text(text)
    flags = "--gamma=0.8 --scale-obs --no-keep-state --env-options sight=2"
    marl(tmp_path / "a", f"--config {tmp_path / 'job.toml'} {flags}")
    config = read_experiment(tmp_path / "a/config.toml").config
    assert (config.gamma, config.tau, config.scale_obs, config.keep_state) == (
        0.8,
        0.2,
        True,
        False,
    )
    assert config.env_options == {"sight": 2, "rules": "v1"}
    main(
        [
            "train",
            "maddpg",
            "--config",
            str(tmp_path / "a/config.toml"),
            "--out",
            str(tmp_path / "b"),
        ]
    )
    assert scores(tmp_path / "b") == scores(tmp_path / "a")
