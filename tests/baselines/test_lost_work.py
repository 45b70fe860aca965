"""Memory stays within what was announced, and neither a fault nor a slip loses work."""

import gc
import re
import tracemalloc

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines import UserError
from marl_baselines.engine.replay import Replay
from marl_baselines.errors import Stopped
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import load_tensors, read_notes, save_tensors
from marl_baselines.training import driver
from support.learning import final, scores
from support.little_games import Fragile, config_of, score, trained


@pytest.fixture
def fault(monkeypatch):
    monkeypatch.setattr(Fragile, "steps", 0)
    monkeypatch.setattr("marl_baselines.envs.survey.STEPS", 1)  # surveys count among the steps
    monkeypatch.setattr("marl_baselines.training.environments.rivalry", lambda *_: None)
    return lambda function: monkeypatch.setattr(Fragile, "fault", function)


@pytest.mark.parametrize("algorithm", ["iql", "ippo", "tabular-iql"])
@pytest.mark.parametrize("steps", [600, 900])  # of all copies: in training, in the last evaluation
def test_work_is_saved_when_the_env_raises(tmp_path, fault, algorithm, steps):
    fault(lambda env: 1 / 0 if Fragile.steps == steps else None)
    with pytest.raises(
        UserError, match=r"ZeroDivisionError.*test_lost_work.py.*is saved"
    ) as raised:
        trained(tmp_path, algorithm, "Fragile", 768, final_episodes=100)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    (checkpoint,) = RunFolder(tmp_path).checkpoints.iterdir()
    assert read_notes(checkpoint)["step"] == {600: 488, 900: 768}[steps]
    assert marl_baselines.resume(tmp_path).metrics()["step"].unique().tolist() == [0, 768]


def test_a_nan_in_one_evaluation_episode_is_an_error_that_names_the_reward(tmp_path, fault):
    fault(lambda env: [0.0, np.nan] if Fragile.steps == 200 else None)
    with pytest.raises(UserError, match="evaluation of seed 0, agent 1's reward was nan"):
        trained(tmp_path, "ippo", "Fragile", 64, final_episodes=100)
    Fragile.steps = 90  # two trials come first
    with pytest.raises(UserError, match="agent 1's reward was nan"):
        marl_baselines.evaluate(tmp_path)


@pytest.mark.parametrize("algorithm", ["iql", "ippo", "tabular-iql"])
def test_a_nan_in_training_fails_its_run(tmp_path, fault, capsys, algorithm):
    fault(lambda env: [np.nan, 0.0] if Fragile.steps == 150 else None)
    folder = marl_baselines.train(config_of(algorithm, "Fragile", 400, out=tmp_path))
    assert final(folder, metric="failed") == [True]
    assert algorithm == "tabular-iql" or "agent 0's reward was nan" in capsys.readouterr().out


def test_evaluate_has_the_figures_that_the_env_reports(tmp_path):
    folder = trained(tmp_path, "tabular-iql", "Fragile", 8)
    for metric, right in {"heads": 0.5, "episode_length": 1}.items():
        table = marl_baselines.evaluate(folder, metric=metric)
        assert table["mean"].item() == pytest.approx(right, abs=0.05)


def stopped(monkeypatch, at, call):
    def pause(self):
        if self.step >= at:
            self._save()
            self.folder.stop_file.touch()
            raise Stopped

    with monkeypatch.context() as patch:
        patch.setattr(driver.Driver, "_pause", pause)
        with pytest.raises(Stopped):
            call()


@pytest.mark.parametrize("steps", [320, 400, 480])
@pytest.mark.slow
def test_a_mistaken_extension_can_be_taken_back(tmp_path, monkeypatch, steps):
    game, options = "Foraging-5x5-2p-1f-v4", {"eval_interval": 80}
    folder = trained(tmp_path / "a", "iql", game, 240, **options)
    stopped(monkeypatch, 320, lambda: marl_baselines.resume(folder, steps=400_000_000))
    with pytest.raises(UserError, match="below the 320"):
        marl_baselines.resume(folder, steps=240)
    right = marl_baselines.resume(trained(tmp_path / "b", "iql", game, 240, **options), steps=steps)
    assert scores(marl_baselines.resume(folder, steps=steps)) == scores(right)
    assert folder.experiment().config == right.experiment().config


def test_a_schedule_that_was_never_set_does_not_outlast_a_shortened_run(tmp_path, monkeypatch):
    stopped(monkeypatch, 80, lambda: trained(tmp_path, "iql", "Two", 400_000_000))
    config = marl_baselines.resume(tmp_path, steps=400).experiment().config
    assert (config.epsilon_steps, config.anneal_steps) == (200, 400)


def test_a_finished_stack_is_freed_before_the_next_begins(tmp_path, monkeypatch):
    alive, drive = [], driver.Driver.run

    def run(self):
        alive.append(sum(type(x) is Replay for x in gc.get_objects()))
        drive(self)

    monkeypatch.setattr(driver.Driver, "run", run)
    gc.collect()
    gc.disable()
    try:
        trained(tmp_path, "maddpg", "Two", 208, explore=["epsilon", "thompson", "gumbel"])
    finally:
        gc.enable()
    assert alive == alive[:1] * 3


def test_a_checkpoint_is_read_in_place(tmp_path):
    rows = torch.rand(1_000, 1_000)
    save_tensors(tmp_path / "file", [("rows", rows)], {})
    target = torch.empty_like(rows)
    tracemalloc.start()
    load_tensors(tmp_path / "file", [("rows", target)])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert torch.equal(target, rows)
    assert peak < rows.nbytes / 10


def test_a_replay_of_images_is_no_larger_than_its_run(tmp_path, capsys):
    file = tmp_path / "sweep.toml"
    file.write_text('env = "support.little_games:Camera"\nenv_options.side = 84\nsteps = 12_000')
    marl_baselines.sweep(file, tmp_path / "out", dry_run=True)
    assert float(re.search(r"about ([\d.]+) GiB", capsys.readouterr().out)[1]) < 6


@pytest.mark.parametrize(("game", "size"), [({"in_dict": True}, 1), ({"given": "float32"}, 4)])
def test_a_replay_keeps_each_observations_type(tmp_path, game, size):
    folder = trained(tmp_path, "iql", "Camera", 800, env_options=game | {"side": 20})
    assert score(marl_baselines.resume(folder, steps=1_000)) == 2
    (checkpoint,) = folder.checkpoints.iterdir()
    weights = 14 * sum(path.stat().st_size for path in folder.policies.iterdir())
    assert 0 < checkpoint.stat().st_size - 1_000 * 2 * 1_200 * size < weights
