import pytest
from gymnasium.error import ResetNeeded

pytest.importorskip("magent2")
from marl_arenas import battle

STAY, LEFT, RIGHT, ATTACK_EAST = 6, 5, 7, 17


def places(env, team):
    return env.game.env.get_pos(env.game.handles[team]).copy()


def test_each_team_plays_its_own_actions_from_the_first_step():
    env = battle.parallel_env()
    assert env.metadata["teams"] == [0] * 12 + [1] * 12
    for seed in (2**62, None):
        env.reset(seed=seed)
        before = places(env, 0), places(env, 1)
        env.step({name: RIGHT if "red" in name else LEFT for name in env.agents})
        assert (places(env, 0) - before[0] == [1, 0]).all()
        assert (places(env, 1) - before[1] == [-1, 0]).all()


def test_six_hits_kill_and_the_rewards_are_as_documented():
    env = battle.parallel_env()
    env.reset(seed=0)

    def step(action):
        return env.step(dict.fromkeys(env.agents, STAY) | {"red_8": action})

    assert step(ATTACK_EAST)[1]["red_8"] == pytest.approx(-0.105)
    assert [step(RIGHT)[1]["red_8"] for _ in range(7)] == pytest.approx([-0.005] * 7)
    assert [step(ATTACK_EAST)[1]["red_8"] for _ in range(5)] == pytest.approx([0.095] * 5)
    _, rewards, terminated, _, infos = step(ATTACK_EAST)
    assert (rewards["red_8"], rewards["blue_0"]) == pytest.approx((4.895, -0.1))
    assert [name for name in terminated if terminated[name]] == ["blue_0"]
    assert infos["red_0"] == {"red_kills": 1, "blue_kills": 0}


def test_wrappers_find_a_seeded_generator_and_gymnasiums_time_limit():
    env = battle.parallel_env(max_episode_steps=130)
    draws = [(env.reset(seed=seed), env.unwrapped.np_random.random())[1] for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]
    assert env.unwrapped.max_cycles == 130
    assert env.metadata["ranges"] == {"red_kills": [0, 12], "blue_kills": [0, 12]}
    assert env.metadata["seed_bits"] == 31


def test_what_would_crash_the_engine_is_refused():
    env = battle.parallel_env(max_cycles=1)
    stay = dict.fromkeys(env.possible_agents, STAY)
    with pytest.raises(ResetNeeded):
        env.step(stay)
    env.reset()
    for actions in ({}, stay | {"red_0": -1}, stay | {"red_0": 21}):
        with pytest.raises(ValueError, match="red_0 needs an action from 0 to 20"):
            env.step(actions)
    env.step(stay)
    assert env.step({}) == ({},) * 5
    with pytest.raises(ResetNeeded):
        env.step(stay)
