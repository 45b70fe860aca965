import json

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import marl_baselines
from marl_baselines import UserError
from marl_baselines.cli import main
from marl_baselines.seeding import derive
from support.learning import SIGNAL, train

ENV = "Foraging-5x5-2p-1f-v4"
OPTIONS = {"max_cycles": 6, "max_food_level": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return train(out, explore=["gumbel", "autoregressive"], seeds=2, env_options=OPTIONS)


def test_an_actor_is_its_saved_layers_on_its_own_observation(folder):
    saved = load_file(folder.policies / "autoregressive-seed1.safetensors")
    policy = marl_baselines.load_policy(folder, explore="autoregressive", seed=1)
    env, chosen = gymnasium.make(ENV, **OPTIONS), set()
    for seed in range(30):
        obs, _ = env.reset(seed=seed)
        for agent, actor in policy.actors.items():
            x = (obs[agent] - saved["obs.centre"][agent]) * saved["obs.factor"][agent]
            assert np.abs(x).max() <= 1
            for layer in range(3):
                x = np.maximum(x, 0) if layer else x
                name = f"actor.head.module.layers.{layer}"
                x = saved[f"{name}.weight"][agent] @ x + saved[f"{name}.bias"][agent]
            assert actor(obs[agent]) == policy(obs)[agent] == x.argmax()
            chosen.add(x.argmax())
    assert len(chosen) > 1


def test_evaluate_scores_what_the_loaded_policy_earns(folder, capsys):
    main(
        [
            "evaluate",
            str(folder.path),
            "--episodes",
            "4",
            "--explore",
            "gumbel",
            "--seed",
            "1",
            "--json",
        ]
    )
    greedy, _ = json.loads(capsys.readouterr().out)
    env, earned = gymnasium.make(ENV, **OPTIONS), 0
    policy = marl_baselines.load_policy(folder, explore="gumbel", seed=1)
    for seed in derive(1, "evaluation of a saved policy from 0", 4):
        obs, _ = env.reset(seed=seed)
        while not env.game_over:
            obs, rewards, *_ = env.step(policy(obs))
            earned += sum(rewards)
    assert (greedy["mode"], greedy["seeds"], greedy["step"]) == ("greedy", 1, 600)
    assert greedy["mean"] == pytest.approx(earned / 4)
    assert len(marl_baselines.evaluate(folder, episodes=3)) == 7


def test_a_trained_policy_keeps_its_skill(tmp_path):
    table = marl_baselines.evaluate(train(tmp_path, **SIGNAL), episodes=300)
    assert table["mean"].tolist() == pytest.approx([1, (1 - 0.05 * 2 / 3) ** 2], abs=0.04)


def test_videos_show_the_episodes(folder, tmp_path, capsys):
    for name in ("a.gif", "a.mp4"):
        main(["watch", str(folder.path), "--video", str(tmp_path / name), "--episodes", "2"])
        assert name in capsys.readouterr().out
    env = gymnasium.make(ENV, render_mode="rgb_array", **OPTIONS)
    env.reset(seed=derive(0, "watching")[0])
    with Image.open(tmp_path / "a.gif") as gif, imageio.get_reader(tmp_path / "a.mp4") as mp4:
        assert gif.n_frames >= 2
        for first in (np.array(gif.convert("RGB")), mp4.get_data(0)):
            assert np.abs(first.astype(int) - env.render()).mean() < 3
    assert {path.name for path in tmp_path.iterdir()} == {"a.gif", "a.mp4"}


def test_a_window_shows_the_same_episodes(folder, tmp_path, display):
    policy = marl_baselines.load_policy(folder)
    filmed = marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=1)
    assert marl_baselines.watch(policy, episodes=1) == filmed


def test_mistakes_are_named(folder):
    def load(**choice):
        return marl_baselines.load_policy(folder, **choice)

    for mistake, named in [
        (lambda: load(seed=7), "seeds are 0 to 1"),
        (lambda: load(explore="thompson"), "choose from gumbel"),
        (lambda: load(mode="dropout"), "choose from greedy"),
        (lambda: load(explore="autoregressive", mode="coordinated").actors, "together"),
        (lambda: load().actors[0]([1, 2]), "9 numbers, got 2"),
        (lambda: load()([np.zeros(9)]), "2 agents, got 1"),
        (lambda: marl_baselines.watch(load(), video="a.avi"), "a.avi"),
        (lambda: marl_baselines.evaluate(folder, episodes=0), "got 0"),
    ]:
        with pytest.raises(UserError, match=named):
            mistake()
