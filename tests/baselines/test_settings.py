"""What was asked for is what runs, now and whenever the folder is opened again."""

import enum
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import tomli_w
import tomllib
from hypothesis import given
from hypothesis import strategies as st

import marl_baselines
from marl_baselines import MaddpgConfig, UserError, make_config
from marl_baselines.cli import main
from marl_baselines.config import config_class
from marl_baselines.config.presets import presets
from marl_baselines.config.values import decoded, encoded
from marl_baselines.runs.folder import RunFolder
from support import little_games
from support.learning import scores
from support.little_games import SIZES, Echo, config_of, trained

FORAGING, TWO = "Foraging-5x5-2p-1f-v4", "support.little_games:Two"


@pytest.mark.parametrize(
    ("algorithm", "env", "tuned"),
    [
        ("maddpg", "Foraging-8x8-2p-2f-v4", {"gamma": 0.8, "scale_by": "bounds"}),
        ("masac", "lbforaging:Foraging-2s-8x8-2p-2f-coop", {"gamma": 0.8, "scale_rewards": False}),
        ("qmix", "lbforaging:parallel_env", {"gamma": 0.9, "reward": "team", "share": True}),
        ("minimax-q", "Soccer-v0", {"gamma": 0.9}),
        ("tabular-iql", "IteratedPrisonersDilemma-v0", {"gamma": 0.9}),
        ("commnet", "TrafficJunction-v0", {"gamma": 0.5, "scale_by": "bounds"}),
        ("bicnet", "Combat-v0", {"scale_obs": False, "logit_penalty": 0.2}),
        ("shared-dqn", "PredatorPrey-v0", {"gamma": 0.9, "reward_scale": 12}),
        ("mf-ac", "marl_arenas.battle:parallel_env", {"gamma": 0.95, "entropy": 0.1}),
    ],
)
def test_our_games_get_their_presets_and_a_namesake_does_not(algorithm, env, tuned):
    assert tuned.items() <= make_config(algorithm, env=env).options().items()
    usual = {name: getattr(config_class(algorithm), name) for name in tuned}
    for how in ({"env": env, "preset": "none"}, {"env": f"mine:{env.rpartition(':')[2]}"}):
        assert usual.items() <= make_config(algorithm, **how).options().items()


def test_every_preset_holds_valid_options():
    for name, file in presets().items():
        for algorithms in file.keys() - {"envs"}:
            for algorithm in algorithms.split():
                explicit = make_config(algorithm, env="any", **file[algorithms]).options()
                chosen = make_config(algorithm, env="any", preset=name).options()
                assert {x: chosen[x] for x in file[algorithms]}.items() <= explicit.items()


def test_any_option_overrides_a_preset_even_with_the_default():
    assert MaddpgConfig(env=FORAGING, gamma=0.99).gamma == 0.99
    assert replace(MaddpgConfig(env=FORAGING), seeds=2).gamma == 0.8
    with pytest.raises(UserError, match="did you mean 'foraging'"):
        MaddpgConfig(env=FORAGING, preset="forage")


def again(folder, out, *flags):
    algorithm = folder.experiment().algorithm
    main(["train", algorithm, "--config", str(folder.config_file), "--out", str(out), *flags])
    return RunFolder(out)


def test_the_preset_is_named_and_written_out(tmp_path, capsys):
    folder = marl_baselines.train(config_of("ippo", FORAGING, 32, out=tmp_path))
    assert capsys.readouterr().out.startswith("Preset: foraging.")
    written = tomllib.loads(folder.config_file.read_text())
    assert [written[x] for x in ("preset", "gamma", "anneal_steps")] == ["foraging", 0.9, 32]


def test_what_was_never_set_follows_the_steps_and_the_env(tmp_path):
    first = trained(tmp_path / "a", "iql", FORAGING, 208, anneal_steps=208, final_episodes=1)
    assert scores(again(first, tmp_path / "b")) == scores(first)
    longer = again(again(first, tmp_path / "c", "--steps", "240"), tmp_path / "d", "--steps", "280")
    config = longer.experiment().config
    assert (config.epsilon_steps, config.anneal_steps, config.gamma) == (140, 208, 0.9)
    for name, flags in {"e": ["--env", TWO], "f": ["--preset", "none"]}.items():
        config = again(first, tmp_path / name, *flags).experiment().config
        assert (config.preset, config.gamma, config.reward, config.share) == (
            "none",
            0.99,
            "own",
            False,
        )
    assert not again(first, tmp_path / "g", "--no-share").experiment().config.share


