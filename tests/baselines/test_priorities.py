"""Prioritised replay, against its exact distribution."""

import numpy as np
import pytest
import torch
from scipy import stats

from marl_baselines.engine import phases
from marl_baselines.engine.priorities import FLOOR
from marl_baselines.engine.replay import Places
from marl_baselines.experiment import Run
from support import stages  # noqa: F401  (it registers its games)
from support.learning import (
    SIGNAL,
    SMALL,
    batch_of,
    built,
    final,
    learner_for,
    loop_of,
    observation,
    seen_by,
    small,
    stack_of,
)
from support.tables import started, train_tables

DRAWS = 200_000


def filled(envs, rounds, powers=(0.6, 1.0)):
    """Return a collector whose replay has wrapped around, and which has not learned."""
    options = {"envs": envs, "replay_size": 12 * envs, "steps": 10**6, "warmup_steps": 10**5}
    options |= {"prioritised": True, "anneal_steps": 2 * rounds * envs, "per_beta": 0.4}
    configs = [small(per_alpha=x, env_options={"max_cycles": 3}, **options) for x in powers]
    collector = learner_for(stack_of([Run(config, "epsilon", 0) for config in configs])).collector()
    collector.advance(rounds * envs)
    return collector


@pytest.mark.parametrize("envs", [5, 35])  # one block a step, and two with a place to spare
def test_draws_and_weights_follow_the_latest_errors_of_what_the_replay_still_holds(envs):
    collector = filled(envs, rounds := 30)
    priorities, generator = loop_of(collector).priorities, torch.Generator().manual_seed(0)
    step, env = torch.cartesian_prod(torch.arange(rounds - 12, rounds), torch.arange(envs)).T
    places = Places(step.expand(2, -1), env.expand(2, -1))
    for _ in range(2):
        errors = 0.05 + 3 * torch.rand(places.step.shape, generator=generator) ** 3
        priorities.update(places, errors)
    drawn, weights = priorities.draw(DRAWS, loop_of(collector).replay_keys.next())
    uniform = loop_of(collector).replay.draw(5000, loop_of(collector).replay_keys.next())
    for run, power in enumerate([0.6, 1.0]):
        held = (step >= uniform.step[run].min()).numpy()
        exact = (errors[run].double().numpy() + FLOOR) ** power * held
        exact /= exact.sum()
        cells = ((drawn.step[run] - step[0]) * envs + drawn.env[run]).numpy()
        counts = np.bincount(cells, minlength=len(exact))
        assert not held.all()
        assert counts[~held].sum() == 0
        assert stats.chisquare(counts[held], DRAWS * exact[held]).pvalue > 1e-3
        expected = exact[cells] ** -0.7  # beta is halfway from 0.4 to 1
        np.testing.assert_allclose(weights[run], expected / expected.mean(), rtol=1e-4)


@pytest.mark.parametrize("shape", [(3, 3), (3,)], ids=["each agent's", "the team's"])
def test_an_error_counts_in_full_however_many_agents_have_left(shape):
    active = torch.tensor([[1, 1, 1], [1, 1, 0], [1, 0, 0]])[:, None] > 0
    module = built("maddpg", prioritised=True, **SMALL)
    module.learn, module.td_errors = lambda _: None, torch.full(shape, -2.0)
    steps = batch_of(observation(torch.zeros(3, 1, 3, 1), 2, active=active))
    assert phases.learn(module, steps)[1].tolist() == [2, 2, 2]


def test_a_new_step_gets_the_highest_priority_so_far():
    collector = filled(5, 4, powers=[1.0])
    one = Places(torch.tensor([[3]]), torch.tensor([[2]]))
    for error in (9.0, 2.0):
        loop_of(collector).priorities.update(one, torch.tensor([[error]]))
    collector.advance(25)
    found = loop_of(collector).priorities.values[0, 15:25].tolist()
    assert found == pytest.approx([1, 1, 2, 1, 1, 9, 9, 9, 9, 9], abs=1e-3)


@pytest.mark.parametrize(("per_beta", "is_right"), [(1.0, True), (0.0, False)])
def test_the_weights_undo_the_bias_towards_rare_rewards(per_beta, is_right):
    """An agent's first action pays 1 in one step of five, when the other's is its first too."""
    pays = np.zeros((1, 5, 5, 2))
    pays[0, 0, 0] = 0.5
    options = {"env": "Stages-v0", "env_options": {"pays": pays.tolist()}, "epsilon_end": 1.0}
    options |= {"prioritised": True, "per_alpha": 1.0, "per_beta": per_beta}
    options |= {"anneal_steps": 10**9, "lr": 1e-3, "batch_size": 256, "replay_size": 6000}
    options |= {"steps": 6000, "scale_obs": False}
    learner, collector = started("iql", **SMALL | options)
    with learner.stack.backend.active():
        collector.advance(6000)
    q = learner.algorithm.actor(seen_by(learner, torch.ones(2, 1, 1)))
    assert (abs(q[..., 0].mean() - 0.2) < 0.05) == is_right


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *(
            (name, SIGNAL | {"alpha": 0.3} if name == "masac" else SIGNAL)
            for name in ("maddpg", "masac")
        ),
        *((name, {"env": "SignalGame-v0", "steps": 2500, "lr": 0.01}) for name in ("iql", "vdn")),
        ("qmix", {"env": "SignalGame-v0", "steps": 2500, "recurrent": True, "sequence": 2}),
    ],
)
@pytest.mark.slow
def test_every_discrete_learner_with_a_replay_learns_with_it(tmp_path, algorithm, options):
    assert final(train_tables(tmp_path, algorithm, prioritised=True, **SMALL | options)) == [1]
