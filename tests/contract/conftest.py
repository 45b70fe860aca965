"""The contract that every environment package keeps. To add one, list its cases here."""

import importlib
from typing import NamedTuple

import gymnasium
import pytest

UNEVEN = {"payoffs": [[1, 2, 3], [4, 5, 6]], "column_payoffs": "zero-sum"}
RING = {
    "transitions": [[[[0.5, 0.5]] * 3] * 2] * 5,
    "successors": [
        [[[(s + a) % 5, (s + b + 1) % 5] for b in range(3)] for a in (0, 2)] for s in range(5)
    ],
    "rewards": [[[s, 1, 2], [3, 4, -s]] for s in range(5)],
    "max_cycles": 9,
}
TABLE = {"X": [[x * y % 7 for x in range(5)] for y in range(9)], "y": [0, 1, 1] * 3, "budget": 2}
WORLD = {"size": 16, "predators": 6, "sheep": 5, "catch_distance": 3}
CASES = [
    ("lbforaging", "Foraging-8x8-2p-2f-v4", {}),
    ("lbforaging", "Foraging-2s-6x6-4p-2f-coop-v3", {"max_cycles": 12, "action_masks": True}),
    ("lbforaging", "Foraging-5x5-4p-1f-v0", {"rules": "thesis", "shared_reward": True}),
    ("lbforaging", "Foraging-2s-7x7-3p-3f-v2", {"grid_observation": True, "field_size": (5, 9)}),
    ("lbforaging", "Foraging-5x5-2p-1f-v1", {"observe_agent_levels": False, "penalty": 0.1}),
    # Without noise these would not depend on the seed.
    ("ipd", "IteratedPrisonersDilemma-v0", {"noise": 0.1, "memory": 3}),
    ("ipd", "RockPaperScissors-v0", {"noise": 0.3, "stop_chance": 0.1}),
    ("ipd", "RepeatedMatrixGame-v0", UNEVEN | {"noise": 0.2, "memory": 1, "max_cycles": 7}),
    ("marl_arenas", "Soccer-v0", {"max_cycles": 25}),
    ("marl_arenas", "GridGame2-v0", {}),
    ("marl_arenas", "StochasticGame-v0", RING),
    ("marl_arenas", "GaussianSqueeze-v0", {"agents": 6, "mu": 20, "sigma": 10}),
    ("marl_arenas", "FeatureSelection-v0", TABLE),
    ("marl_arenas", "Ising-v0", {"size": 4, "start": "random", "max_cycles": 9}),
    ("marl_arenas", "PredatorPrey-v0", WORLD | {"capacity": 12, "rabbits": 2, "max_cycles": 110}),
    ("marl_arenas", "TigerSheepRabbit-v0", WORLD | {"phase": 4, "max_cycles": 20}),
    ("marl_arenas", "Levers-v0", {"levers": 3, "pool": 7}),
    ("marl_arenas", "TrafficJunction-v0", {"curriculum": True}),
    ("marl_arenas", "SwitchRiddle-v0", {"prisoners": 4}),
    ("marl_arenas", "Combat-v0", {"allies": ["marine", "tank", "dropship"], "max_cycles": 60}),
]
# To save time, these skip the tests marked `adapters`, which start a process or a window.
BRIEF_CASES = [
    ("marl_arenas", "Warehouse-tiny-2ag-v0", {"column_height": 2, "max_cycles": 40}),
    ("marl_arenas", "Particles-speaker-listener-v0", {"continuous_actions": True}),
]
# These run the kernels of a case above with other rules, and get the tests marked `variants`.
VARIANTS = [
    ("marl_arenas", "Particles-spread-v0", {}),
    ("marl_arenas", "Particles-reference-v0", {}),
    ("marl_arenas", "Particles-adversary-v0", {}),
    ("marl_arenas", "Particles-tag-v0", {}),
]
WITHOUT_CHANCE = {"GaussianSqueeze-v0", "FeatureSelection-v0"}
ALWAYS_END_EARLY = WITHOUT_CHANCE | {"Levers-v0"}


class Subject(NamedTuple):
    package: str
    id: str
    options: dict

    @property
    def module(self):
        return importlib.import_module(self.package)

    @property
    def has_chance(self):
        return self.id not in WITHOUT_CHANCE

    @property
    def can_time_out(self):
        return self.id not in ALWAYS_END_EARLY

    def single(self, **options):
        return gymnasium.make(f"{self.package}:{self.id}", **self.options | options)

    def vector(self, count, **options):
        if not hasattr(gymnasium.vector, "AutoresetMode"):
            pytest.skip("vector envs need Gymnasium 1.1")
        if self.package == "ipd":  # it is plain NumPy
            options.pop("num_threads", None)
        return gymnasium.make_vec(f"{self.package}:{self.id}", count, **self.options | options)

    def parallel(self, **options):
        return self.module.parallel_env(self.id, **self.options | options)

    def aec(self, **options):
        return self.module.env(self.id, **self.options | options)


def pytest_generate_tests(metafunc):
    if "subject" in metafunc.fixturenames:
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        cases = CASES + BRIEF_CASES * ("adapters" not in marks) + VARIANTS * ("variants" in marks)
        metafunc.parametrize("subject", cases, ids=[case[1] for case in cases], indirect=True)


@pytest.fixture(scope="session")
def subject(request):
    pytest.importorskip(request.param[0])
    return Subject(*request.param)
