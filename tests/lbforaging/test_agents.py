import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lbforaging.agents import H1, H2, H3, H4, BaseAgent, RandomAgent
from lbforaging.agents.heuristic_agent import HeuristicAgent
from lbforaging.foraging.environment import Action, ForagingEnv
from support.episodes import SEEDS
from support.foraging import board, games

KINDS = [RandomAgent, H1, H2, H3, H4]


@pytest.mark.parametrize(("kind", "known"), [(H1, 0.61), (H2, 0.62), (H3, 0.49), (H4, 0.62)])
def test_heuristics_earn_their_known_returns(kind, known):
    env = ForagingEnv(rules="v3")
    env.seed(0)
    for seed, player in enumerate(env.players):
        player.set_controller(kind(player, seed))
    returns = []
    for _ in range(400):
        env.reset()
        while not env.game_over:
            env.step([player.step(env._make_obs(player)) for player in env.players])
        returns.append(sum(player.score for player in env.players))
    assert np.mean(returns) == pytest.approx(known, abs=0.06)  # both have an error of 0.02
    assert len(env.players[0].history) == env.current_step
    assert env.players[0].name == kind.__name__
    assert issubclass(kind, HeuristicAgent)


@pytest.mark.parametrize(
    ("kind", "action"),
    [(H1, Action.LOAD), (H2, Action.SOUTH), (H3, Action.NORTH), (H4, Action.EAST)],
)
def test_each_heuristic_picks_its_own_food(kind, action):
    foods = [(3, 0, 2), (0, 1, 1), (5, 4, 4), (3, 4, 3)]
    env = board([(3, 1, 1), (7, 7, 2)], foods)
    assert kind(env.players[0]).step(env._make_obs(env.players[0])) is action


def test_what_a_scripted_agent_is_shown():
    env = board([(5, 5, 1), (4, 4, 2), (0, 0, 1)], [(5, 6, 1), (1, 1, 1)], sight=1)
    seen = env._make_obs(env.players[0])
    assert isinstance(seen, ForagingEnv.Observation)
    assert seen.field.tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert seen.players == [((1, 1), 1, [], 0.0, True), ((0, 0), 2, [], None, False)]
    assert (seen.actions, *seen[3:]) == ([0, 1, 2, 3, 5], False, 1, 0)


@given(options=games(["thesis", "v4"]), seed=SEEDS, kind=st.sampled_from(KINDS), grid=st.booleans())
def test_a_plain_observation_gives_the_same_choices(options, seed, kind, grid):
    # A partial vector hides the far edges, and a grid hides who shares a cell.
    options = options | ({"rules": "v4", "sight": options["sight"] or 1} if grid else {"sight": 8})
    env = ForagingEnv(**options, grid_observation=grid)
    obs, _ = env.reset(seed=seed)
    informed, plain = ([kind(player, seed) for player in env.players] for _ in range(2))
    while not env.game_over and env.current_step < 12:
        actions = [agent.step(env._make_obs(agent.player)) for agent in informed]
        assert [agent.act(seen) for agent, seen in zip(plain, obs, strict=True)] == actions
        obs, *_ = env.step(actions)


def test_partial_vectors_suffice_to_fetch_a_visible_food():
    env = board([(5, 5, 1)], [(7, 7, 1)], sight=2)
    agent, obs = H1(env.players[0]), env.observations()
    for _ in range(4):
        obs, rewards, *_ = env.step([agent.act(obs[0])])
    assert rewards == [1.0]


def test_an_agent_says_what_it_lacks():
    env = board([(5, 5, 1)], [(7, 7, 1)], observe_agent_levels=False)
    assert H1(env.players[0]).act(env.observations()[0]) is Action.SOUTH
    with pytest.raises(ValueError, match="observe_agent_levels"):
        H3(env.players[0]).act(env.observations()[0])
    with pytest.raises(ValueError, match=r"\(5,\)"):
        H1(env.players[0]).act([1, 2])
    assert issubclass(RandomAgent, BaseAgent)
