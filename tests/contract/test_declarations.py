"""What `metadata` tells learners is true in play, and the same through every interface."""

import math

import gymnasium
import numpy as np
import pytest

INF = math.inf
KEYS = ("seed_bits", "teams", "groups", "ranges", "shared_reward")
ONE_STATE = {"transitions": np.ones((1, 2, 2, 1))}
PENNIES = np.array([[[1, -1], [-1, 1]]])


def declared(env):
    return {key: env.metadata.get(key) for key in KEYS}


@pytest.mark.variants
def test_every_interface_declares_the_same(subject):
    expected = declared(subject.single())
    assert expected["seed_bits"] == 64
    assert declared(subject.parallel()) == declared(subject.aec()) == expected
    assert declared(subject.vector(2)) == expected


def test_the_highest_of_64_bits_counts_in_a_seed(subject):
    def state(seed):
        env = subject.single()
        env.reset(seed=seed)
        return env.get_state()

    assert state(2**64 - 1) == state(np.uint64(2**64 - 1)) != state(2**63 - 1)


@pytest.mark.variants
def test_play_stays_within_the_declared_ranges(subject):
    env = subject.single()
    ranges, reports = env.metadata["ranges"], env.metadata.get("reports", [])
    assert ranges.keys() - {"return", "return_agent"} == set(reports)
    env.action_space.seed(0)
    for seed in range(12):
        _, info = env.reset(seed=seed)
        returns, ends, seen = 0, (), []
        while not any(ends):
            _, rewards, *ends, info = env.step(env.action_space.sample())
            returns = returns + np.array(rewards)
            seen += [(name, info[name]) for name in reports]
        seen.append(("return", returns[0] if env.metadata["shared_reward"] else returns.sum()))
        for name, value in seen + [("return_agent", own) for own in returns]:
            low, high = ranges.get(name, (-INF, INF))
            assert low - 1e-9 <= value <= high + 1e-9, name


@pytest.mark.parametrize(
    ("env_id", "options", "team", "agent"),
    [
        ("lbforaging:Foraging-8x8-2p-2f-v4", {}, [0, 1], [0, 1]),
        ("lbforaging:Foraging-8x8-2p-2f-v4", {"shared_reward": True}, [0, 1], [0, 1]),
        ("lbforaging:Foraging-8x8-2p-2f-v4", {"penalty": 0.1}, [-INF, 1], [-INF, 1]),
        ("lbforaging:Foraging-8x8-2p-2f-v4", {"penalty": -0.1}, [0, INF], [0, INF]),
        ("lbforaging:Foraging-8x8-2p-2f-v4", {"normalize_reward": False}, [0, INF], [0, INF]),
        ("ipd:IteratedPrisonersDilemma-v0", {}, [-200, -100], [-150, 0]),
        ("ipd:IteratedPrisonersDilemma-v0", {"max_episode_steps": 80}, [-320, -160], [-240, 0]),
        ("ipd:IteratedPrisonersDilemma-v0", {"stop_chance": 0.1}, [-INF, -2], [-INF, 0]),
        ("ipd:StagHunt-v0", {"stop_chance": 0.1, "max_cycles": 5}, [3, 40], [0, 20]),
        ("ipd:StagHunt-v0", {"opponent": "grim"}, [0, 200], [0, 200]),
        ("ipd:Climbing-v0", {}, [-1500, 550], [-1500, 550]),
        ("ipd:MatchingPennies-v0", {}, [0, 0], [-50, 50]),
        ("marl_arenas:Soccer-v0", {}, [0, 0], [-1, 1]),
        ("marl_arenas:GridGame1-v0", {"max_episode_steps": 300}, [-600, 200], [-300, 100]),
        ("marl_arenas:Ising-v0", {"size": 4, "max_cycles": 3}, [-48, 48], [-4, 4]),
        ("marl_arenas:SwitchRiddle-v0", {}, [-1, 1], [-1, 1]),
    ],
)
def test_the_range_of_returns_follows_from_the_options(env_id, options, team, agent):
    ranges = gymnasium.make(env_id, **options).metadata["ranges"]
    assert (ranges["return"], ranges["return_agent"]) == (team, agent)


def test_ranges_follow_a_time_limit_that_is_set_later(subject):
    env = subject.aec()
    env.unwrapped.max_cycles = 3
    assert declared(env) == declared(subject.single(max_cycles=3))


@pytest.mark.parametrize(
    ("env_id", "options", "are_rivals"),
    [
        ("ipd:MatchingPennies-v0", {}, True),
        ("ipd:RockPaperScissors-v0", {}, True),
        ("ipd:MatchingPennies-v0", {"opponent": "random"}, False),
        ("ipd:MatchingPennies-v0", {"payoffs": [[1, 1], [1, 1]]}, False),
        (
            "ipd:Tricky-v0",
            {"payoffs": [0.1, 0.2, 0.3, 0], "column_payoffs": [0.2, 0.1, 0, 0.3]},
            True,
        ),
        ("ipd:Tricky-v0", {}, False),
        ("ipd:IteratedPrisonersDilemma-v0", {}, False),
        ("ipd:Climbing-v0", {}, False),
        ("marl_arenas:Soccer-v0", {"draw_chance": 0.1}, True),
        ("marl_arenas:GridGame1-v0", {}, False),
        ("marl_arenas:StochasticGame-v0", ONE_STATE | {"rewards": PENNIES}, True),
        ("marl_arenas:StochasticGame-v0", ONE_STATE | {"rewards": 0 * PENNIES}, False),
        (
            "marl_arenas:StochasticGame-v0",
            ONE_STATE | {"rewards": np.stack([PENNIES] * 2, -1)},
            False,
        ),
        (
            "marl_arenas:StochasticGame-v0",
            ONE_STATE
            | {"rewards": np.stack([PENNIES, 5 - PENNIES], -1), "legal": [[[1, 0], [1, 1]]]},
            True,
        ),
        ("lbforaging:Foraging-8x8-2p-2f-v4", {}, False),
    ],
)
def test_two_players_are_rivals_if_their_payoffs_have_a_constant_sum(env_id, options, are_rivals):
    assert gymnasium.make(env_id, **options).metadata.get("teams") == (
        [0, 1] if are_rivals else None
    )
