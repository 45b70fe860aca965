"""Encoders, algorithms and strategies from outside get all that the built-in ones get."""

import pytest
import tomli_w
import torch
from safetensors.torch import load_file

import marl_baselines
from marl_baselines import Greedy, UserError, make_config
from marl_baselines.cli import main
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import learner_of
from marl_baselines.experiment import Experiment, Run
from marl_baselines.runs.folder import RunFolder
from support import outside
from support.learning import tiny, weights_after
from support.little_games import score, trained

COIN = "support.little_games:Two"


def train(out, algorithm="maddpg", quiet=True, **options):
    config = make_config(algorithm, out=out, **tiny(algorithm) | options)
    return marl_baselines.train(config, quiet=quiet)


def weights(folder, seed):
    (file,) = folder.policies.glob(f"*-seed{seed}.safetensors")
    return {name: x for name, x in load_file(file).items() if name != "notes.json"}


def assert_same(first, second, tolerance=0.0):
    torch.testing.assert_close(first, second, rtol=0.0, atol=tolerance)


@pytest.mark.parametrize(
    ("algorithm", "network"),
    [
        ("maddpg", "Noisy"),
        ("mappo", "Attention"),
        ("support.outside:Reinforce", "Reader"),
    ],
)
def test_a_users_module_ignores_its_stack_and_resumes_exactly(tmp_path, algorithm, network):
    options = {"network": f"support.outside:{network}", "first_seed": 1}
    stacked = train(tmp_path / "stacked", algorithm, **options | {"first_seed": 0, "seeds": 2})
    assert len(stacked.made_with()["stacks"]) == 1
    alone = train(tmp_path / "alone", algorithm, **options)
    # Batch normalisation and softmax leave some biases with no gradient but rounding errors.
    pairs = [weights(x, 1) for x in (stacked, alone)]
    names = [name for name in pairs[0] if name.endswith(".weight")]
    assert_same(*({name: each[name] for name in names} for each in pairs), tolerance=1e-4)
    resumed = train(tmp_path / "resumed", algorithm, **options, steps=48)
    marl_baselines.resume(resumed, steps=96, quiet=True)
    assert_same(weights(resumed, 1), weights(alone, 1))


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *((name, {}) for name in ("masac", "iql", "vdn", "qmix", "ippo", "mf-q", "mf-ac")),
        *((name, {"env": "SwitchRiddle-v0"}) for name in ("commnet", "rial", "dial")),
        ("bicnet", {"env": "Combat-v0"}),
        ("shared-dqn", {"env": "PredatorPrey-v0", "env_options": {"size": 20}, "envs": 1}),
    ],
)
@pytest.mark.slow
def test_every_encoder_of_every_algorithm_is_trained(algorithm, options):
    config = make_config(algorithm, network=outside.Noisy, **tiny(algorithm) | options)
    stack = Problem.of(config).stack([Run(config, config.explore[0], 0)], Backend())
    learner = learner_of(config)(stack)
    before = {name: x.clone() for name, x in learner.snapshot(0) if "network.module.1.w" in name}
    learner.collector().advance(32)
    after = dict(learner.snapshot(0))
    assert before
    assert not any(x.equal(after[name]) for name, x in before.items())


@pytest.mark.parametrize(
    ("habit", "reason"),
    [
        ("item", "reads a tensor's value in Python"),
        ("numpy", "reads a tensor's value in Python"),
        ("mask", "indexes by a mask"),
        ("global generator", "global generator of numpy"),
        ("rare draw", "draws random numbers by poisson"),
        ("counter", ".calls in Python"),
        ("rebinding", ".total in Python"),
        ("seeded value", "depends on the seed"),
    ],
)
def test_what_cannot_be_stacked_trains_says_why_and_resumes_exactly(
    tmp_path, capsys, habit, reason
):
    options = {"network": outside.Awkward, "network_options": {"habit": habit}, "lookahead": 1}
    whole = train(tmp_path / "whole", "vdn", quiet=False, seeds=2, compile="on", **options)
    (line,) = [x for x in capsys.readouterr().out.splitlines() if "slower" in x]
    assert reason in line
    assert ("outside.py, line" in line) == (habit in ("item", "numpy", "mask", "rare draw"))
    resumed = train(tmp_path / "resumed", "vdn", first_seed=1, steps=48, **options)
    marl_baselines.resume(resumed, steps=96, quiet=True)
    assert_same(weights(resumed, 1), weights(whole, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"network": "cnn", "network_options": {"channels": (2,)}},
        {"network": "support.outside:Parts", "env_options": {"in_dict": True}},
    ],
)
def test_an_encoder_gets_images_in_their_shape_and_learns_from_them(tmp_path, options):
    assert score(trained(tmp_path, "iql", "support.little_games:Camera", 1_600, **options)) == 2


def test_an_algorithm_from_scratch_gets_flags_and_learns(tmp_path, capsys):
    flags = "--steps 800 --envs 8 --warmup-steps 80 --update-interval 8 --batch-size 32 --lr 0.03"
    more = f"--bonus 2 --final-episodes 20 --no-scale-rewards --seeds 2 --threads 1 --env {COIN}"
    main(["train", "support.outside:Dqn", *f"{flags} {more} --out {tmp_path}".split()])
    last = RunFolder(tmp_path).metrics().query("step == 800 and mode == 'greedy'")
    assert last["return"].tolist() == [2, 2]
    assert last["best_q"].between(2, 3.1).all()
    assert set(marl_baselines.report(tmp_path)["algorithm"]) == {"support.outside:Dqn"}
    assert marl_baselines.evaluate(tmp_path, episodes=5)["mean"].max() == 2
    with pytest.raises(SystemExit):
        main(["train", "support.outside:Dqn", "--help"])
    assert "Added to every reward" in capsys.readouterr().out


