"""What the engine promises of every neural algorithm."""

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines.batch import leaves
from marl_baselines.config import ALGORITHMS, config_class
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.program import Program
from marl_baselines.engine.recording import Interceptor
from marl_baselines.experiment import Experiment
from marl_baselines.training.evaluation import Evaluator
from support.learning import learner_for, scores, stack_of, weights_after
from support.tables import train_tables

aten = torch.ops.aten

STEPS, STOP = 120, 52  # the stop is in the middle of episodes, and of a rollout
SIZES = {"steps": STEPS, "envs": 4, "hidden": (8, 8), "eval_interval": STOP, "eval_length": 5}
SIZES |= {"eval_episodes": 2, "final_episodes": 2, "device": "cpu", "compile": "off"}
SIZES |= {"precision": "float32"}
FORAGING = {"env": "Foraging-5x5-2p-1f-v4", "env_options": {"max_cycles": 7, "max_food_level": 1}}
TRAFFIC = {"env": "TrafficJunction-v0", "rollout": 5}
TRAFFIC |= {"env_options": {"vision": 0, "arrival": 0.8, "max_cycles": 9}}
WORLD = {"env": "PredatorPrey-v0", "env_options": {"size": 30, "rabbits": 20, "max_cycles": 9}}
# A schedule that is not set would follow `steps`. The buffer wraps around.
REPLAY = FORAGING | {"warmup_steps": 20, "update_interval": 8, "batch_size": 16, "replay_size": 80}
REPLAY |= {"epsilon_steps": 70, "anneal_steps": 99}
PPO = FORAGING | {"rollout": 5, "minibatches": 2, "anneal_steps": 99}
GRU = {"share": True, "recurrent": True, "hidden_state": 8}
PER = {"prioritised": True}

CASES = [
    ("maddpg", REPLAY | {"explore": ["central-epsilon+autoregressive-random"], "lookahead": 2}),
    ("masac", REPLAY | PER | {"explore": ["epsilon+autoregressive"], "hold_masks": True}),
    ("iql", REPLAY | {"explore": ["boltzmann"], "share": False}),
    ("vdn", REPLAY | GRU | {"explore": ["thompson"], "share": False, "sequence": 2}),
    ("qmix", REPLAY | GRU | PER | {"sequence": 4}),
    ("bicnet", REPLAY | PER | {"env": "Combat-v0", "env_options": {"max_cycles": 9}}),
    ("ippo", PPO | {"share": False, "reward": "own"}),
    ("mappo", PPO | GRU),
    ("commnet", TRAFFIC | {"cell": "lstm", "team_reward": True, "entropy_steps": 99}),
    ("commnet", {"env": "Levers-v0", "rollout": 5, "supervised": True, "entropy_steps": 99}),
    ("dial", {"env": "SwitchRiddle-v0", "rollout": 5, "hidden": (8,), "target_interval": 2}),
    ("rial", TRAFFIC | {"share": False}),
    ("mf-q", TRAFFIC | {"epsilon_steps": 99}),
    ("mf-ac", TRAFFIC),
    ("shared-dqn", WORLD | {"batch_size": 16}),
]
every_algorithm = pytest.mark.parametrize(
    ("algorithm", "options"), CASES, ids=[name for name, _ in CASES]
)


def two_runs(algorithm, options):
    """They differ in seed and in settings, and the gradients of one are always clipped."""
    first = SIZES | options | {"gamma": 0.5, "max_grad_norm": 10.0}
    second = first | {"gamma": 0.9, "max_grad_norm": 0.01, "first_seed": 1}
    return [Experiment(algorithm, x).runs[0] for x in (first, second)]


def test_no_neural_algorithm_is_left_out():
    neural = {name for name in ALGORITHMS if hasattr(config_class(name), "module")}
    assert {name for name, _ in CASES} == neural


@every_algorithm
def test_a_run_ignores_the_rest_of_its_stack(algorithm, options):
    runs = two_runs(algorithm, options)
    stacked, (alone,) = weights_after(runs, STEPS)[1], weights_after(runs[1:], STEPS)
    # Batched products may round differently as the stack grows, hence the tolerance.
    torch.testing.assert_close(stacked, alone, rtol=0, atol=2e-5)
    (untrained,) = weights_after(runs[1:], 0)
    assert max((alone[x] - untrained[x]).abs().max() for x in alone if "weight" in x) > 1e-3


