from dataclasses import fields
from importlib.metadata import version

import numpy as np
import pytest
import tomllib
import torch
from matplotlib.image import imread
from safetensors.torch import load_file

import marl_baselines
from lbforaging.foraging import ForagingEnv
from marl_baselines import Greedy, MaddpgConfig
from marl_baselines.functional import sample
from marl_baselines.networks import AgentNetwork
from marl_baselines.seeding import derive
from marl_baselines.training.evaluation import Evaluator
from support.learning import SIGNAL, STRATEGIES, final, learner_for, one_run, scores, train


@pytest.mark.parametrize("explore", STRATEGIES)
def test_every_strategy_learns_a_tiny_cooperative_game(tmp_path, explore):
    folder = train(tmp_path, explore=[explore], **SIGNAL)
    assert folder.metrics()["return"][0] < 0.5
    assert final(folder) == [1.0]  # and not 2: the shared reward counts once


@pytest.mark.slow
def test_a_strategy_from_outside_trains_its_own_network_in_worker_processes(tmp_path):
    class Scout(Greedy):
        """Acts by a second actor, which it trains against the critic."""

        def __init__(self, spec, config):
            super().__init__(spec, config)
            self.scout = AgentNetwork(spec, config, spec.n_actions)

        def act(self, actor, seen, step):
            return sample(self.scout(seen))

        def update(self, algorithm, batch):
            loss = batch.sum_over_agents(algorithm.actor_losses(batch, self.scout(batch)))
            algorithm.minimize(loss, self.scout, lr=self.config.actor_lr)

        def modes(self):
            return {**super().modes(), "scout": lambda _, seen: self.scout(seen).argmax(-1)}

    marl_baselines.register_strategy("scout", Scout)
    folder = train(tmp_path, explore=["scout"], seeds=2, threads=2, **SIGNAL)
    assert final(folder, "scout") == final(folder) == [1.0, 1.0]
    saved = load_file(tmp_path / "policies/scout-seed1.safetensors")
    assert saved["strategy.scout.head.module.layers.0.weight"].shape == (2, 32, 3)


def test_the_run_folder_records_the_job(tmp_path):
    folder = train(tmp_path / "a", explore=["autoregressive", "gumbel"], seeds=2, steps=595)
    saved = tomllib.loads(folder.config_file.read_text())
    assert (saved.pop("format"), saved.pop("algorithm")) == (4, "maddpg")
    assert saved.pop("made_with")["versions"]["lbforaging"] == version("lbforaging")
    unset = {"out", "eval_length", "groups", "snapshot_interval"}
    unset |= {"opponent", "opponent_options", "opponent_steps"}
    assert set(saved) == {option.name for option in fields(MaddpgConfig)} - unset
    assert saved["epsilon_steps"] == 297
    assert scores(train(tmp_path / "b", **saved)) == scores(folder)

    assert folder.metrics_file.read_text().startswith(
        "explore,seed,step,mode,return,episodes,seconds"
    )
    modes = {"gumbel": ["greedy", "noisy"]}
    modes["autoregressive"] = ["greedy", "noisy", "dropout", "dropout-mean", "coordinated"]
    rows = folder.metrics()[["explore", "seed", "step", "mode", "episodes"]]
    assert list(rows.itertuples(index=False, name=None)) == [
        (explore, seed, step, mode, episodes)
        for explore in ("autoregressive", "gumbel")
        for seed in (0, 1)
        for step, episodes in [(0, 4), (300, 4), (600, 10)]
        for mode in modes[explore]
    ]
    assert imread(folder.curves_file).std() > 0.05


@pytest.mark.slow
def test_evaluation_and_workers_change_nothing_in_training(tmp_path):
    often = train(tmp_path / "often", seeds=2, eval_interval=100, threads=2)
    seldom = train(tmp_path / "seldom", first_seed=1, eval_interval=10_000)
    name = "epsilon-seed1.safetensors"
    assert (often.policies / name).read_bytes() == (seldom.policies / name).read_bytes()
    assert final(often, "noisy")[1:] == final(seldom, "noisy")


def test_training_leaves_global_state_alone(tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    train(tmp_path, explore=["thompson"])
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


@pytest.mark.parametrize("shared", [False, True])
def test_a_score_is_the_team_return_of_each_first_episode(shared):
    options = {"max_food_level": 1, "max_num_food": 2, "max_cycles": 8}
    stack = one_run(eval_episodes=30, env_options=options | {"shared_reward": shared})
    learner = learner_for(stack)
    mode = learner.modes()[0]._replace(act=lambda obs, rng: torch.full(obs.shape[:3], 5))
    env, expected = ForagingEnv(field_size=(5, 5), **options), []
    for seed in derive(0, "test from 0", 30):
        env.reset(seed=seed)
        expected.append(sum(env.step([5, 5])[1]))
    assert len(set(expected)) == 3
    np.testing.assert_allclose(Evaluator(learner, [mode]).scores("test", 30).returns[0], expected)


def test_tensorboard_gets_the_metrics(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    folder = train(tmp_path, tensorboard=True)
    events = EventAccumulator(str(tmp_path / "tensorboard/epsilon-seed0")).Reload()
    logged = events.Scalars("return/noisy")
    assert [event.step for event in logged] == [0, 300, 600]
    assert [logged[-1].value] == pytest.approx(final(folder, "noisy"))
