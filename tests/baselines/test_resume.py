import os
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import marl_baselines
from marl_baselines import Greedy, UserError
from marl_baselines.cli import main
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import read_notes
from marl_baselines.seeding import derive
from support import odd_envs  # noqa: F401  # registers Poisoned-v0
from support.jobs import LONG, checkpoints, start, start_training, wait_for, wait_for_a_checkpoint
from support.learning import STRATEGIES, final, scores, train


def resume(folder, **options):
    return marl_baselines.resume(folder, quiet=True, **options)


def policies(folder):
    return {path.name: path.read_bytes() for path in RunFolder(folder).policies.iterdir()}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return train(tmp_path_factory.mktemp("whole"), **LONG | {"checkpoint_seconds": 1000})


class Cycling(Greedy):
    """A strategy with state of its own."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def act(self, actor, seen, step):
        self.calls += 1
        return (self.greedy(actor, seen) + self.calls // 7) % self.spec.n_actions


@pytest.mark.parametrize("env", ["Foraging-5x5-2p-1f-v3", "lbforaging:parallel_env"])
@pytest.mark.slow
def test_an_extended_run_equals_a_long_one_with_the_same_schedule(tmp_path, env):
    marl_baselines.register_strategy("cycling", Cycling)
    options = {"env": env, "explore": [*STRATEGIES[2:], "cycling"], "replay_size": 250}
    options |= {"final_episodes": 4, "env_options": {"max_cycles": 7}}
    extended = resume(train(tmp_path / "a", **options), steps=1200)
    whole = train(tmp_path / "b", steps=1200, epsilon_steps=300, anneal_steps=600, **options)
    assert scores(extended) == scores(whole)
    assert policies(extended) == policies(whole)
    assert extended.experiment().config == whole.experiment().config


@pytest.mark.slow
def test_kills_at_any_moment_change_nothing(tmp_path, uninterrupted):
    out, rng = tmp_path / "run", np.random.default_rng(0)
    job = start_training(out)
    for whole_group in (False, True):
        wait_for_a_checkpoint(job, out)
        time.sleep(rng.uniform(0, 0.3))
        if job.poll() is None:
            workers = psutil.Process(job.pid).children(recursive=True)
            (os.killpg if whole_group else os.kill)(job.pid, signal.SIGKILL)
            job.communicate(timeout=60)  # ends once no orphan holds the pipe
            assert workers
        rows = RunFolder(out).metrics()
        assert not rows.duplicated(["seed", "step", "mode"]).any()
        assert rows.empty or rows["return_agent_1"].notna().all()
        job = start("resume", out)
    assert not rows.empty
    assert job.wait(120) == 0, job.stderr.read()
    assert scores(out) == scores(uninterrupted)
    assert policies(out) == policies(uninterrupted)


@pytest.mark.parametrize(("number", "threads"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
@pytest.mark.slow
def test_a_signal_saves_and_a_second_process_is_refused(tmp_path, uninterrupted, number, threads):
    out = tmp_path / "run"
    job = start_training(out, checkpoint_seconds=0.2, threads=threads)
    wait_for(lambda: checkpoints(out))
    before = checkpoints(out)
    with pytest.raises(UserError, match="another process"):
        resume(out)
    os.killpg(job.pid, number)
    _, errors = job.communicate(timeout=60)
    assert (job.returncode, "Traceback" in errors) == (130, False)
    assert f"marl resume {out}" in errors
    assert checkpoints(out) != before
    assert threads == 1 or scores(resume(out)) == scores(uninterrupted)


@pytest.mark.slow
def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    folder = train(tmp_path / "a", final_episodes=4)
    (checkpoint,) = folder.checkpoints.iterdir()
    room = checkpoint.stat().st_size + 100  # the next one holds a fuller replay

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    job = start("resume", folder.path, "--steps", 900, preexec_fn=limit_files)
    _, errors = job.communicate(timeout=120)
    assert (job.returncode, "Traceback" in errors) == (2, False)
    assert f"cannot write {checkpoint}" in errors
    assert (list(folder.checkpoints.iterdir()), read_notes(checkpoint)["step"]) == (
        [checkpoint],
        600,
    )
    whole = train(tmp_path / "b", final_episodes=4, steps=900, epsilon_steps=300)
    assert scores(resume(folder)) == scores(whole)


def test_an_env_without_state_goes_on_with_fresh_episodes_and_says_so(tmp_path, capsys):
    folder = train(tmp_path, env="support.odd_envs:RelayEnv")
    text = folder.config_file.read_text()
    folder.config_file.write_text(text.replace('numpy = "', 'numpy = "0.'))
    main(["resume", str(tmp_path), "--steps", "9e2"])
    printed = capsys.readouterr().out
    assert "fresh episodes" in printed
    assert "numpy was 0." in printed
    assert folder.metrics()["step"].unique().tolist() == [0, 300, 600, 900]


def test_a_run_that_turns_nan_is_marked_and_harms_no_other(tmp_path):
    options = {
        "env": "Poisoned-v0",
        "env_options": {"poisoned": [derive(1, "training")[0] % 2**31]},
        "actor_lr": 0.02,
    }
    folder, alone = train(tmp_path / "a", seeds=3, **options), train(tmp_path / "b", **options)
    assert final(folder, metric="failed") == [False, True, False]
    assert final(folder, metric="critic_loss")[0] == pytest.approx(
        final(alone, metric="critic_loss")[0]
    )
    for table in (marl_baselines.report(folder), marl_baselines.evaluate(folder, episodes=5)):
        assert table.loc[0, ["seeds", "failed", "mean"]].tolist() == [3, 1, 2.0]
    with pytest.raises(UserError, match="failed"):
        marl_baselines.load_policy(folder, seed=1)
    ruined = train(tmp_path / "c", first_seed=1, **options)
    assert marl_baselines.report(ruined, threshold=1)["mean"].isna().all()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return train(tmp_path_factory.mktemp("sound"))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def drop_a_record(path):
    path.write_text(path.read_text().replace("compiled = false", ""))


def make_newer(path):
    path.write_text(path.read_text().replace("format = 4", "format = 5"))


@pytest.mark.parametrize(
    ("file", "damage", "command", "cause"),
    [
        ("resume/epsilon-seed0.safetensors", truncate, "resume --steps 900", "truncated"),
        ("resume/epsilon-seed0.safetensors", Path.unlink, "resume --steps 900", "not kept"),
        ("policies/epsilon-seed0.safetensors", truncate, "evaluate", "truncated"),
        ("policies/epsilon-seed0.safetensors", Path.unlink, "watch", "missing"),
        ("metrics.csv", lambda path: path.write_text("a,b\n1,2"), "report", "damaged"),
        ("config.toml", drop_a_record, "resume --steps 900", "damaged"),
        *[("config.toml", make_newer, c, "format 5") for c in ("resume", "report", "evaluate")],
        *[("config.toml", Path.unlink, c, "no run folder") for c in ("resume", "plot", "watch")],
    ],
)
def test_a_damaged_folder_is_named_and_left_alone(
    sound, tmp_path, capsys, file, damage, command, cause
):
    shutil.copytree(sound.path, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / file)
    before = {path: path.read_bytes() for path in tmp_path.rglob("[!.]*.*")}
    name, *flags = command.split()
    with pytest.raises(SystemExit) as stop:
        main([name, str(tmp_path), *flags])
    message = capsys.readouterr().err
    assert (stop.value.code, str(tmp_path / file) in message, cause in message) == (2, True, True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("[!.]*.*")} == before


def test_a_finished_run_is_left_as_it_is(tmp_path):
    folder = train(tmp_path, keep_state=False)
    before = folder.metrics_file.read_bytes()
    assert list(folder.checkpoints.iterdir()) == []
    assert resume(folder).metrics_file.read_bytes() == before
    with pytest.raises(UserError, match="below the 600"):
        resume(folder, steps=300)
    text = folder.config_file.read_text()
    for old, new, named in [
        ("steps = 600", "steps = 900", "not kept"),
        ("_seed = 0", "_seed = 1", "seed0"),
    ]:
        folder.config_file.write_text(text.replace(old, new))
        with pytest.raises(UserError, match=named):
            resume(folder)
    assert folder.metrics_file.read_bytes() == before


def test_a_folder_of_format_1_opens_whole(tmp_path):
    folder = RunFolder(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "run"))
    logged = folder.metrics()
    assert marl_baselines.report(folder)["step"].tolist() == [200] * 5
    assert marl_baselines.evaluate(folder, episodes=5)["step"].tolist() == [200] * 5
    extended = resume(folder, steps=300).metrics()
    assert extended.iloc[: len(logged)].equals(logged)
    assert extended["step"].max() == 300


@pytest.mark.parametrize(("archive", "count"), [("more-of-format-1", 9), ("format-2", 5)])
def test_released_folders_of_every_family_open_whole(tmp_path, archive, count):
    shutil.unpack_archive(Path(__file__).parent / f"{archive}.zip", tmp_path)
    folders = list(map(RunFolder, tmp_path.iterdir()))
    assert len(folders) == count
    for folder in folders:
        logged = folder.metrics().query("seed == 0")
        assert set(marl_baselines.evaluate(folder, episodes=1)["step"]) == {40}
        extended = resume(folder, steps=50).metrics()[list(logged)]
        assert extended.iloc[: len(logged)].equals(logged.astype(extended.dtypes))
        assert extended["step"].max() == 50


def test_an_option_that_format_1_lacks_has_the_value_that_it_had_then(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "more-of-format-1.zip", tmp_path)
    config = RunFolder(tmp_path / "bicnet").experiment().config
    assert (config.lookahead, config.anneal) == (1, 1.0)  # whatever the defaults are