@every_algorithm
def test_extending_equals_training_in_one_go_and_the_policy_plays(tmp_path, algorithm, options):
    seeds = 2 if algorithm in ("qmix", "mappo", "shared-dqn") else 1  # a stack for each loop
    options = SIZES | options | {"seeds": seeds}
    whole = train_tables(tmp_path / "a", algorithm, **options)
    part = train_tables(tmp_path / "b", algorithm, **options | {"steps": STOP})
    assert scores(marl_baselines.resume(part, steps=STEPS, quiet=True)) == scores(whole)
    for file in whole.policies.iterdir():
        assert file.read_bytes() == (part.policies / file.name).read_bytes()
    assert set(marl_baselines.evaluate(whole, episodes=2)["seeds"]) == {seeds}
    policy = marl_baselines.load_policy(whole, seed=seeds - 1)
    assert len(marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=1)) == 1


@every_algorithm
def test_a_recording_equals_plain_calls_to_the_last_bit(monkeypatch, algorithm, options):
    """A stack of several shows this on resuming, where its first calls are plain again."""
    runs = two_runs(algorithm, options)[1:]
    replayed = weights_after(runs, 100)
    monkeypatch.setattr("marl_baselines.engine.program.PLAIN_CALLS", np.inf)
    torch.testing.assert_close(replayed, weights_after(runs, 100), rtol=0, atol=0)


def test_compiled_equals_eager():
    """Compiling is slow, so one algorithm stands for all. Its masks once broke the compiler."""
    runs = two_runs("iql", REPLAY | {"batch_size": 64, "hidden": (8,)})
    compiled, eager = weights_after(runs, STEPS, compiled=True), weights_after(runs, STEPS)
    torch.testing.assert_close(compiled, eager, rtol=0, atol=1e-4)


class DeviceRules(Interceptor):
    """Holds the `meta` device to the rules of a CUDA graph, not all of which it checks itself.

    Between programs the host may read, and finds zeros.
    """

    def __init__(self):
        super().__init__()
        self.call = None  # of the program that is running: how many calls came before

    def run(self, op, args, kwargs):
        tensors, goal = leaves((args, kwargs)), kwargs.get("device")
        on_device = any(x.is_meta for x in tensors)
        is_read = op is aten._local_scalar_dense.default
        if on_device and (is_read or goal == torch.device("cpu")):
            assert self.call is None, f"{op} reads from the device"
            return 0 if is_read else torch.zeros(args[0].shape, dtype=args[0].dtype)
        on_host = any(not x.is_meta and x.dim() for x in tensors)
        if self.call is not None:
            assert not (on_device and on_host), f"{op} mixes devices"
            # A first call may record on the host, and send constants over.
            assert not (self.call and on_host), f"{op} takes a tensor from the host"
        return op(*args, **kwargs)


@pytest.fixture
def device_rules(monkeypatch):
    """The rules, and the programs that have kept them for two calls, after which they rest."""
    rules, checked, start = DeviceRules(), set(), Program.start

    def checked_start(program):
        if program not in checked:
            rules.call = program._calls
            start(program)
            checked.update([program] * rules.call)
            rules.call = None

    monkeypatch.setattr(Program, "start", checked_start)
    monkeypatch.setattr(Program, "result", lambda program: program._output.cpu().numpy())
    return rules, checked


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda x: x * x.sum().item(), "reads"),
        (lambda x: x.cpu(), "reads"),
        (lambda x: x[torch.arange(2)], "mixes"),
        (lambda x: x + torch.ones(2).to(x.device), "from the host"),
    ],
)
def test_the_rules_of_the_device_catch_each_fault(device_rules, function, fault):
    rules, _ = device_rules
    program = Program(function, Backend(device="meta"), np.zeros(2))
    with rules, pytest.raises(AssertionError, match=fault):
        [program.start() for _ in range(2)]


@every_algorithm
def test_no_program_reads_from_its_device_or_mixes_devices(device_rules, algorithm, options):
    rules, checked = device_rules
    stack = stack_of(two_runs(algorithm, options), device="meta")
    with rules:
        learner = learner_for(stack)
        learner.collector().advance(40)
        assert len(checked) == (3 if "ppo" in algorithm else 2)  # acting, and the parts of updating
        Evaluator(learner, learner.modes()).scores("test", 4)
