"""The environments and learners that are timed without a peer."""

LARGE_BOARD = {"field_size": [25, 25], "players": 20, "max_num_food": 20, "sight": 25}
MATRIX = {
    "payoffs": [[x * y % 7 for x in range(20)] for y in range(20)],
    "column_payoffs": "shared",
}
# The package, the id, the usual options, and those of a game about ten times as large.
ENVIRONMENTS = [
    ("lbforaging", "Foraging-8x8-2p-2f-v4", {}, LARGE_BOARD),
    ("ipd", "IteratedPrisonersDilemma-v0", {}, {"memory": 10, "noise": 0.1}),
    ("ipd", "RockPaperScissors-v0", {}, MATRIX),
    ("marl_arenas", "Soccer-v0", {}, None),
    ("marl_arenas", "GridGame1-v0", {}, None),
    ("marl_arenas", "GridGame2-v0", {}, None),
    ("marl_arenas", "StochasticGame-v0", {"states": 100}, {"states": 1_000}),
    ("marl_arenas", "GaussianSqueeze-v0", {}, {"agents": 10_000}),
    ("marl_arenas", "FeatureSelection-v0", {"columns": 500}, {"columns": 5_000}),
    ("marl_arenas", "Ising-v0", {}, {"size": 64}),
    ("marl_arenas", "PredatorPrey-v0", {}, {"size": 475}),
    ("marl_arenas", "TigerSheepRabbit-v0", {}, {"size": 630}),
    ("marl_arenas", "Levers-v0", {}, {"levers": 50, "pool": 200}),
    ("marl_arenas", "TrafficJunction-v0", {}, {"level": "hard"}),
    ("marl_arenas", "SwitchRiddle-v0", {}, {"prisoners": 30}),
    ("marl_arenas", "Combat-v0", {}, {"allies": ["marine"] * 50, "enemies": ["marine"] * 50}),
    ("marl_arenas", "Warehouse-tiny-2ag-v0", {}, {"n_agents": 20, "shelf_rows": 3}),
    ("marl_arenas", "Particles-spread-v0", {}, {"N": 30}),
    ("marl_arenas", "Particles-tag-v0", {}, {"num_good": 10, "num_adversaries": 30}),
]

FORAGING = "Foraging-8x8-2p-2f-v4"
SMALL_TRAFFIC = {"env_options": {"vision": 0, "slot_ids": False}}
LEVERS = {"envs": 64, "rollout": 1, "hidden": [32, 32], "bootstrap": False}
BATTLE = "marl_arenas.battle:parallel_env"
AT_ONCE = {"warmup_steps": 0, "replay_size": 10_000}
# The algorithms, their environment, the steps to time, and other options.
LEARNERS = [
    ("maddpg masac iql vdn qmix", FORAGING, 2_000, AT_ONCE),
    ("ippo mappo", FORAGING, 4_096, {}),
    ("bicnet", "Combat-v0", 128, AT_ONCE),
    ("tabular-iql", "IteratedPrisonersDilemma-v0", 20_000, {}),
    ("minimax-q", "Soccer-v0", 20_000, {}),
    ("nash-q friend-q foe-q", "GridGame1-v0", 20_000, {}),
    ("jal", "Climbing-v0", 20_000, {}),
    ("iga wolf-iga", "MatchingPennies-v0", 20_000, {}),
    ("phc wolf-phc", "RockPaperScissors-v0", 20_000, {}),
    ("clean", "GaussianSqueeze-v0", 300, {}),
    ("stateless-mf-q stateless-mf-ac", "Ising-v0", 300, {}),
    ("shared-dqn", "PredatorPrey-v0", 60, {}),
    ("mf-q mf-ac", BATTLE, 64, {}),
    ("commnet", "Levers-v0", 6_400, LEVERS),
    ("commnet", "TrafficJunction-v0", 3_200, SMALL_TRAFFIC | {"cell": "lstm"}),
    ("dial rial", "SwitchRiddle-v0", 3_840, {}),
]

# The first task of the foraging benchmark, compiled. `counted` steps show the work per step.
FIRST_TASK = {
    "env": "Foraging-8x8-2p-2f-coop-v1",
    "env_options": {"shared_reward": True},
    "seeds": 3,
}
REPLAYS = FIRST_TASK | {"settled": 20_000, "timed": 10_000, "repeats": 12, "counted": 1_000}
ROLLOUTS = REPLAYS | {"seeds": 2, "settled": 16_384, "timed": 40_960, "counted": 4_096}
LARGE_TEAM = {"env": FORAGING, "env_options": LARGE_BOARD, **AT_ONCE}
LARGE_TEAM |= {"settled": 200, "timed": 200, "repeats": 3, "counted": 100}
