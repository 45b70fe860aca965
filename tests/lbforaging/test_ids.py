"""Any id of the grammar plays the game that it names."""

import subprocess
import sys

import gymnasium
import pettingzoo
import pytest

import lbforaging
from lbforaging.foraging import ForagingEnv
from support.episodes import listed

NAMED = {
    "Foraging-grid-2s-8x8-2p-2f-v3": {"grid_observation": True, "sight": 2, "rules": "v3"},
    "Foraging-7s-20x20-5p-3f-coop-v2": {
        "sight": 7,
        "field_size": (20, 20),
        "players": 5,
        "max_num_food": 3,
        "force_coop": True,
        "rules": "v2",
    },
    "Foraging-0s-4x30-1p-12f-v0": {
        "sight": 0,
        "field_size": (4, 30),
        "players": 1,
        "max_num_food": 12,
        "rules": "v0",
    },
    "Foraging-8x8-2p-2f-ind-pen-v4": {"max_food_level": 1, "penalty": 0.1},
}


@pytest.fixture(autouse=True)
def _restored_registries():
    names = ("parallel_registry", "aec_registry")
    registries = [gymnasium.registry, *(getattr(pettingzoo, name, {}) for name in names)]
    lbforaging.parallel_env()  # which fills PettingZoo's
    before = [set(registry) for registry in registries]
    yield
    for registry, known in zip(registries, before, strict=True):
        for env_id in registry.keys() - known:
            del registry[env_id]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("env_id", NAMED)
def test_an_id_plays_the_game_that_it_names(env_id):
    expected = ForagingEnv(**NAMED[env_id])
    first = listed(expected.reset(seed=0)[0])
    parallel = lbforaging.parallel_env(env_id)
    assert parallel.foraging.game.rules == expected.game.rules
    assert listed(list(parallel.reset(seed=0)[0].values())) == first
    assert lbforaging.env(env_id).possible_agents == parallel.possible_agents
    assert lbforaging.register(env_id) == lbforaging.register(f"lbforaging:{env_id}") == env_id
    assert listed(gymnasium.make(env_id).reset(seed=0)[0]) == first
    if hasattr(pettingzoo, "make"):
        assert pettingzoo.make("aec", env_id).unwrapped.foraging.game.rules == expected.game.rules
    if hasattr(gymnasium.vector, "AutoresetMode"):
        assert listed(gymnasium.make_vec(env_id).reset(seed=[0])[0][0]) == first


@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_no_version_means_the_newest_whatever_was_registered():
    lbforaging.register("Foraging-21x21-2p-2f-v1")
    assert gymnasium.make("Foraging-21x21-2p-2f").game.version == "v4"
    assert lbforaging.register("Foraging-22x22-2p-2f") == "Foraging-22x22-2p-2f-v4"


@pytest.mark.parametrize(
    ("env_id", "cause"),
    [
        *[(odd, "no foraging id") for odd in ("", "rware-tiny-2ag", None, "Foraging-8x8-2p")],
        ("Foraging-8x8-2p-2f-v5", "no foraging id"),
        ("Foraging-08x8-2p-2f-v4", "no foraging id"),
        ("Foraging-2s-grid-8x8-2p-2f-v4", "no foraging id"),
        pytest.param(f"Foraging-{'9' * 5000}x8-2p-2f-v4", "no foraging id", id="long"),
        ("Foraging-2x2-1p-1f-v4", "do not fit"),
        ("Foraging-5x5-25p-1f-v4", "do not fit"),
        ("Foraging-5x5-2p-10f-v4", "do not fit"),
        ("Foraging-5x5-20p-1f-v0", "starting cells"),
        ("Foraging-8x8-0p-2f-v4", "players"),
        ("Foraging-8x8-2p-0f-v4", "max_num_food"),
        ("Foraging-100000x100000-2p-2f-v4", "field_size"),
        ("Foraging-grid-99999s-8x8-2p-2f-v4", "sight"),
    ],
)
def test_an_id_that_names_no_game_is_refused(env_id, cause):
    with pytest.raises(ValueError, match=cause):
        lbforaging.register(env_id)
    assert env_id not in gymnasium.registry
    if env_id is not None:
        with pytest.raises(ValueError, match=cause):
            lbforaging.parallel_env(env_id)


def test_registering_does_not_import_pettingzoo_but_follows_it():
    program = """
import sys, lbforaging
lbforaging.register("Foraging-20x20-2p-2f")
assert "pettingzoo" not in sys.modules
import pettingzoo
later = lbforaging.register("Foraging-21x21-2p-2f")
if hasattr(pettingzoo, "make"):
    assert {"Foraging-20x20-2p-2f-v4", later} < set(pettingzoo.parallel_registry)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_board_that_outgrows_the_sight_of_its_id_is_named():
    for make in (gymnasium.make, lbforaging.parallel_env):
        with pytest.warns(UserWarning, match="pass sight=12"):
            make("Foraging-8x8-2p-2f-v4", field_size=(12, 12))
        make("Foraging-8x8-2p-2f-v4", field_size=(12, 12), sight=8)
        make("Foraging-8x8-2p-2f-v4", field_size=(5, 9))
        make("Foraging-2s-8x8-2p-2f-v4", field_size=(12, 12))
