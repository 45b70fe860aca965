from itertools import product

import gymnasium
import numpy as np
import pytest

import marl_arenas  # noqa: F401

pytestmark = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="vector envs need Gymnasium 1.1"
)
GAS, BRAKE = 0, 1


def script_of(envs, name):
    rng = np.random.default_rng(0)
    return envs.scripted_policies(0).get(name, lambda: rng.integers(envs.action_space.nvec))


@pytest.mark.parametrize(
    ("pool", "script", "score"),
    [(20, "random", 0.5904), (20, "best-silent", 0.64783), (100, "rank", 1)],
)
def test_levers_score_what_arithmetic_says(pool, script, score):
    envs = gymnasium.make_vec("Levers-v0", 20_000, pool=pool)
    obs, info = envs.reset(seed=0)
    assert obs.sum(1).max() == 1  # no twins
    in_order = np.take_along_axis(obs.argmax(-1), info["target"].argsort(1), 1)
    assert (np.diff(in_order) > 0).all()
    _, rewards, terminated, _, info = envs.step(script_of(envs, script)())
    assert terminated.all()
    assert rewards.mean() == pytest.approx(score, abs=0.004)
    np.testing.assert_allclose(5 * info["share_pulled"], 4 * rewards[:, 0] + 1)


# Percent failed, and cars out, from an independent simulation of 20,000 episodes.
@pytest.mark.parametrize(
    ("level", "arrival", "cells", "gas", "coin", "central"),
    [
        ("easy", None, 13, (75.6, 7.77), (99.3, 3.98), (0, 7.66)),
        ("medium", None, 52, (97.2, 18.10), (100, 8.56), (0, 17.34)),
        ("hard", 0.05, 128, (65.5, 8.75), (95.9, 2.79), (0, 8.67)),
        ("hard", None, 128, (97.8, 17.32), (100, 5.47), (0.2, 16.80)),
    ],
)
def test_traffic_scripts_match_their_table(level, arrival, cells, gas, coin, central):
    pytest.importorskip("numba")
    options = {"level": level, "arrival": arrival, "vision": 0, "slot_ids": False}
    for name, (failed, out) in {"gas": gas, "coin": coin, "central": central}.items():
        envs = gymnasium.make_vec(
            "TrafficJunction-v0", 5_000 if 0.5 < failed < 90 else 1_000, **options
        )
        envs.reset(seed=0)
        script = script_of(envs, name)
        for _ in range(envs.batch.max_cycles):
            *_, truncated, info = envs.step(script())
        assert truncated.all()
        assert len(envs.game.rules.places) == cells
        assert 100 * info["collided"].mean() == pytest.approx(failed, abs=1.5)
        assert info["cars_out"].mean() == pytest.approx(out, abs=0.3)


def test_cars_pay_for_their_age_and_for_collisions_and_see_their_window():
    env = gymnasium.make("TrafficJunction-v0", arrival=1.0)
    env.reset(seed=0)
    obs, rewards, *_, info = env.step([GAS] * 7)
    first = info["alive"]
    assert (first.sum(), sum(rewards)) == (2, 0)
    assert sorted(np.array(obs)[first, -2:].tolist()) == [[0, 3], [3, 0]]
    assert not np.array(obs)[~first].any()
    for age in (1, 2):
        obs, rewards, *_, info = env.step(np.where(first, GAS, BRAKE))
        assert np.array(rewards)[first] == pytest.approx([-0.01 * age] * 2)
    for car, other in (np.flatnonzero(first), np.flatnonzero(first)[::-1]):
        window = obs[car][:-2].reshape(3, 3, 7 + 13 + 4)
        corner = (2, 0) if obs[car][-2] == 2 else (0, 2)
        assert window[1, 1, car] == window[corner][other] == 1
        assert window.sum() == 6  # of each of the two, its slot, its cell and its route
    _, rewards, *_, info = env.step(np.where(first, GAS, BRAKE))
    assert np.array(rewards)[first] == pytest.approx([-5.03] * 2)
    assert info["collided"]
    assert info["alive"].sum() == 5


def test_a_slot_stays_empty_for_a_step_after_its_car_has_left():
    envs = gymnasium.make_vec("TrafficJunction-v0", 50, arrival=1.0)
    _, before = envs.reset(seed=0)
    for _ in range(20):
        info = envs.step(np.zeros((50, 7), int))[-1]
        assert (
            (before["alive"] > info["alive"]).sum(1) == info["cars_out"] - before["cars_out"]
        ).all()
        before = info


def test_the_curriculum_rises_to_the_level_and_starts_anew_with_a_seed():
    envs = gymnasium.make_vec("TrafficJunction-v0", 2_000, curriculum=True, vision=0)

    def arrivals(episodes):
        envs.batch.state.episodes[:] += episodes
        envs.reset()
        return envs.step(np.zeros((2_000, 7), int))[-1]["alive"].sum(1).mean() / 2

    for _ in range(2):
        envs.reset(seed=0)
        assert [arrivals(x) for x in (900, 1_600, 2_000)] == pytest.approx(
            [0.1, 0.2, 0.3], abs=0.02
        )


def returns_of_three(policy_of):
    earned = []
    for schedule in product(range(3), repeat=6):
        env = gymnasium.make("SwitchRiddle-v0", schedule=schedule)
        (obs, _), policy, ended = env.reset(), policy_of(env), False
        while not ended:
            obs, rewards, ended, _, _ = env.step(policy(obs))
        earned.append(rewards[0])
    return np.mean(earned)


def test_the_riddles_oracles_are_exact_and_one_bit_is_enough_for_three():
    def protocol(env):
        been, bit = set(), 0

        def act(obs):
            nonlocal bit
            occupant, actions = int(np.argmax(obs)), [0, 0, 0]
            if been and occupant not in been:
                actions[occupant], bit = bit, 1
            been.add(occupant)
            return actions

        return act

    assert returns_of_three(lambda env: env.scripted_policies(0)["oracle"]) == pytest.approx(
        20 / 27
    )
    assert returns_of_three(lambda env: env.scripted_policies(0)["last-day"]) == pytest.approx(
        13 / 27
    )
    assert returns_of_three(protocol) == pytest.approx(20 / 27)


@pytest.mark.parametrize(("script", "value"), [("oracle", 102315 / 131072), ("last-day", 0.5612)])
def test_four_prisoners_earn_their_exact_values_and_only_the_occupant_may_tell(script, value):
    envs = gymnasium.make_vec("SwitchRiddle-v0", 20_000, prisoners=4)
    obs, info = envs.reset(seed=0)
    earned, playing = 0, True
    for _ in range(10):
        assert (info["action_mask"][..., 1] == obs[..., 0]).all()
        obs, rewards, terminated, _, info = envs.step(script_of(envs, script)())
        earned, playing = earned + playing * rewards[:, 0], playing & ~terminated
    assert not playing.any()
    assert earned.mean() == pytest.approx(value, abs=0.015)