def test_an_edited_copy_of_a_config_means_what_it_says(tmp_path):
    folder = trained(tmp_path / "a", "iql", FORAGING, 208, final_episodes=1)
    text = folder.config_file.read_text().replace("\nsteps = 208", "\nsteps = 240")
    folder.config_file.write_text(text.replace("\ngamma = 0.9\n", "\ngamma = 0.7\n", 1))
    config = again(folder, tmp_path / "b", "--env", TWO).experiment().config
    assert (config.epsilon_steps, config.gamma, config.scale_by) == (120, 0.7, "values")


def test_each_point_of_a_sweep_has_its_own_envs_settings(tmp_path):
    sizes = {name: x for name, x in SIZES.items() if hasattr(config_class("ippo"), name)}
    file = tmp_path / "sweep.toml"
    grid = {"env": [FORAGING, TWO], "steps": [32, 64]}
    file.write_text(tomli_w.dumps(sizes | {"algorithm": "ippo", "grid": grid}))
    configs = marl_baselines.sweep(file, tmp_path / "out").experiment().variants.values()
    assert [(x.gamma, x.reward, x.anneal_steps) for x in configs] == [
        (gamma, reward, steps)
        for gamma, reward in [(0.9, "team"), (0.99, "own")]
        for steps in (32, 64)
    ]


def test_points_do_not_share_their_opponents_options(tmp_path):
    grid = {"opponent_options": [{"gamma": 0.5}, {"initial_q": 3.0}]}
    options = {"algorithm": "minimax-q", "env": "Soccer-v0", "opponent": "tabular-iql", "steps": 8}
    (file := tmp_path / "sweep.toml").write_text(
        tomli_w.dumps(options | {"threads": 1, "grid": grid})
    )
    configs = marl_baselines.sweep(file, tmp_path / "out").experiment().variants.values()
    assert [x.other().gamma for x in configs] == [0.5, 0.9]


def test_an_opponents_settings_are_recorded(tmp_path):
    options = {"opponent": "tabular-iql", "opponent_options": {"alpha": 0.5}}
    folder = trained(tmp_path, "minimax-q", "Soccer-v0", 8, **options)
    recorded = folder.experiment().config.opponent_options
    assert (recorded["gamma"], recorded["alpha"]) == (0.9, 0.5)


@pytest.fixture
def released(tmp_path):
    """Folders that release 0.3 wrote on environments that have no preset."""
    shutil.unpack_archive(Path(__file__).parent / "unsafe-defaults-of-format-2.zip", tmp_path)
    return lambda name: RunFolder(tmp_path / name)


@pytest.mark.parametrize("name", ["mappo", "maddpg", "qmix", "images", "masks", "opponent"])
def test_a_stored_run_keeps_the_settings_that_it_had(released, name):
    folder = released(name)
    stored = tomllib.loads(folder.config_file.read_text())
    stored |= {"explore": ["sample"]} if stored["algorithm"] == "mappo" else {}  # it was gumbel
    assert len(marl_baselines.evaluate(folder, episodes=2))
    for steps in (320, 400):  # the first writes the new format
        options = (
            marl_baselines.resume(folder, steps=steps, quiet=True).experiment().config.options()
        )
        kept = stored.keys() & options.keys() - {"steps", "opponent_options"}
        assert {x: options[x] for x in kept} == {x: stored[x] for x in kept}
        assert (options.get("scale_by", "bounds"), options.get("scale_rewards", False)) == (
            "bounds",
            False,
        )
    assert name != "opponent" or options["opponent_options"]["gamma"] == 0.9


def test_a_stored_replay_goes_on_as_release_0_3_did(released):
    """`maddpg-extended` is what that release made of `maddpg`, with other Gumbel noise."""
    ours = marl_baselines.resume(released("maddpg"), steps=400, quiet=True).metrics()
    theirs = released("maddpg-extended").metrics()
    for column in ("return", "critic_loss", "mean_q"):
        np.testing.assert_allclose(ours[column], theirs[column], rtol=0.01)


def test_a_stored_sweep_gains_runs_with_its_old_defaults(released, tmp_path):
    file = tmp_path / "sweep.toml"
    file.write_text(file.read_text().replace("0.002", "0.002, 0.003"))
    configs = (
        marl_baselines.sweep(file, released("sweep"), quiet=True).experiment().variants.values()
    )
    assert [(x.gamma, x.reward, x.scale_by) for x in configs] == [(0.9, "team", "bounds")] * 3


