import shutil
import subprocess
import sys

import pytest

from lbforaging.keyboard import Controls, main
from support.foraging import board, positions


def test_keys_move_select_and_keep_loading(capsys):
    env = board([(0, 0, 1), (2, 2, 1)], [(1, 1, 2), (6, 6, 2)])
    controls = Controls(env)
    for key in ["DOWN", "K", "TAB", "F1", "UP", "SPACE"]:
        controls.press(key)
    assert (positions(env), env.current_step) == ([(1, 0), (1, 2)], 4)
    controls.press("D")
    controls.press("L")
    assert capsys.readouterr().out == "Step 5: LOAD LOAD, rewards [0.25, 0.25]\n"
    assert controls.status() == "Agent B, step 5, return 0.50"
    for key in ["TAB", "RIGHT", "TAB", "SPACE"]:
        controls.press(key)
    assert "Step 7: NONE NONE" in capsys.readouterr().out
    controls.press("R")
    assert env.current_step == 0


def test_a_finished_episode_restarts(capsys):
    env = board([(0, 0, 1)], [(0, 1, 1)])
    Controls(env).press("K")
    assert capsys.readouterr().out == "Board cleared after 1 steps, return 1.00\n"
    assert not env.game_over


@pytest.mark.parametrize("mistake", ["--env Foraging-4x4", "--max_steps 0"])
def test_a_mistake_is_named(mistake, capsys):
    with pytest.raises(SystemExit) as stop:
        main(mistake.split())
    assert stop.value.code == 2
    assert mistake.split()[1] in capsys.readouterr().err


@pytest.mark.skipif(shutil.which("xdotool") is None, reason="needs xdotool")
def test_real_keys_reach_the_window(display):
    command = [sys.executable, "-u", "-m", "lbforaging.keyboard", "--display_info"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as game:
        try:
            assert game.stdout.readline().startswith("Arrows")
            focus = ["xdotool", "search", "--sync", "--name", "Agent A", "windowfocus", "--sync"]
            subprocess.run(focus, check=True, timeout=30)
            subprocess.run(["xdotool", "key", "Left", "Tab", "l", "Escape"], check=True)
            assert game.wait(30) == 0
        finally:
            game.kill()
        printed = game.stdout.read()
    assert "Step 1: WEST NONE" in printed
    assert "Step 2: NONE LOAD" in printed
