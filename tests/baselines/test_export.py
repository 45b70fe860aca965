"""A loaded policy is a module for batches, and its export needs only torch."""

import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines import UserError
from support.little_games import Camera, Two, trained

FORAGING = "Foraging-5x5-2p-1f-v4"
BRIEF = {"eval_length": 2, "final_episodes": 2, "hidden": (8, 8)}


def policy_of(out, algorithm, env, **options):
    folder = trained(out, algorithm, env, 240, **BRIEF | options)
    shutil.rmtree(folder.checkpoints)
    return marl_baselines.load_policy(folder, mode="greedy")


def stacked(observations):
    if isinstance(observations[0][0], dict):
        keys = observations[0][0]
        return {x: stacked([[own[x] for own in obs] for obs in observations]) for x in keys}
    return torch.tensor(np.array(observations))


@pytest.mark.parametrize(
    ("algorithm", "name", "env", "options"),
    [
        ("maddpg", FORAGING, gymnasium.make(f"lbforaging:{FORAGING}"), {"preset": "none"}),
        ("iql", "support.little_games:Two", Two(), {}),
        (
            "ippo",
            "support.little_games:Camera",
            Camera(in_dict=True),
            {"env_options": {"in_dict": True}, "network": "support.outside:Parts"},
        ),
    ],
)
def test_a_batch_acts_like_single_calls_also_once_exported(tmp_path, algorithm, name, env, options):
    policy = policy_of(tmp_path, algorithm, name, **options)
    observations = [env.reset(seed=seed)[0] for seed in range(30)]
    wanted, batch = torch.tensor([policy(obs) for obs in observations]), stacked(observations)
    assert policy(batch).equal(wanted)
    assert not any("target" in key or "optimizer" in key for key in policy.state_dict())
    assert torch.export.export(policy, (batch,)).module()(batch).equal(wanted)


def test_an_exported_recurrent_policy_runs_without_the_package_at_any_batch_size(tmp_path):
    policy = policy_of(tmp_path / "run", "qmix", FORAGING, recurrent=True, share=False, lr=0.1)
    env = gymnasium.make(f"lbforaging:{FORAGING}")
    obs, seen, played = env.reset(seed=0)[0], [], []
    for step in range(8):
        seen.append(obs)
        played.append(policy(obs))
        obs = env.step([step % 5] * 2)[0]
    with pytest.raises(UserError, match="hidden_state"):
        policy(stacked(seen))
    start, batch = torch.zeros(8, 2, policy.hidden_size), {0: torch.export.Dim("batch")}
    sizes = {"obs": batch, "hidden_state": batch}
    exported = torch.export.export(
        policy, (stacked(seen),), {"hidden_state": start}, dynamic_shapes=sizes
    )
    torch.export.save(exported, tmp_path / "policy.pt2")
    script = f"""
import sys, torch
sys.modules["marl_baselines"] = None
policy = torch.export.load("policy.pt2").module()
hidden_state = torch.zeros(3, 2, {policy.hidden_size})
for obs, wanted in zip(torch.tensor({stacked(seen).tolist()}), {played}):
    actions, hidden_state = policy(obs.expand(3, -1, -1), hidden_state=hidden_state)
    assert actions.tolist() == [wanted] * 3
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_batch_heeds_masks_and_names_a_wrong_shape(tmp_path):
    policy = policy_of(tmp_path, "mappo", "support.little_games:Locked")
    obs, mask = torch.zeros(2, 2, dtype=torch.int64), torch.eye(2)[:, None].expand(2, 2, 2)
    assert policy(obs, action_mask=mask).tolist() == [[0, 0], [1, 1]]
    with pytest.raises(UserError, match=r"\[B, 2\], got \[2, 3\]"):
        policy(torch.zeros(2, 3))


def test_a_batch_of_continuous_actions_is_in_the_environments_units(tmp_path):
    policy = policy_of(tmp_path, "bicnet", "Combat-v0", hidden=(4, 4))
    env = gymnasium.make("marl_arenas:Combat-v0")
    obs, info = env.reset(seed=0)
    torch.testing.assert_close(policy(stacked([obs]))[0], torch.tensor(np.array(policy(obs, info))))
