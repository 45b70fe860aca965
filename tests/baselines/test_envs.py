"""Training on anyone's environment."""

import numpy as np
import pettingzoo
import pytest
import torch

import marl_baselines
from marl_baselines import UserError
from marl_baselines.engine.rng import RunKeys
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.native import NativeVector
from marl_baselines.envs.shards import ShardedVector
from marl_baselines.envs.vectors import LoopedVector
from support.learning import (
    SIGNAL,
    SMALL,
    built,
    final,
    learner_for,
    loop_of,
    one_run,
    scores,
    train,
    update,
)
from support.odd_envs import RelayEnv

RELAY = "support.odd_envs:RelayEnv"


@pytest.mark.parametrize("explore", ["gumbel", "central-epsilon+autoregressive"])
def test_uneven_agents_that_leave_learn_and_never_act_illegally(tmp_path, explore):
    options = SIGNAL | {"env": RELAY, "steps": 3000, "eval_episodes": 20, "final_episodes": 40}
    folder = train(tmp_path, explore=[explore], **options | {"gamma": 0.3})
    assert [final(folder, metric=f"return_agent_{agent}") for agent in range(3)] == [[1], [2], [3]]

    env, policy = RelayEnv(), marl_baselines.load_policy(folder)
    obs, infos = env.reset(seed=0)
    alone = {name: policy.actors[name](obs[name], infos[name].get("action_mask")) for name in obs}
    assert policy(obs, infos) == alone
    assert list(env.step(alone)[1].values()) == [1, 1, 1]


def test_a_leaver_bootstraps_only_if_it_truncated_and_then_counts_for_nothing():
    collector = learner_for(one_run(env=RELAY)).collector()
    collector.advance(90)
    places = loop_of(collector).replay.draw(500, RunKeys([0], "test", torch.device("cpu")).next())
    batch = loop_of(collector).steps(places).map(lambda x: x[0, :, 0])
    counts, goes_on = batch.weight.T.int().tolist(), (~batch.terminated.T).int().tolist()
    seen = {(*now, *then) for now, then in zip(counts, goes_on, strict=True)}
    assert seen == {(1, 1, 1, 0, 1, 1), (0, 1, 1, 0, 1, 1), (0, 0, 1, 0, 0, 1)}

    module, twin = (built("maddpg", **SMALL | {"env": RELAY}) for _ in range(2))
    update(module, batch)
    update(twin, batch.replace(reward=batch.reward + 100 * ~batch.active))
    torch.testing.assert_close(module.state_dict(), twin.state_dict(), rtol=0, atol=0)


def test_an_aec_env_trains_as_its_parallel_form_does(tmp_path):
    turns = train(tmp_path / "a", env="support.odd_envs:turns_env")
    assert scores(turns) == scores(train(tmp_path / "b", env=RELAY))


@pytest.mark.parametrize("masks", [False, True])
def test_native_looped_and_sharded_vectors_play_alike(masks):
    options = {"action_masks": masks, "max_cycles": 9, "grid_observation": masks, "sight": 2}
    task = find_task("Foraging-5x5-2p-1f-v4", options)
    vectors = [task.vector(5), LoopedVector(task.single, 5), ShardedVector(task.single, 5, 2)]
    assert isinstance(vectors[0], NativeVector)
    played = []
    for vector in vectors:
        first = vector.reset(range(5))
        state = vector.get_state()
        vector.step(np.ones((5, 2), int))
        vector.set_state(state)
        actions = np.random.default_rng(0).integers(6, size=(60, 5, 2))
        played.append([first, *map(vector.step, actions)])
        vector.close()
    np.testing.assert_equal(played[1], played[0])
    np.testing.assert_equal(played[2], played[0])


def test_only_a_slow_env_with_cores_to_spare_gets_workers():
    slow = find_task(RELAY, {"delay": 0.005})
    sharded = slow.vector(2, cores=2)
    sharded.close()
    assert isinstance(sharded, ShardedVector)
    assert isinstance(slow.vector(2, cores=1), LoopedVector)
    assert isinstance(slow.vector(1, cores=2), LoopedVector)


@pytest.mark.parametrize(
    ("env", "agents"),
    [
        ("rware:rware-tiny-2ag-v2", 2),
        ("mpe2.simple_speaker_listener_v4:env", 2),
        ("mpe2:mpe/simple_adversary-v3", 3),
    ],
)
def test_real_environments_train(tmp_path, env, agents):
    if "/" in env and not hasattr(pettingzoo, "make"):
        pytest.skip("this PettingZoo has no registry")
    options = {"max_steps": 20} if "rware" in env else {}
    rows = train(tmp_path, env=env, env_options=options, explore=["autoregressive"]).metrics()
    own = rows[[f"return_agent_{agent}" for agent in range(agents)]]
    np.testing.assert_allclose(own.sum(axis=1), rows["return"], rtol=1e-6)
    assert set(rows["episode_length"]) == {20 if options else 25}
    assert rows.query("step > 0")["critic_loss"].gt(0).all()


@pytest.mark.parametrize(
    ("env", "options", "named"),
    [
        (RELAY, {"counter_sees": "text"}, "agent 'counter' observes a Text space"),
        ("mpe2.simple_spread_v4:parallel_env", {"agents": 2}, "agents"),
        ("CartPole-v1", {}, "observes a Box and acts in a Discrete"),
    ],
)
def test_an_unsupported_env_is_refused_by_name(tmp_path, env, options, named):
    with pytest.raises(UserError, match=named):
        train(tmp_path / "out", env=env, env_options=options)
    assert list(tmp_path.iterdir()) == []
