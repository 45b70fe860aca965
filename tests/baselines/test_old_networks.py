"""Networks of formats 2 and 3 act as they did, and go on learning from what was stored.

Those releases had other code for every loss, so their next update is also an oracle for today's.
"""

import json
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines.engine.loading import restored
from marl_baselines.envs.stacked import StackedEnvs
from marl_baselines.runs.folder import RunFolder

ARCHIVES = {x: Path(__file__).parent / f"networks-of-format-{x}.zip" for x in (2, 3)}
CASES = [
    (version, case.name)
    for version, archive in ARCHIVES.items()
    for case in zipfile.Path(archive).iterdir()
    if case.is_dir()
]
# Their updates depend on random numbers, which now come in another order.
DRAWN = {"dial", "dial-shared-mid-rollout", "dial-two-layers", "dial-unshared", "rial", "masac"}
DRAWN |= {"mf-ac", "mf-q"}
# Format 3 changed how these learn: with agents that leave, or with rivals' returns.
MENDED = {"maddpg-masks", "mappo-masks", "vdn-masks", "ippo-unshared-own"}
every_case = pytest.mark.parametrize(("version", "name"), CASES)


@pytest.fixture
def case(tmp_path, version, name):
    with zipfile.ZipFile(ARCHIVES[version]) as archive:
        archive.extractall(tmp_path, [x for x in archive.namelist() if x.startswith(f"{name}/")])
    return tmp_path / name


def expected(case):
    return json.loads((case / "expected.json").read_text())


@pytest.mark.parametrize(("version", "name"), [x for x in CASES if x[1] != "mf-ac"])  # it samples
def test_a_policy_acts_as_it_did(case):
    runs = RunFolder(case / "run").experiment().runs
    for run, then in zip(runs, expected(case)["runs"], strict=True):
        policy = marl_baselines.load_policy(
            case / "run", explore=run.explore, seed=then["seed"], mode=then["mode"]
        )
        env = policy.task.single().env
        for episode in then["episodes"]:
            obs, info = env.reset(seed=episode["env_seed"])
            policy.reset()
            for stored in episode["actions"]:
                if isinstance(stored, dict):
                    assert policy({x: obs[x] for x in env.agents}, info) == stored
                    obs, *_, info = env.step(stored)
                else:
                    actions = policy(obs, info)
                    np.testing.assert_allclose(actions, stored, atol=1e-5)
                    obs, *_, info = env.step(actions)


def weights(path):
    folder = RunFolder(path)
    return [
        {name: x.clone() for name, x in restored(folder, [run], playing=False).snapshot(0)}
        for run in folder.experiment().runs
    ]


def is_comparable(name, key):
    """Say whether the next update of a weight is free of chance, and made as it was."""
    if name in DRAWN or name in MENDED or key.startswith("value_norm"):
        return False
    if name.startswith("maddpg") and name != "maddpg-ou":  # its actors learn by Gumbel noise
        return key.startswith(("critic", "obs"))
    if name in ("qmix-recurrent", "mappo-recurrent-mid-rollout"):  # the GRU was clipped by itself
        return not key.startswith("actor")
    return ".cell." not in key  # torch's cells have two biases, where CommNet's had one


@every_case
def test_the_next_update_is_the_one_that_its_release_made(monkeypatch, case, name):
    stored, step = expected(case)["training_actions"], StackedEnvs.step

    def step_as_then(envs, actions):
        if stored and name not in MENDED:
            actions[:] = stored.pop(0)  # the loops keep the array that they pass
        return step(envs, actions)

    monkeypatch.setattr(StackedEnvs, "step", step_as_then)
    theirs = shutil.copytree(case / "run", case / "theirs")
    shutil.copytree(case / "after-one-update", theirs / "policies", dirs_exist_ok=True)
    before = weights(case / "run")
    marl_baselines.resume(case / "run", steps=expected(case)["steps_after_one_update"], quiet=True)
    for start, ours, oracle in zip(before, weights(case / "run"), weights(theirs), strict=True):
        for key in filter(partial(is_comparable, name), start):
            torch.testing.assert_close(ours[key], oracle[key], rtol=0, atol=2e-6)
        # A step from other weights, or with other moments of Adam's, would have another length.
        lengths = [
            torch.cat([(x[key] - start[key]).flatten() for key in start if "weight" in key]).norm()
            for x in (ours, oracle)
        ]
        assert 0.5 < lengths[0] / lengths[1] < 2
