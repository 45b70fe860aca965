import json

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

import ipd

IPD = "IteratedPrisonersDilemma-v0"
AXELROD = (3, 0, 5, 1)
FIXED = ["always-cooperate", "always-defect", "tit-for-tat", "grim", "pavlov"]
needs_vectors = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="vector envs need Gymnasium 1.1"
)

# From axelrod 4.14.0: the first player's score over 200 turns.
SCORES = [
    [600, 0, 600, 600, 600],
    [1000, 200, 204, 204, 600],
    [600, 199, 600, 600, 600],
    [600, 199, 600, 600, 600],
    [600, 100, 600, 600, 600],
]
# From the same: mean scores of 1,000 matches of 50 turns, and their standard error.
MEANS = {
    (0, "always-defect", "random"): (149.8, 25.0, 0.46),
    (0, "tit-for-tat", "random"): (111.6, 114.1, 0.24),
    (0, "grim", "random"): (146.8, 32.0, 0.45),
    (0.05, "always-cooperate", "grim"): (60.6, 202.9, 1.26),
    (0.05, "always-cooperate", "pavlov"): (84.9, 187.3, 0.99),
    (0.05, "tit-for-tat", "tit-for-tat"): (120.6, 120.5, 0.56),
    (0.05, "tit-for-tat", "grim"): (74.9, 85.4, 0.6),
    (0.05, "grim", "pavlov"): (144.0, 59.3, 0.72),
    (0.05, "pavlov", "pavlov"): (139.0, 139.0, 0.23),
}


def test_scripts_score_what_they_do_in_axelrod():
    for first, scores in zip(FIXED, SCORES, strict=True):
        played = [ipd.match(first, second, payoffs=AXELROD, max_cycles=200) for second in FIXED]
        assert [own for own, _ in played] == scores
        assert [
            ipd.match(second, first, payoffs=AXELROD, max_cycles=200)[::-1] for second in FIXED
        ] == played


@pytest.mark.parametrize(("noise", "first", "second"), MEANS)
def test_under_chance_they_score_the_same_on_average(noise, first, second):
    *expected, error = MEANS[noise, first, second]
    scores = [ipd.match(first, second, seed=x, payoffs=AXELROD, noise=noise) for x in range(300)]
    np.testing.assert_allclose(
        np.mean(scores, 0), expected, atol=3.5 * error * (1 + 1000 / 300) ** 0.5
    )


@pytest.mark.parametrize("script", FIXED)
def test_an_opponent_inside_the_env_plays_as_the_script_outside(script):
    inside = gymnasium.make(IPD, opponent=script, memory=0, noise=0.2)
    outside, player = gymnasium.make(IPD, noise=0.2), ipd.Scripted(script)
    for seed in range(5):
        inside.reset(seed=seed)
        obs, _ = outside.reset(seed=seed)
        for action in (np.random.default_rng(seed).random(50) < 0.2).astype(int):
            obs, rewards, *_ = outside.step([action, player(obs[1])])
            assert inside.step([action])[1] == rewards[:1]


@needs_vectors
@pytest.mark.parametrize("script", ipd.SCRIPTS)
def test_a_batch_meets_the_same_opponent(script):
    options = {"opponent": script, "noise": 0.1}
    envs, single = gymnasium.make_vec(IPD, 2, **options), gymnasium.make(IPD, **options)
    envs.reset(seed=[5, 6])
    single.reset(seed=6)
    for action in [0, 0, 1, 0, 1, 1, 0] * 7:
        obs, rewards, *_ = envs.step([[0], [action]])
        expected, paid, *_ = single.step([action])
        assert (obs[1].tolist(), rewards[1].tolist()) == ([expected[0].tolist()], paid)


def test_each_player_sees_its_own_action_first_and_the_latest_round_first():
    env = gymnasium.make("RockPaperScissors-v0", memory=3)
    env.reset()
    assert env.step([0, 1])[1] == [-1, 1]
    obs, rewards, *_ = env.step([2, 1])
    assert rewards == [1, -1]
    assert [seen.tolist() for seen in obs] == [[2, 1, 0, 1, -1, -1], [1, 2, 1, 0, -1, -1]]


def test_the_longest_memory_is_whole():
    env = gymnasium.make(IPD, memory=38, max_cycles=100)
    env.reset()
    played = np.random.default_rng(0).integers(2, size=(90, 2))
    obs = [env.step(joint)[0] for joint in played][-1]
    assert obs[0].tolist() == played[:-39:-1].ravel().tolist()


