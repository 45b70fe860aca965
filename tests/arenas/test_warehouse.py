"""The warehouse against `rware`, and against positions that are worked out by hand."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

import marl_arenas
from marl_arenas.registration import WAREHOUSES
from marl_arenas.warehouse import world as w
from support.parity import compare_warehouse, places

TINY = "Warehouse-tiny-2ag-v0"
OPEN = ".....\n.....\n.....\nxx..g"
HEADINGS = {"^": w.UP, "v": w.DOWN, "<": w.LEFT, ">": w.RIGHT}
needs_vectors = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="vector envs need Gymnasium 1.1"
)


def arranged(*robots):
    """Return an open floor with robots at (x, y, heading)."""
    env = gymnasium.make(TINY, layout=OPEN, n_agents=len(robots), request_queue_size=1)
    env.reset(seed=0)
    state, rules = env.batch.state, env.game.rules
    state.occupant[:] = w.NOBODY
    for robot, (x, y, heading) in enumerate(robots):
        state.cell[0, robot] = cell = (y + rules.margin) * rules.stride + x + rules.margin
        state.occupant[0, cell], state.heading[0, robot] = robot, HEADINGS[heading]
    return env


@pytest.mark.parametrize(
    ("name", "options", "scripted", "events"),
    [
        ("tiny-2ag", {"max_cycles": 100}, 0.9, ["rewards"]),
        ("small-4ag-easy", {"reward_type": "global", "sensor_range": 2}, 1, ["rewards"]),
        ("tiny-3ag-hard", {"max_inactivity_steps": 20, "sensor_range": 0}, 1, ["terminations"]),
        (
            "tiny-7ag",
            {"layout": "x.x.x\n.....\nxg.gx", "request_queue_size": 4, "reward_type": "two_stage"},
            0.4,
            ["rewards", "lines", "other ties"],
        ),
    ],
)
def test_it_plays_as_rware_does(name, options, scripted, events):
    pytest.importorskip("rware")
    counts = compare_warehouse(name, options, 150, scripted)
    assert all(counts[event] for event in events)


def test_each_id_has_the_floor_and_the_requests_of_rware():
    pytest.importorskip("rware")
    for env_id in WAREHOUSES:
        theirs = gymnasium.spec(f"rware{env_id.removeprefix('Warehouse')[:-1]}2").kwargs
        game = marl_arenas.registration.make_game(env_id)
        assert game.plan.shape == (9 * theirs["shelf_rows"] + 2, 3 * theirs["shelf_columns"] + 1)
        shelves = 16 * (theirs["shelf_rows"] * theirs["shelf_columns"] - 1)
        assert game.agents == theirs["n_agents"]
        assert game.rules.requests == np.clip(theirs["request_queue_size"], 1, shelves - 1)


@pytest.mark.parametrize(
    ("robots", "movers"),
    [
        pytest.param([(0, 0, ">"), (1, 0, ">"), (2, 0, ">")], [0, 1, 2], id="a line"),
        pytest.param([(3, 0, ">"), (4, 0, ">")], [], id="a line at a wall"),
        pytest.param([(0, 0, ">"), (1, 0, ">"), (2, 0, "<")], [], id="a swap"),
        pytest.param([(2, 0, "<"), (0, 0, ">")], [0], id="a tie"),
        pytest.param([(0, 0, ">"), (2, 0, "<"), (3, 0, "<")], [1, 2], id="a longer line"),
        pytest.param(
            [
                (4, 0, "<"),
                (3, 0, "<"),
                (2, 0, "<"),
                (0, 0, ">"),
                (1, 0, "v"),
                (1, 1, "<"),
                (0, 1, "^"),
            ],
            [3, 4, 5, 6],
            id="a cycle with a tail",
        ),
    ],
)
def test_conflicting_moves_are_settled(robots, movers):
    env = arranged(*robots)
    before = places(env)
    env.step([w.FORWARD] * len(robots))
    assert [at for at, place in enumerate(places(env)) if place != before[at]] == movers


@needs_vectors
def test_starts_are_uniform():
    envs = gymnasium.make_vec(TINY, 4_000, layout="xx.\nxg.", request_queue_size=1)
    obs, _ = envs.reset(seed=0)
    requests = (envs.batch.state.shelves == w.REQUESTED).argmax(1).tolist()
    for draws, kinds in [(map(bytes, obs[:, 1, :7]), 6 * 4), (requests, 3)]:
        counts, mean = Counter(draws), 4_000 / kinds
        assert len(counts) == kinds
        assert all(abs(count - mean) < 4 * mean**0.5 for count in counts.values())


@needs_vectors
def test_the_scripted_team_keeps_delivering_and_follows_its_seed():
    def deliveries(seed):
        envs = gymnasium.make_vec("Warehouse-tiny-4ag-v0", 8)
        envs.reset(seed=0)
        act = envs.scripted_policies(seed)["shortest-path"]
        return np.array([envs.step(act())[1].sum(1) for _ in range(500)])

    first = deliveries(0)
    assert first.reshape(5, 100, 8).sum(1).min() >= 5  # no jam lasts
    assert np.array_equal(first, deliveries(0))
    assert not np.array_equal(first, deliveries(1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layout": "xx\n.."}, "needs a goal"),
        ({"layout": "xxx\n.g"}, "rectangle"),
        ({"layout": "xx#g"}, "'#'"),
        ({"layout": "x" * 300 + "g"}, "limit is 256"),
        ({"layout": "x.g"}, "at least 2 shelves, and layout has 1"),
        ({"request_queue_size": 32}, "request_queue_size must be a number from 1 to 31"),
        ({"layout": "xxxg", "n_agents": 5}, "n_agents must be a number from 1 to 4"),
        ({"shelf_columns": 2}, "must be odd"),
        ({"shelf_rows": 100}, "902 rows"),
        ({"reward_type": "team"}, "individual, global, two_stage"),
    ],
)
def test_an_impossible_warehouse_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        marl_arenas.parallel_env(TINY, **options)
