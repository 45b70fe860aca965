"""The environments and learners that are timed without a peer."""

ENVIRONMENTS = [
    ("ipd", "IteratedPrisonersDilemma-v0", {}),
    ("ipd", "IteratedPrisonersDilemma-v0", {"memory": 10, "noise": 0.1}),
    ("marl_arenas", "Soccer-v0", {}),
    ("marl_arenas", "GridGame2-v0", {}),
    ("marl_arenas", "GaussianSqueeze-v0", {}),
    ("marl_arenas", "FeatureSelection-v0", {}),
    ("marl_arenas", "Ising-v0", {}),
    ("marl_arenas", "PredatorPrey-v0", {}),
    ("marl_arenas", "Levers-v0", {}),
    ("marl_arenas", "Levers-v0", {"pool": 500}),
    ("marl_arenas", "TrafficJunction-v0", {}),
    ("marl_arenas", "TrafficJunction-v0", {"level": "hard"}),
    ("marl_arenas", "SwitchRiddle-v0", {}),
    ("marl_arenas", "Combat-v0", {}),
    ("marl_arenas", "Combat-v0", {"scenario": "15v16"}),
]

SMALL_TRAFFIC = {"env_options": {"vision": 0, "slot_ids": False}}
LEVERS = {"envs": 64, "rollout": 1, "hidden": [32, 32], "bootstrap": False}
BATTLE = "marl_arenas.battle:parallel_env"
# The algorithm, its environment, the steps to time, and other options.
LEARNERS = [
    ("tabular-iql", "IteratedPrisonersDilemma-v0", 20_000, {}),
    ("nash-q", "GridGame1-v0", 20_000, {}),
    ("jal", "Climbing-v0", 20_000, {}),
    ("wolf-phc", "RockPaperScissors-v0", 20_000, {}),
    ("clean", "GaussianSqueeze-v0", 500, {}),
    ("stateless-mf-q", "Ising-v0", 500, {}),
    ("shared-dqn", "PredatorPrey-v0", 200, {}),
    ("mf-q", BATTLE, 640, {}),
    ("mf-ac", BATTLE, 640, {}),
    ("commnet", "Levers-v0", 12_800, LEVERS),
    ("commnet", "TrafficJunction-v0", 19_200, SMALL_TRAFFIC),
    ("commnet", "TrafficJunction-v0", 19_200, SMALL_TRAFFIC | {"cell": "lstm"}),
    ("dial", "SwitchRiddle-v0", 19_200, {}),
    ("rial", "SwitchRiddle-v0", 19_200, {}),
]

# The first task of the foraging benchmark, compiled. `counted` steps show the work per step.
FIRST_TASK = {
    "env": "Foraging-8x8-2p-2f-coop-v1",
    "env_options": {"shared_reward": True},
    "seeds": 3,
}
REPLAYS = FIRST_TASK | {"settled": 20_000, "timed": 10_000, "repeats": 12, "counted": 1_000}
ROLLOUTS = REPLAYS | {"seeds": 2, "settled": 16_384, "timed": 40_960, "counted": 4_096}