def test_a_stored_schedule_that_was_never_set_follows_the_steps(released, tmp_path):
    config = again(released("maddpg"), tmp_path / "out", "--steps", "480").experiment().config
    assert (config.epsilon_steps, config.anneal_steps) == (240, 480)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
KEYS = SCALARS | st.sampled_from(["__tuple__", "__none__", "__items__", (1, 2)])


@given(
    st.recursive(
        SCALARS,
        lambda x: st.lists(x) | st.lists(x).map(tuple) | st.dictionaries(KEYS, x),
        max_leaves=8,
    )
)
def test_a_value_comes_back_from_toml_with_its_types_and_its_order(value):
    text = tomli_w.dumps({"option": encoded(value, "option")})
    assert repr(decoded(tomllib.loads(text)["option"])) == repr(value)


def test_an_env_gets_the_same_options_from_every_command(tmp_path):
    options = {"goal": (1, [2, (3,)]), "limit": None, "prizes": {2: 0.5, "a": {"b": 1}, 1: -np.inf}}
    numbers = {"size": np.int64(3), "rates": (np.float32(0.5), np.True_)}
    folder = trained(tmp_path, "tabular-iql", "Echo", np.int64(8), env_options=options | numbers)
    right = options | {"size": 3, "rates": (0.5, True)}
    for use in (marl_baselines.evaluate, marl_baselines.load_policy, marl_baselines.resume):
        Echo.given = None
        use(folder)
        assert repr(sorted(Echo.given.items())) == repr(sorted(right.items()))
    assert "goal=(1,[2,(3,)])" in marl_baselines.report(folder)["env"].item()


@pytest.mark.parametrize("value", [np.zeros(2), {1}, Path(), enum.IntEnum("Kind", "a").a, [print]])
def test_an_option_that_cannot_come_back_is_refused_at_the_start(tmp_path, value):
    with pytest.raises(UserError, match="odd in env_options holds a"):
        trained(tmp_path / "out", "tabular-iql", "Echo", 8, env_options={"odd": value})
    assert not (tmp_path / "out").exists()


def test_a_subclass_of_a_config_is_not_trained_as_its_parent(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Mine(config_class("mappo")):
        learner = "mine:Learner"

    with pytest.raises(UserError, match="Mine is not the Config of an algorithm"):
        marl_baselines.train(Mine(env=FORAGING, out=tmp_path / "out"))


@pytest.mark.parametrize(
    ("algorithm", "name", "ours"),
    [("iql", "n_step", "lookahead"), ("iql", "seed", "first_seed"), ("ippo", "n_steps", "rollout")],
)
def test_another_librarys_name_for_an_option_gets_ours_as_its_hint(capsys, algorithm, name, ours):
    with pytest.raises(UserError, match=f"did you mean '{ours}'"):
        make_config(algorithm, env=FORAGING, **{name: 3})
    with pytest.raises(SystemExit):
        main(["train", algorithm, "--env", FORAGING, f"--{name.replace('_', '-')}", "3"])
    assert f"did you mean '{ours}'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"view": lambda env: (1 - env.coin,) * 2}, "plays differently"),
        ({"step": lambda env, _: (env.view(), [0, 0], True, False, {})}, "plays differently"),
        ({"action_space": little_games.Tuple([little_games.Discrete(3)] * 2)}, "other spaces"),
    ],
)
def test_a_changed_env_is_noticed(tmp_path, monkeypatch, change, named):
    folder = trained(tmp_path, "tabular-iql", "Two", 8)
    before = folder.metrics_file.read_bytes()
    monkeypatch.setattr(little_games, "Two", type("Two", (little_games.Two,), change))
    for use in (marl_baselines.evaluate, lambda path: marl_baselines.resume(path, steps=16)):
        with pytest.raises(UserError, match=named):
            use(folder)
    assert folder.metrics_file.read_bytes() == before


def test_a_change_that_is_meant_can_be_accepted(tmp_path, monkeypatch):
    folder = trained(tmp_path, "tabular-iql", "Two", 8)
    monkeypatch.setattr(little_games, "Two", little_games.Tug)
    assert marl_baselines.evaluate(folder, episodes=5, accept_env=True)["mean"].item() == 0
    assert marl_baselines.resume(folder, steps=16, accept_env=True).metrics()["step"].max() == 16
    assert marl_baselines.evaluate(folder, episodes=5)["mean"].item() == 0
