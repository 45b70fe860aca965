import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate

import marl_baselines
from marl_baselines import UserError
from marl_baselines.analysis.cycles import cycles_of, fitted_lotka_volterra
from support.learning import final, scores, seen_by
from support.tables import started, train_tables

SQUEEZE = {"env": "GaussianSqueeze-v0", "final_episodes": 1}
WORLD = {"env": "PredatorPrey-v0", "env_options": {"size": 30, "rabbits": 20, "max_cycles": 120}}


@pytest.mark.parametrize(
    ("credit", "low", "high"), [("clean", 0.95, 1), ("difference", 0.1, 0.5), ("global", 0, 0.05)]
)
def test_the_three_rewards_score_as_known_with_a_thousand_agents(tmp_path, credit, low, high):
    options = {"env_options": {"reward": "raw"}, "steps": 1000, "eval_interval": 900}
    (score,) = final(
        train_tables(tmp_path, "clean", credit=credit, **SQUEEZE, **options), metric="train_score"
    )
    assert low <= score <= high


@pytest.mark.parametrize("credit", ["clean", "difference", "global"])
def test_one_update_is_the_reward_of_the_table(credit):
    game = {"agents": 8, "mu": 30, "sigma": 20, "reward": "raw"}
    learner, collector = started(
        "clean", credit=credit, epsilon_start=1.0, env_options=game, **SQUEEZE
    )
    greedy = learner.greedy()[0].numpy()
    collector.advance(1)

    def value(total):
        return total * np.exp(-(((total - 30) / 20) ** 2))

    q = learner.q[0].numpy()
    chosen = np.where(q.any(1), abs(q).argmax(1), greedy if credit == "clean" else 0)
    expected = {
        "clean": value(greedy.sum() - greedy + chosen) - value(greedy.sum()),
        "difference": value(chosen.sum()) - value(chosen.sum() - chosen),
        "global": value(chosen.sum()),
    }
    assert len(set(greedy)) > 3
    assert q.any(1).sum() > 4
    np.testing.assert_allclose(q.sum(1), 0.1 * expected[credit])


def test_clean_learns_by_default_where_the_raw_reward_would_underflow(tmp_path):
    folder = train_tables(tmp_path, "clean", env_options={"agents": 5_000}, steps=1000, **SQUEEZE)
    assert final(folder, metric="score")[0] > 0.95


def test_features_of_ones_own_table_are_found_whatever_their_scale():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 25)) * 1000)
    labels = pd.Series(rng.choice(["ill", "well"], 150))
    table[7] = ((labels == "ill") + rng.normal(size=150) / 8) / 1000
    assert marl_baselines.select_features(table, labels, budget=1, steps=25).tolist() == [7]
    with pytest.raises(UserError, match="over the budget of 1"):
        marl_baselines.select_features(table, labels, budget=1, steps=1, epsilon_start=0)
    with pytest.raises(UserError, match=r"^.{0,200}class labels.{0,200}$"):
        marl_baselines.select_features(table, table[0])


@pytest.mark.parametrize("algorithm", ["stateless-mf-ac", "stateless-mf-q"])
def test_the_mean_field_finds_the_optimum_of_the_squeeze(tmp_path, algorithm):
    game = {"env_options": {"mu": 400, "sigma": 200}, "steps": 2000, "eval_interval": 1900}
    assert (
        final(train_tables(tmp_path, algorithm, **SQUEEZE, **game), "sampled", "train_score")[0]
        > 0.95
    )


@pytest.mark.parametrize("mean_field", [True, False])
def test_spins_learn_their_exact_values_and_keep_order_only_with_the_mean_field(mean_field):
    options = {
        "temperature_start": 1.0,
        "temperature": 0.9,
        "warmup_steps": 0,
        "forgetting_factor": 0.5,
    }
    learner, collector = started("stateless-mf-q", env="Ising-v0", mean_field=mean_field, **options)
    collector.advance(6)
    q = learner.q(torch.arange(5.0)[None].double() / 4)[0]
    if mean_field:
        np.testing.assert_allclose(q, [[2 - ups, ups - 2] for ups in range(5)], atol=1e-8)
    else:
        assert (q == q[0]).all()


