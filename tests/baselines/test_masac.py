import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax

from support.learning import SIGNAL, SMALL, final, seen_by
from support.stages import shared
from support.tables import started, train_tables

ALPHA, GAMMA = 0.5, 0.9
# In the first stage, two first actions lead to the second stage, and any others end the game.
PAYS = np.array([[[0, 0.4], [0.6, 0.8]], [[2.0, 0], [1.0, 0.5]]])
GAME = {"pays": shared(*2 * PAYS), "leads": [[[1, -1], [-1, -1]], [[-1, -1]] * 2]}


def soft_optimum():
    """Solve from the last stage back. Each agent's policy is the softmax of its values."""
    policies, after = np.full((2, 2, 2), 0.5), np.zeros(2)  # [stage, agent, action]; [agent]
    for stage in (1, 0):
        first, second = (PAYS[stage] + GAMMA * x * np.outer([1, 0], [1, 0]) for x in after)
        for _ in range(500):
            q = np.array([first @ policies[stage, 1], policies[stage, 0] @ second])
            policies[stage] = softmax(q / ALPHA, axis=1)
        after = ALPHA * logsumexp(q / ALPHA, axis=1)
    return policies


def trained(steps, **options):
    learner, collector = started("masac", **SMALL | SIGNAL | {"steps": steps} | options)
    with learner.stack.backend.active():
        collector.advance(steps - 500)
        collector.metrics()
        collector.advance(steps)
    return learner, collector.metrics()[0]


@pytest.mark.parametrize(("critics", "lookahead"), [(1, 1), (2, 1), (1, 2)])
@pytest.mark.slow
def test_it_finds_the_soft_optimal_policies_of_a_game_of_two_stages(critics, lookahead):
    options = {"alpha": ALPHA, "alpha_lr": 0, "gamma": GAMMA, "critics": critics, "anneal": 0.02}
    learner, _ = trained(
        6000, env="Stages-v0", env_options=GAME, lookahead=lookahead, scale_rewards=False, **options
    )
    seen = seen_by(learner, torch.eye(2).expand(2, -1, -1))  # each stage, for both agents
    found = learner.algorithm.actor(seen).detach().softmax(-1).transpose(0, 1)
    np.testing.assert_allclose(found, soft_optimum(), atol=0.02)


def test_the_temperature_brings_the_entropy_to_its_target():
    _, metrics = trained(5000, entropy_start=0.6, entropy_end=0.6, alpha=0.1, alpha_lr=0.1)
    assert metrics["policy_entropy"] == pytest.approx(0.6 * np.log(3), abs=0.05)


@pytest.mark.parametrize("explore", ["gumbel", "epsilon+autoregressive-random"])
def test_uneven_agents_that_leave_learn_by_every_strategy(tmp_path, explore):
    options = SMALL | SIGNAL | {"env": "support.odd_envs:RelayEnv", "steps": 2500, "gamma": 0.3}
    options |= {"eval_episodes": 20, "final_episodes": 40, "alpha": 0.3}
    folder = train_tables(tmp_path, "masac", explore=[explore], **options)
    assert final(folder) == [6]
    assert "auto" not in explore or final(folder, "coordinated")[0] > 4
