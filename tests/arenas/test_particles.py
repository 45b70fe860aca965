"""The particle games against `mpe2`, and their unequal spaces through each interface."""

import gymnasium
import numpy as np
import pytest

import marl_arenas
from support.parity import MPE2, compare_particles

LARGER = {
    "spread": {"N": 4, "local_ratio": 0.2},
    "reference": {"local_ratio": 0.9},
    "adversary": {"N": 3},
    "tag": {"num_good": 2, "num_adversaries": 2, "num_obstacles": 1},
}


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("name", MPE2)
def test_it_plays_as_mpe2_does(name, continuous):
    pytest.importorskip("mpe2")
    options = {"continuous_actions": True, **LARGER.get(name, {})} if continuous else {}
    compare_particles(name, options, 60)


@pytest.mark.parametrize(
    ("name", "teams", "groups"),
    [
        ("spread", [0, 0, 0], [0, 0, 0]),
        ("speaker-listener", [0, 0], [0, 1]),
        ("reference", [0, 0], [0, 0]),
        ("adversary", [0, 1, 1], [0, 1, 1]),
        ("tag", [0, 0, 0, 1], [0, 0, 0, 1]),
    ],
)
def test_teams_and_groups_are_declared(name, teams, groups):
    metadata = gymnasium.make(f"Particles-{name}-v0").metadata
    assert (metadata["teams"], metadata["groups"]) == (teams, groups)


def test_a_shorter_observation_is_padded_and_the_padding_of_an_action_is_ignored():
    def play(padding):
        env = gymnasium.make("Particles-speaker-listener-v0", continuous_actions=True)
        env.reset(seed=0)
        return np.array([env.step([[0, 1, 0, *padding], [0, 1, 0, 0, 0]])[0] for _ in range(3)])

    assert np.array_equal(obs := play([0, 0]), play([0, 1]))
    assert not obs[:, 0, 3:].any()
    assert obs[-1, 1, -3:].tolist() == [0, 1, 0]


def test_an_action_beyond_an_agents_own_space_is_refused():
    for continuous, actions in [(False, [3, 0]), (True, [np.zeros(5)] * 2), (True, [0, 0])]:
        env = marl_arenas.parallel_env(
            "Particles-speaker-listener-v0", continuous_actions=continuous
        )
        env.reset(seed=0)
        with pytest.raises(ValueError, match="an action"):
            env.step(dict(zip(env.agents, actions, strict=True)))


def test_bodies_at_one_point_exert_no_force():
    env = gymnasium.make("Particles-spread-v0")
    env.reset(seed=0)
    env.batch.state.position[:] = 0
    obs, rewards, *_ = env.step([0, 0, 0])
    assert not np.any(obs)
    assert rewards == [-1, -1, -1]  # half of two collisions each


@pytest.mark.parametrize(("x", "penalty"), [(0.9, 0), (0.95, 0.5), (1.5, np.e), (-1e6, 10)])
def test_the_prey_pays_for_leaving_the_square(x, penalty):
    env = gymnasium.make("Particles-tag-v0", num_adversaries=1, num_obstacles=0)
    env.reset(seed=0)
    env.batch.state.position[0] = [0, 0], [x, 0]
    assert env.step([0, 0])[1] == pytest.approx([0, -penalty])
