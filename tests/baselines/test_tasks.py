"""Images, the global state, others' vector envs, factories and schedules."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import marl_baselines
from marl_baselines import UserError, make_config
from marl_baselines.algorithms.ppo import Mappo
from marl_baselines.engine.rng import RunRng
from marl_baselines.experiment import Experiment
from marl_baselines.plugins import GIVEN
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.environments import Environments
from support.kinds import Anything, Batched, Secret, wrapped
from support.learning import (
    built,
    final,
    learner_for,
    loop_of,
    scores,
    stack_of,
    tiny,
    weights_after,
)


def runs_of(algorithm, **options):
    return Experiment(algorithm, tiny(algorithm) | options).runs


def match_of(algorithm, **options):
    match = learner_for(stack_of(runs_of(algorithm, **options))).collector()
    return match, loop_of(match)


def train(out, algorithm, **options):
    config = make_config(algorithm, out=out, **tiny(algorithm) | options)
    return marl_baselines.train(config, quiet=True)


@pytest.mark.parametrize(
    ("observations", "network", "channels"),
    [("image", "auto", [3]), ("parts", "auto", [2]), ("image", "mlp", []), ("numbers", "auto", [])],
)
def test_each_image_gets_a_convolution_over_its_channels(observations, network, channels):
    game = {"env": Anything, "env_options": {"observations": observations}, "network": network}
    layers = built("iql", **tiny("iql") | game).actor.modules()
    assert [x.in_channels for x in layers if isinstance(x, nn.Conv2d)][:1] == channels


@pytest.mark.parametrize("observations", ["image", "parts"])
def test_a_rollout_keeps_images_as_bytes_and_learns_as_from_floats(monkeypatch, observations):
    game = {"env": Anything, "env_options": {"observations": observations}, "seeds": 2}
    match, loop = match_of("mappo", **game)
    match.advance(8)
    assert (loop.arrays["narrow_obs"].dtype, loop.arrays["obs"].shape[-1] <= 2) == (np.uint8, True)
    assert loop.minibatches.rollout.obs == ()
    factors = loop.learner.scaling.factor[0, 0, 0, :512].unique().tolist()
    assert factors == pytest.approx([12**0.5 / 255], rel=0.02)  # that of a uniform draw
    from_bytes = weights_after(runs_of("mappo", **game), 16)
    monkeypatch.setattr("marl_baselines.engine.packing.FEWEST_COLUMNS", np.inf)
    torch.testing.assert_close(
        from_bytes, weights_after(runs_of("mappo", **game), 16), rtol=0, atol=1e-4
    )


def assert_has_the_state(batch):
    for seen in (batch, batch.next):
        assert seen.state[..., 0].equal(seen.obs[0, ..., 0])  # the time, also after a truncation
        assert seen.state[..., 1].equal(2 * batch.reward[0])
        assert seen.state[..., 2].equal(-2 * batch.reward[0])
    assert batch.truncated.any()


def test_updates_get_the_state_of_each_observation(monkeypatch):
    raw, kept = {"env": Secret, "scale_obs": False, "scale_rewards": False}, []
    match, loop = match_of("qmix", **raw, lookahead=1)
    match.advance(16)
    places = loop.replay.draw(50, RunRng(torch.tensor([1])))
    assert_has_the_state(loop.steps(places).map(lambda x: x[0]))
    monkeypatch.setattr(Mappo, "update", lambda _, batch: kept.append(batch))
    match_of("mappo", **raw, rollout=4, epochs=1, minibatches=1)[0].advance(16)
    assert_has_the_state(kept[-1])


def test_a_critic_with_the_state_values_what_observations_do_not_show(tmp_path):
    options = {"env": Secret, "steps": 4_000, "eval_interval": 2_000, "envs": 16, "rollout": 3}
    options |= {"gamma": 0.0, "lr": 0.02, "hidden": (16,), "anneal_steps": 4_000}
    seeing, blind = (
        train(tmp_path / x, "mappo", **options, critic_input=x) for x in ("auto", "observations")
    )
    assert seeing.experiment().config.critic_input == "state"
    assert final(seeing, metric="critic_loss") < [0.1] < [0.8] < final(blind, metric="critic_loss")
    assert len(marl_baselines.load_policy(seeing)(Secret().reset(seed=0)[0])) == 2
    with pytest.raises(UserError, match="has no state"):
        train(tmp_path / "c", "mappo", env=Anything, critic_input="state")


@pytest.mark.parametrize("state", [lambda x: np.zeros(x.time + 1), lambda x: [np.inf * x.time]])
def test_a_state_that_changes_its_size_or_is_not_finite_is_left_alone(monkeypatch, state):
    monkeypatch.setattr(Secret, "state", state)
    assert stack_of(runs_of("mappo", env=Secret)).config.critic_input == "observations"


def test_a_replay_has_room_for_each_stage_of_a_schedule():
    game = {"env": "Foraging-5x5-2p-1f-v4", "schedule": {"max_cycles": {0: 1, 24: 1, 48: 1}}}
    match, loop = match_of("iql", **game)
    rows = loop.replay.rows
    match.advance(96)
    assert loop.replay.rows is rows
    assert loop.replay.written.item() > 2 * 96 + 4  # more than one stage could have written


def test_a_vector_env_with_one_seed_is_made_for_each_run_and_is_learned(tmp_path):
    runs, before = runs_of("ippo", env=Batched, seeds=2), np.random.get_state()[1]  # noqa: NPY002
    torch.testing.assert_close(weights_after(runs, 24)[1], weights_after(runs[1:], 24)[0])
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    options = {
        "steps": 2_000,
        "envs": 32,
        "lr": 0.03,
        "eval_interval": 2_000,
        "anneal_steps": 2_000,
    }
    folder = train(tmp_path, "ippo", env=Batched, **options, hidden=(16,), final_episodes=20)
    assert final(folder) == [2]
    assert marl_baselines.report(folder, references=["random"])["mean"].iloc[-1] == pytest.approx(
        1 / 3, abs=0.1
    )


def test_a_factory_with_wrappers_is_recorded_and_found_again(tmp_path):
    folder = train(tmp_path, "iql", env=partial(wrapped, pay=0.5))
    config = folder.experiment().config
    assert (config.env, config.env_options) == ("support.kinds:wrapped", {"pay": 0.5})
    del GIVEN[config.env]
    assert set(marl_baselines.evaluate(folder, episodes=2)["mean"]) == {6}
    with pytest.raises(UserError, match="with a name"):
        make_config("iql", env=lambda: Anything())


@pytest.mark.parametrize("algorithm", ["iql", "ippo"])
def test_options_follow_their_schedule_in_training_alone(tmp_path, algorithm):
    game = {"env": Anything, "training_options": {"pay": 2.0}, "schedule": {"pay": {48: 5.0}}}
    rows = train(tmp_path, algorithm, **game).metrics().query("mode == 'greedy'")
    assert (rows["return"].tolist(), rows["train_return"].tolist()[1:]) == ([6] * 3, [12, 30])


@pytest.mark.parametrize("stop", [48, 72])
@pytest.mark.parametrize("algorithm", ["tabular-iql", "iql"])
def test_a_run_with_a_schedule_resumes_exactly(tmp_path, algorithm, stop):
    options = {"env": "IteratedPrisonersDilemma-v0", "schedule": {"noise": {"0": 0.4, "48": 0.1}}}
    options |= {"eval_interval": 24}
    part = train(tmp_path / "a", algorithm, **options, steps=stop)
    whole = train(tmp_path / "b", algorithm, **options)
    assert scores(marl_baselines.resume(part, steps=96, quiet=True)) == scores(whole)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"pay": 3}, "values by their steps"),
        ({"pay": {0.5: 3}}, "values by their steps"),
        ({"pai": {90: 3}}, "pai"),
        ({"actions": {90: "Box"}}, "at step 90"),
    ],
)
def test_a_mistake_in_a_schedule_shows_before_training(tmp_path, schedule, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path / "out", "iql", env=Anything, schedule=schedule)
    assert not (tmp_path / "out").exists()


def test_default_evaluations_of_a_looped_env_take_under_a_tenth_of_its_steps(tmp_path):
    asked = make_config("mappo", env="rware:rware-tiny-2ag-v2", steps=1_000_000)
    config = Environments(RunFolder(tmp_path), {}).fitted(asked)
    episodes = config.eval_episodes * (len(list(config.evaluation_steps())) - 1)
    assert 0.05 < 2 * 500 * (episodes + config.final_episodes) / config.steps < 0.1