def test_the_population_learns_from_the_living_and_not_beyond_a_death():
    learner, collector = started(
        "shared-dqn", batch_size=2000, lr=1e-9, gamma=0.5, env=WORLD["env"]
    )
    collector.advance(99)
    collector.metrics()
    collector.advance(100)
    obs, action, reward, reached, lives = (
        torch.tensor(part[0]) for part in collector._updating.inputs[:5]
    )
    assert obs.any(1).all()
    assert (reached.any(1) == lives).all()
    assert 0 < lives.sum() < len(lives)
    assert (reached[lives, 330:335] == obs[lives, 330:335]).all()  # the same identities

    def q(rows):
        return learner.algorithm.q(seen_by(learner, rows[None]))[0]

    errors = q(obs)[range(len(obs)), action] - 12 * reward - 0.5 * lives * q(reached).amax(1)
    assert collector.metrics()[0]["loss"] == pytest.approx(errors.square().mean().item(), rel=1e-4)


def test_a_population_ignores_the_others_in_its_stack():
    (together, both), (alone, one) = (
        started("shared-dqn", **WORLD, **x) for x in ({"seeds": 2}, {"first_seed": 1})
    )
    both.advance(30)
    one.advance(30)
    assert (both.obs[1] == one.obs[0]).all()
    torch.testing.assert_close(dict(together.snapshot(1)), dict(alone.snapshot(0)))


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("clean", SQUEEZE | {"env_options": {"agents": 50}}),
        ("stateless-mf-q", {"env": "Ising-v0", "env_options": {"size": 4}, "cooling_steps": 90}),
        ("stateless-mf-ac", SQUEEZE | {"env_options": {"agents": 50}}),
        ("shared-dqn", WORLD),
    ],
)
def test_the_workflow_works_and_extending_equals_training_in_one_go(tmp_path, algorithm, options):
    options = options | {"seeds": 2, "eval_interval": 50, "eval_length": 3}
    options |= {"eval_episodes": 1, "final_episodes": 1}
    whole = train_tables(tmp_path / "a", algorithm, steps=150, **options)
    part = train_tables(tmp_path / "b", algorithm, steps=50, **options)
    assert scores(marl_baselines.resume(part, steps=150, quiet=True)) == scores(whole)
    assert marl_baselines.evaluate(whole, episodes=2)["seeds"].tolist() == [2]
    policy = marl_baselines.load_policy(whole, seed=1)
    assert len(marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=1)) == 1
    env = policy.task.single().env
    assert policy(env.reset(seed=0)[0]) in env.action_space


@pytest.mark.parametrize(
    ("algorithm", "env", "message"),
    [
        ("clean", "Climbing-v0", "declares no counterfactuals"),
        ("stateless-mf-q", "Soccer-v0", "use mf-q"),
        ("mf-ac", "GaussianSqueeze-v0", "use stateless-mf-ac"),
        ("mf-q", "PredatorPrey-v0", "would learn from all; use shared-dqn"),
        ("tabular-iql", "Ising-v0", "use stateless-mf-q"),
        ("shared-dqn", "Ising-v0", "use stateless-mf-q"),
        ("shared-dqn", "Soccer-v0", "is for crowds"),
    ],
)
def test_a_game_of_another_kind_is_refused_with_the_reason(tmp_path, algorithm, env, message):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path, algorithm, env=env)


def test_the_measures_of_cycles_recognise_lotka_volterra_and_not_random_walks():
    a, b, c, d = 0.2, 0.0001, 0.00002, 0.05

    def growth(_, counts):
        return counts * [a - b * counts[1], c * counts[0] - d]

    orbit = integrate.solve_ivp(growth, (0, 400), [3000, 2000], t_eval=range(400), rtol=1e-9).y
    found = cycles_of(*orbit)
    assert found.rotation == pytest.approx(1)
    assert found.period == pytest.approx(2 * np.pi / np.sqrt(a * d), abs=1)
    assert found.turns == pytest.approx(400 / found.period, abs=0.1)
    assert found.lag == pytest.approx(0.25, abs=0.02)
    assert found.prey_sign < -0.98 < 0.98 < found.predator_sign
    assert cycles_of(*orbit[::-1]).rotation == pytest.approx(-1)
    np.testing.assert_allclose(fitted_lotka_volterra(*orbit)[0], [a, b, c, d], rtol=0.01)
    walks = np.exp(8 + np.random.default_rng(0).normal(size=(200, 2, 280)).cumsum(-1) / 20)
    assert max(cycles_of(*pair).rotation for pair in walks) < 0.4