def test_a_sweep_over_own_options_trains_as_one_stack_with_each_runs_values(tmp_path):
    options = tiny("support.outside:Dqn") | {"explore": "support.outside:Stubborn"}
    grid = {"bonus": [0.5, 1.5], "favourite": [1, 2]}
    text = tomli_w.dumps(options | {"algorithm": "support.outside:Dqn", "grid": grid})
    (tmp_path / "sweep.toml").write_text(text)
    folder = marl_baselines.sweep(tmp_path / "sweep.toml", tmp_path / "out", quiet=True)
    assert len(folder.made_with()["stacks"]) == 1
    last = folder.metrics().query("step == 96 and mode == 'greedy'")
    assert last["bonus"].tolist() == [0.5, 0.5, 1.5, 1.5]
    assert (last["action_entropy"] == 0).all()
    (tmp_path / "sweep.toml").write_text(text.replace(":Dqn", ":FrozenOption"))
    with pytest.raises(UserError, match="bonus differs between runs"):
        marl_baselines.sweep(tmp_path / "sweep.toml", tmp_path / "frozen", quiet=True)


def test_a_strategy_brings_its_own_flags_also_through_a_file(tmp_path):
    (file := tmp_path / "job.toml").write_text(
        tomli_w.dumps(tiny("iql") | {"explore": "central-epsilon+support.outside:Stubborn"})
    )
    main(["train", "iql", "--config", str(file), "--favourite", "3", "--out", str(tmp_path / "a")])
    assert RunFolder(tmp_path / "a").experiment().config.favourite == 3
    with pytest.raises(UserError, match="unknown option 'favourite'"):
        make_config("iql", env=COIN, favourite=3)


def test_a_subclass_trains_as_itself_and_keeps_its_parents_options(tmp_path):
    config = outside.Halved.Config(out=tmp_path, mixing=4, reward="team", **tiny("qmix"))
    folder = marl_baselines.train(config, quiet=True)
    assert folder.experiment().algorithm == "support.outside:Halved"
    last = folder.metrics().iloc[-1]
    assert last["halved"] == pytest.approx(last["critic_loss"] / 2)
    assert make_config("qmix", env=COIN).algorithm == "qmix"


@pytest.mark.slow
def test_a_class_that_no_worker_can_import_trains_in_workers(tmp_path):
    class Local(outside.Dqn):
        pass

    config = make_config(
        Local, out=tmp_path / "two", **tiny("support.outside:Dqn") | {"threads": 2, "seeds": 2}
    )
    folder = marl_baselines.train(config, quiet=True)
    assert len(folder.made_with()["stacks"]) == 2
    alone = train(tmp_path / "one", "support.outside:Dqn", first_seed=1)
    assert_same(weights(folder, 1), weights(alone, 1))


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("StaleTarget", {"reward": "team"}, "target_mixer follows a network"),
        ("TorchOptimiser", {}, "self.minimize"),
        ("VectorLoss", {}, "a loss must be one number"),
        ("Typo", {}, r"no attribute 'rewards' \(.*outside.py, line"),
        ("TakenColumn", {}, "seconds is a column"),
        ("Dqn", {"prioritised": True}, "td_errors"),
        ("Dqn", {"explore": "thompson"}, "AgentNetwork"),
        ("Dqn", {"network": "cnn"}, "does not use"),
        ("Reinforce", {"network": "support.outside:Misshapen"}, r"\[B, features\]"),
        ("Reinforce", {"network": "cnn"}, "three axes"),
        ("Reinforce", {"network": "cnm"}, "did you mean 'cnn'"),
        ("Reinforce", {"network": "nets.py"}, "as module:Class"),
        ("Reinforce", {"network_options": {"width": 3}}, "width"),
        ("Reinforce", {"hidden": (16_384,) * 16}, "GiB"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, algorithm, options, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path / "out", f"support.outside:{algorithm}", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["support.outside:Noisy", "support.outside:Stubborn", "os:sep"])
def test_what_is_no_algorithm_is_refused(name):
    with pytest.raises(UserError, match="is no algorithm"):
        make_config(name, env=COIN)


def test_a_strategy_with_a_run_axis_fails_at_once_with_the_upgrade_step():
    with pytest.raises(UserError, match=r"act\(self, actor, seen, step\)"):

        class Cooling(Greedy):
            def act(self, actor, obs, step, rng):
                return (actor(obs) + rng.gumbel(obs.shape[1:])).argmax(-1)


def test_an_actor_that_wraps_ours_is_recurrent_and_its_target_has_its_methods():
    options = tiny("support.outside:DuellingQ") | {"recurrent": True, "hidden_state": 3}
    runs = Experiment("support.outside:DuellingQ", options).runs
    (start,), (end,) = weights_after(runs, 0), weights_after(runs, 32)
    assert not start[name := "actor.both.gru.module.weight_hh"].equal(end[name])


def test_a_target_with_no_rate_names_the_option(tmp_path):
    class Slow(outside.Reinforce):
        def __init__(self, spec, config):
            super().__init__(spec, config)
            self.target = marl_baselines.networks.Target(self.actor)

    with pytest.raises(UserError, match="tau: PerRun"):
        marl_baselines.train(make_config(Slow, env=COIN, out=tmp_path))
