"""What people see when their own environment has a mistake, or is unusual."""

import json
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, Tuple

from marl_baselines.cli import main
from marl_baselines.envs.lookup import find_task

JOB = "train ippo --env Faulty-v0 --steps 16 --envs 2 --rollout 4 --minibatches 1 --threads 1"
JOB += " --eval-episodes 2 --final-episodes 2"
SEEN = (np.zeros(2, np.float32),) * 2


class Faulty(gymnasium.Env):
    observation_space, action_space = Tuple([Box(0, 1, (2,))] * 2), Tuple([Discrete(2)] * 2)

    def __init__(self, fault=""):
        self.fault, self.steps = fault, 0

    def reset(self, *, seed=None, options=None):
        return SEEN if self.fault == "no_info" else (SEEN, {})

    def step(self, actions):
        self.steps += 1
        obs = {"short": (np.zeros(1),) * 2, "dict": dict(enumerate(SEEN))}.get(self.fault, SEEN)
        rewards = {"nan": [np.nan] * 2, "three": [0, 0, 0]}.get(self.fault, [3.0, -3.0])
        if self.fault == "later_nan" and self.steps > 50:  # past the trial
            rewards = [np.nan] * 2
        return (obs, rewards, True, {}) if self.fault == "old" else (obs, rewards, True, False, {})


gymnasium.register("Faulty-v0", entry_point=Faulty)


def train(out, fault="", *flags):
    main([*JOB.split(), *flags, "--out", str(out), "--env-options", f"fault={fault}"])


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("no_info", "reset() must return obs, info"),
        ("old", "step() must return obs, rewards, terminated, truncated, info"),
        ("short", "agent 0 observes 2 numbers, got 1"),
        ("dict", "a tuple of 2 observations"),
        ("nan", "finite rewards"),
        ("three", "1 or 2 finite rewards"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(tmp_path, capsys, fault, named):
    with pytest.raises(SystemExit) as stop:
        train(tmp_path / "out", fault)
    assert (stop.value.code, named in capsys.readouterr().err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_job_whose_runs_all_fail_says_why_and_fails(tmp_path, capsys):
    with pytest.raises(SystemExit, match="every run failed"):
        train(tmp_path, "later_nan", "--steps", "160")
    assert "loss turns NaN" in capsys.readouterr().out


def test_a_zero_sum_game_shows_one_agents_return(tmp_path, capsys):
    train(tmp_path)
    assert "3.000" in capsys.readouterr().out
    for command in ("report", "evaluate"):
        main([command, str(tmp_path), "--metric", "return_agent_1", "--json"])
        assert {row["mean"] for row in json.loads(capsys.readouterr().out)} == {-3}
    with pytest.raises(SystemExit):
        main(["watch", str(tmp_path), "--video", str(tmp_path / "a.gif")])
    assert "must take render_mode='rgb_array'" in capsys.readouterr().err


def test_continuous_actions_play_alike_on_one_core_and_on_two():
    task = find_task("mpe2.simple_spread_v4:parallel_env", {"continuous_actions": True})
    actions, seen = np.random.default_rng(0).uniform(-1, 1, (60, 3, 5)), []
    for cores in (1, 2):
        with closing(task.vector(len(actions), cores)) as envs:
            envs.reset(range(len(actions)))
            seen.append(envs.step(actions).obs)
    assert np.array_equal(*seen)
