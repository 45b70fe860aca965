import gymnasium
import numpy as np
import pytest

from marl_arenas.combat.field import survey
from marl_arenas.combat.units import UNITS

ATTACK, STAND = [1, 0, -1], [-1, 0, -1]
EAST, WEST = [-1, 0.5, 1], [-1, -0.5, 1]
PEACEFUL = {"damage": 0}


def fight(allies, enemies, places, **options):
    """Return an env whose units stand at the given places, and its state."""
    env = gymnasium.make("Combat-v0", allies=allies, enemies=enemies, **options)
    env.reset(seed=0)
    env.batch.state.place[0] = places
    survey(env.game.rules, env.batch.state, 0)
    return env, env.batch.state


def steps_with_a_hit(env, action, unit):
    life, hits = env.batch.state.life[0], []
    for step in range(200):
        before = life[unit]
        ended = env.step([action])[2]
        hits += [step] * bool(life[unit] < before)
        if ended:
            return hits
    raise AssertionError("nobody died")


@pytest.mark.parametrize(
    ("ours", "theirs", "shots", "last"),
    [("marine", "marine", 7, 30), ("tank", "ultralisk", 14, 169)],
)
def test_our_shots_kill_as_counted_by_hand(ours, theirs, shots, last):
    harmless = {"foe": {**UNITS[theirs]._asdict(), **PEACEFUL}}
    env, _ = fight([ours], ["foe"], [[500, 500], [600, 500]], units=harmless)
    hits = steps_with_a_hit(env, ATTACK, 1)
    assert (len(hits), hits[-1]) == (shots, last)


@pytest.mark.parametrize(
    ("ours", "theirs", "attacks"), [("marine", "zealot", 3), ("tank", "ultralisk", 8)]
)
def test_their_attacks_kill_as_counted_by_hand(ours, theirs, attacks):
    env, _ = fight([ours], [theirs], [[500, 500], [600, 500]])
    assert len(steps_with_a_hit(env, STAND, 0)) == attacks


def test_a_shield_goes_first_and_has_no_armour():
    env, state = fight(["marine"], ["zealot"], [[500, 500], [600, 500]], units={"zealot": PEACEFUL})
    lives = [env.step([ATTACK]) and state.life[0, 1] for _ in range(60)][::5]
    assert lives == [*range(154, 99, -6), 95, 90]


def test_an_action_names_a_point_and_the_enemy_nearest_to_it():
    places = [[500, 500], [500, 560], [400, 500]]
    env, state = fight(["marine"], {"zergling": 2}, places, units={"zergling": PEACEFUL})
    env.step([[0.1, -0.5, 0]])
    assert state.life[0].tolist() == [40, 210, 204]
    env.step([[0, 0.5, 7]])  # clipped
    env.step([[-1, 1, -1 + 5 / 128]])
    assert state.place[0, 0] == pytest.approx([512, 495])
    with pytest.raises(ValueError, match="NaN"):
        env.step([[0, np.nan, 0]])


def test_a_cartesian_action_names_the_point_by_its_offset():
    env, state = fight(["marine"], ["zealot"], [[500, 500], [900, 900]], aim="cartesian")
    env.step([[-1, 3 / 256, -4 / 256]])
    env.step([[-1, -0.8, 0.6]])
    assert state.place[0, 0] == pytest.approx([503 - 0.8 * 12, 496 + 0.6 * 12])


@pytest.mark.parametrize(("scenario", "script"), [("zealot", "kite"), ("dropships", "ferry")])
def test_scripts_play_the_same_game_with_either_aim(scenario, script):
    places = []
    for aim in ("polar", "cartesian"):
        env = gymnasium.make("Combat-v0", scenario=scenario, aim=aim)
        obs, act = env.reset(seed=0)[0], env.scripted_policies(0)[script]
        for _ in range(40):
            obs = env.step(act(obs))[0]
        places.append(env.batch.state.place)
    np.testing.assert_allclose(*places, atol=1e-3)


def test_units_that_overlap_are_pushed_apart_and_slowed():
    env, state = fight({"marine": 2}, ["zealot"], [[100, 100], [124, 100], [900, 900]])
    info = env.step([EAST, STAND])[-1]
    assert state.place[0, :2, 0] == pytest.approx([108.5, 127.5])
    assert info["contacts"] == 2
    env.step([WEST, EAST])
    assert state.place[0, :2, 0] == pytest.approx([102.5, 133.5])


@pytest.mark.parametrize(("reward", "far"), [("local", 0), ("global", 10 * (6 / 40) / 6)])
def test_a_reward_is_the_mean_loss_of_the_nearest_of_each_side(reward, far):
    places = [[100, 100], [900, 900], [100, 200], *([700, 700 + 30 * x] for x in range(5))]
    units = {"foe": {**UNITS["marine"]._asdict(), **PEACEFUL}}
    env, _ = fight({"marine": 2}, {"foe": 6}, places, reward=reward, units=units)
    assert env.step([ATTACK, STAND])[1] == pytest.approx([far or 10 * (6 / 40) / 5, far])


