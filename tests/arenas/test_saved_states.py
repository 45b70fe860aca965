"""States of format 1 must open in every later release, and go on as they would have."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

SAMPLES = json.loads(Path(__file__).with_name("states-format-1.json").read_text())


@pytest.mark.parametrize("env_id", SAMPLES)
def test_a_state_of_format_1_goes_on_as_it_did(env_id):
    sample = SAMPLES[env_id]
    env = gymnasium.make(env_id, **sample["options"])
    env.set_state(sample["state"])
    for actions, expected in zip(sample["actions"], sample["sums"], strict=True):
        obs, rewards, *ends, _ = env.step(actions)
        assert [np.sum(obs, dtype=float), np.sum(rewards)] == pytest.approx(expected)
        if any(ends):
            env.reset()