def test_a_fixed_horizon_times_out_and_then_asks_for_a_reset():
    env = gymnasium.make(IPD, max_cycles=3)
    env.reset()
    assert [env.step([0, 0])[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
    with pytest.raises(ResetNeeded):
        env.step([0, 0])


@needs_vectors
def test_a_random_horizon_is_geometric_and_noise_picks_evenly_among_the_other_actions():
    options = {"stop_chance": 0.01, "noise": 0.3, "memory": 1, "autoreset_mode": "SameStep"}
    envs = gymnasium.make_vec("RockPaperScissors-v0", 2000, **options)
    envs.reset(seed=0)
    steps = [envs.step(np.ones((2000, 2), int)) for _ in range(100)]
    obs, _, terminated, truncated = (np.array(part) for part in list(zip(*steps, strict=True))[:4])
    assert terminated.mean() == pytest.approx(0.01, rel=0.08)
    assert not truncated.any()
    joint = np.bincount(obs[~terminated][:, 0] @ [3, 1]) / (~terminated).sum()
    np.testing.assert_allclose(joint, np.outer(*[[0.15, 0.7, 0.15]] * 2).ravel(), atol=0.004)


def test_presets_have_their_payoffs():
    assert gymnasium.make(IPD).payoffs.tolist() == [[[-1, -3], [0, -2]], [[-1, 0], [-3, -2]]]
    penalty = gymnasium.make("Penalty-v0", penalty=-25)
    assert penalty.payoffs.tolist() == [[[10, 0, -25], [0, 2, 0], [-25, 0, 10]]] * 2
    assert penalty.metadata["shared_reward"]
    assert not gymnasium.make("MatchingPennies-v0").payoffs.sum(0).any()


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (IPD, {"payoffs": (3, 0, 2, 1)}, "T > R > P > S"),
        (IPD, {"payoffs": (3, 0, 7, 1)}, r"2R > T \+ S"),
        (IPD, {"column_payoffs": "shared"}, "T > R"),
        ("StagHunt-v0", {"payoffs": AXELROD}, "R > T"),
        ("Chicken-v0", {"payoffs": np.eye(3)}, "T > R > S > P"),
        ("RepeatedMatrixGame-v0", {}, "payoffs must be a matrix"),
        ("RepeatedMatrixGame-v0", {"payoffs": [[1, 2], [3]]}, "payoffs must be a matrix"),
        ("RepeatedMatrixGame-v0", {"payoffs": [[1, 2], [3, 4]]}, "or one of symmetric"),
        ("Tricky-v0", {"payoffs": [[1, 2], [3, np.nan]]}, "finite"),
        ("Tricky-v0", {"payoffs": np.eye(3)}, "shape"),
        ("Climbing-v0", {"opponent": "grim"}, "2x2"),
        ("Climbing-v0", {"penalty": -1}, "Penalty-v0"),
        (IPD, {"opponent": "nice"}, "tit-for-tat"),
        (IPD, {"memory": 39}, "from 0 to 38"),
        (IPD, {"noise": 1.5}, "noise"),
        (IPD, {"max_cycles": 0}, "max_cycles"),
    ],
)
def test_bad_options_are_refused_with_the_cause(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(env_id, **options)


@pytest.mark.parametrize("actions", [[0], [0, 2], [-1, 0], [0.5, 0], "CD", None, [[0], [1]]])
def test_bad_actions_are_refused_and_change_nothing(actions):
    env = gymnasium.make(IPD)
    env.reset(seed=0)
    before = env.get_state()
    with pytest.raises(ValueError, match="action"):
        env.step(actions)
    assert env.get_state() == before


def test_a_state_of_format_1_opens_and_one_of_another_game_does_not():
    state = json.loads(
        '{"format": 1, "game": "IteratedPrisonersDilemma", "actions": [2, 2], "key": [7], '
        '"rounds": [2], "row_history": [5], "column_history": [4], "row_defected": [1], '
        '"row_score": [-1.0], "column_score": [-4.0], "ended": [false]}'
    )
    env = gymnasium.make(IPD, render_mode="ansi")
    env.set_state(state)
    assert env.render().splitlines()[1:] == ["row          -1  C D", "column       -4  C C"]
    with pytest.raises(ValueError, match="game='Iterated"):
        gymnasium.make("Chicken-v0").set_state(state)
    with pytest.raises(ValueError, match="row_history is out of range"):
        env.set_state(state | {"row_history": [-1]})