def test_a_mutual_kill_is_a_loss_and_a_win_pays_the_survivors():
    env, _ = fight(["marine"], ["marine"], [[500, 500], [600, 500]])
    *_, (_, rewards, ended, _, info) = [env.step([ATTACK]) for _ in range(31)]
    assert (rewards, ended, info["won"], info["taken"], info["overkill"]) == ([0], True, 0, 40, 2)
    env, _ = fight(["tank"], ["marine"], [[500, 500], [700, 500]], units={"tank": {"damage": 40}})
    assert env.step([ATTACK])[1:3] == ([15], True)


@pytest.mark.parametrize("loading", [True, False])
def test_a_carried_tank_goes_along_and_cannot_be_hit(loading):
    env, state = fight(
        ["tank", "dropship"], ["ultralisk"], [[500, 500], [490, 500], [600, 500]], loading=loading
    )
    for _ in range(20):
        obs, *_ = env.step([STAND, [1, -0.5, 1]])
    assert (state.life[0, 0] == 150) == loading == obs[0][8]
    assert (state.place[0, 0] == state.place[0, 1]).all() == loading


def test_an_observation_lists_the_nearest_first():
    env, _ = fight(
        {"marine": 3}, {"zealot": 2}, [[256, 512], [256, 640], [256, 448], [768, 512], [384, 512]]
    )
    obs = env.batch.reset(np.zeros(1, bool))[0, 0]
    assert obs[:9].tolist() == [-0.5, 0, 1, 0, 1, 0, 0, 0, 0]
    others = obs[9:79].reshape(10, 7)
    assert others[:, 0].tolist() == [1, 1, 0, 0, 1, 1, 0, 0, 0, 0]
    seen = np.array([[0, -64, 46], [0, 128, 110], [128, 0, 108], [512, 0, 492]]) / 256
    assert others[[0, 1, 4, 5], 1:4].tolist() == seen.tolist()
    assert others[4:6, 6].tolist() == [1, 0]
    assert obs[79:] == pytest.approx([0, 1 / 12, 1.25, 0, 1, 1])


# From an independent simulation of 1,000 episodes each.
TABLE = {
    ("zergling", "random"): {"won": 0.03, "contact": 0.056},
    ("zergling", "closest"): {"won": 0, "contact": 0.003},
    ("zergling", "kite"): {"won": 1, "contact": 0.003, "taken": 2},
    ("zealot", "random"): {"won": 0.06, "flee_contrast": 0},
    ("zealot", "closest"): {"won": 1, "taken": 109, "flee_contrast": 0},
    ("zealot", "kite"): {"won": 1, "taken": 7, "flee_contrast": 0.99},
    ("5v5", "random"): {"won": 0},
    ("5v5", "closest"): {"won": 0.44, "wounded": 2.3, "overkill": 0.10},
    ("5v5", "weakest"): {"won": 0.71, "wounded": 1, "overkill": 0.16},
    ("5v5", "no-overkill"): {"won": 0.96, "wounded": 1.6, "overkill": 0.08},
    ("15v16", "closest"): {"won": 0.01, "wounded": 7.3, "overkill": 0.10},
    ("15v16", "weakest"): {"won": 0, "wounded": 1, "overkill": 0.17, "contact": 0.52},
    ("15v16", "no-overkill"): {"won": 0.70, "wounded": 3.4, "overkill": 0.07},
    ("dropships", "random"): {"won": 0.01, "rescue": 0.5},
    ("dropships", "closest"): {"won": 0},
    ("dropships", "kite"): {"won": 0},
    ("dropships", "ferry"): {"won": 1, "taken": 0, "loads": 9, "rescue": 0.98},
}
WITHIN = {"won": 0.07, "taken": 3, "wounded": 0.3, "loads": 0.3, "rescue": 0.06}


@pytest.mark.parametrize(("scenario", "script"), TABLE)
def test_scripts_match_their_table(scenario, script):
    pytest.importorskip("numba")
    if not hasattr(gymnasium.vector, "AutoresetMode"):
        pytest.skip("vector envs need Gymnasium 1.1")
    count = 1_000 if scenario == "5v5" else 200
    envs, rng = gymnasium.make_vec("Combat-v0", count, scenario=scenario), np.random.default_rng(0)
    envs.reset(seed=0)
    act = envs.scripted_policies(0).get(script, lambda: rng.uniform(-1, 1, envs.action_space.shape))
    playing, ends = (
        np.ones(count, bool),
        {name: np.zeros(count) for name in envs.metadata["reports"]},
    )
    while playing.any():
        *_, terminated, truncated, info = envs.step(act())
        for name, values in ends.items():
            values[playing] = info[name][playing]
        playing &= ~(terminated | truncated)
    found = envs.game.statistics(ends)
    for name, expected in TABLE[scenario, script].items():
        assert found[name] == pytest.approx(expected, abs=WITHIN.get(name, 0.02)), name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "3v3"}, "5v5"),
        ({"allies": ["marines"]}, "a unit of allies"),
        ({"allies": "marine"}, "must list"),
        ({"enemies": {"marine": 10**9}}, "from 0 to 200"),
        ({"allies": ["dropship"]}, "armed unit"),
        ({"enemies": ["dropship"]}, "carrier"),
        ({"enemies": {"ultralisk": 200}}, "do not fit"),
        ({"units": {"ghost": {"health": 45}}}, "'ghost' is faulty"),
        ({"units": {"marine": {"helth": 45}}}, "helth"),
        ({"units": {"marine": {"speed": -1}}}, "marine's speed"),
    ],
)
def test_impossible_fights_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("Combat-v0", **options)
