import gymnasium
import numpy as np
import pytest

from marl_arenas.predators import rules as r
from marl_arenas.predators import world as w

NORTH, EAST, SOUTH, WEST = range(4)
SIZE = 21


class Scene:
    """An open world with the given animals. A predator is (row, column, heading)."""

    def __init__(self, predators, sheep=(), rabbits=(), walls=(), **options):
        still = {"wall_share": 0, "sheep": 0, "sheep_births": 0, "capacity": len(predators)}
        self.env = gymnasium.make(
            "PredatorPrey-v0", size=SIZE, predators=len(predators), **still | options
        )
        self.env.reset(seed=0)
        self.state, self.rules = self.env.batch.state, self.env.game.rules
        self.state.kinds[self.state.kinds == w.PREDATOR] = w.EMPTY
        for kind, places in [(w.SHEEP, sheep), (w.RABBIT, rabbits), (w.WALL, walls)]:
            self.state.kinds[0, [self.cell(*place) for place in places]] = kind
        self.state.counts[0, [w.SHEEP_COUNT, w.RABBIT_COUNT]] = len(sheep), len(rabbits)
        for slot, (row, column, heading) in enumerate(predators):
            cell = self.cell(row, column)
            self.state.kinds[0, cell], self.state.slots[0, cell] = w.PREDATOR, slot
            self.state.predators[0, slot, :2] = cell, heading

    def cell(self, row, column):
        return (row + self.rules.margin) * self.rules.stride + column + self.rules.margin

    def group(self, *slots):
        for slot in slots[1:]:
            r.join(self.state, 0, slot, slots[0])
        return self

    def observed(self):
        return self.env.batch.reset(np.zeros(1, bool))[0]

    def step(self, *actions):
        return self.env.step(np.pad(actions, (0, self.env.game.agents - len(actions))))


def test_a_view_shows_each_thing_in_its_place_and_channel():
    predators = [(10, 10, NORTH), (10, 12, NORTH), (8, 10, SOUTH), (11, 10, NORTH)]
    scene = Scene(predators, sheep=[(5, 5)], rabbits=[(9, 15)], walls=[(7, 9), (4, 10)]).group(0, 2)
    obs = scene.observed()[0]
    marks = np.argwhere(obs[:330].reshape(6, 11, 5)).tolist()  # the one behind is not seen
    assert marks == [[0, 0, 1], [2, 4, 0], [3, 5, 3], [3, 5, 4], [4, 10, 2], [5, 7, 3]]
    assert obs[-2:].tolist() == [255, 1]
    assert len(obs) == 337


def test_turning_the_world_and_the_heading_together_changes_no_view():
    rng = np.random.default_rng(0)
    places = 1 + np.stack(np.divmod(rng.permutation(19**2)[:60], 19), axis=1)
    headings, views = rng.integers(4, size=20), []
    for turn in range(4):
        predators = np.c_[places[:20], (headings + turn) % 4]
        views.append(Scene(predators, *places[20:].reshape(2, 20, 2)).group(0, 1, 2, 3).observed())
        places = np.c_[places[:, 1], SIZE - 1 - places[:, 0]]
    assert views[0][:, :330].any(1).all()
    assert all((view == views[0]).all() for view in views)


def test_moves_follow_the_heading_and_stop_at_whatever_is_in_the_way():
    scene = Scene([(row, 10, EAST) for row in (2, 5, 8, 11, 14, 17)] + [(1, 1, NORTH)])
    scene.step(r.FORWARD, r.BACK, r.STEP_LEFT, r.STEP_RIGHT, r.TURN_LEFT, r.TURN_RIGHT, r.FORWARD)
    places = [(2, 11), (5, 9), (7, 10), (12, 10), (14, 10), (17, 10), (1, 1)]
    assert scene.state.predators[0, :, w.CELL].tolist() == [scene.cell(*place) for place in places]
    assert scene.state.predators[0, 4:6, w.HEADING].tolist() == [NORTH, SOUTH]


def test_it_takes_three_of_a_group_to_catch_a_sheep_and_all_its_members_share_it():
    predators = [(3, 3, 0), (3, 4, 0), (3, 5, 0), (19, 19, 0)]
    assert not Scene(predators, sheep=[(5, 5)]).group(0, 1, 3).step(0)[1].any()
    assert Scene(predators, sheep=[(5, 5)]).group(0, 1, 2, 3).step(0)[1].tolist() == [0.25] * 4


def test_only_a_solo_predator_catches_a_rabbit():
    predators = [(5, 4, 0), (5, 6, 0), (4, 5, 0)]
    assert Scene(predators, rabbits=[(5, 5)]).group(0, 1).step(0)[1].tolist() == [0, 0, 0.05]
    assert not Scene(predators, rabbits=[(5, 5)]).group(0, 1, 2).step(0)[1].any()


def test_joining_needs_another_in_view_and_a_group_of_one_dissolves():
    scene = Scene([(10, 10, NORTH), (7, 10, NORTH), (18, 18, SOUTH)])
    assert scene.step(r.JOIN, r.STAY, r.JOIN)[0][:, -1].tolist() == [1, 1, 0]
    assert scene.step(r.STAY, r.LEAVE)[0][:, -1].tolist() == [0, 0, 0]


def test_a_predator_starves_in_100_steps_and_its_slot_stays_empty_for_one():
    scene = Scene([(10, 10, NORTH)])
    assert [scene.step(0)[-1]["alive"][0] for _ in range(101)] == [True] * 99 + [False, True]


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("PredatorPrey-v0", {"rabbits": 9, "sheep_births": 0.05}),
        ("TigerSheepRabbit-v0", {"phase": 30}),
    ],
)
def test_the_books_balance(env_id, options):
    env = gymnasium.make(env_id, size=40, predators=60, sheep=30, **options)
    _, before = env.reset(seed=0)
    state, rng, totals = env.batch.state, np.random.default_rng(0), np.zeros(2)
    for _ in range(200):
        obs, rewards, _, _, info = env.step(rng.integers(9, size=env.game.agents))
        totals += info["sheep_caught"], info["rabbits_caught"]
        assert rewards.sum() == pytest.approx(info["sheep_caught"] + 0.05 * info["rabbits_caught"])
        assert info["predators"] == before["predators"] + info["births"] - info["deaths"]
        on_grid = np.bincount(state.kinds[0], minlength=5)[w.SHEEP :].tolist()
        assert on_grid == [info["sheep"], info["rabbits"], info["predators"]]
        assert (obs.any(1) == info["alive"]).all()
        assert not rewards[~before["alive"]].any()
        cells, _, groups, _ = state.predators[0, info["alive"]].T
        assert (state.slots[0, cells] == np.flatnonzero(info["alive"])).all()
        sizes = np.bincount(groups[groups >= 0], minlength=env.game.agents)
        assert (sizes == state.members[0]).all()
        assert 1 not in sizes
        assert sizes.sum() == info["grouped"]
        before = info
    assert totals.all()


def test_sheep_and_rabbits_take_turns_and_nobody_dies():
    env = gymnasium.make("TigerSheepRabbit-v0", size=40, phase=60)
    env.reset(seed=0)
    infos = [env.step([0] * 16)[-1] for _ in range(130)]
    counts = [(info["sheep"], info["rabbits"], info["predators"]) for info in infos]
    assert counts == [(8, 0, 16)] * 59 + [(0, 48, 16)] * 60 + [(8, 0, 16)] * 11


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 10**6}, "size must be"),
        ({"predators": 20_000}, "over half"),
        ({"capacity": 5}, "capacity"),
    ],
)
def test_impossible_worlds_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("PredatorPrey-v0", **options)
