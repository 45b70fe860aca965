"""A frame follows from the state alone, needs no display, and changes nothing."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageGrab

from support.episodes import listed


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_a_frame_follows_from_the_state_and_changes_nothing(subject, mode):
    drawn, undrawn, other = (
        subject.single(render_mode=mode),
        subject.single(),
        subject.single(render_mode=mode),
    )
    drawn.action_space.seed(0)
    drawn.reset(seed=0)
    undrawn.reset(seed=0)
    frames = []
    for _ in range(60):
        frames.append(drawn.render())
        other.set_state(drawn.get_state())
        assert np.array_equal(other.render(), frames[-1])
        actions = drawn.action_space.sample()
        outcome, expected = (env.step(actions)[:4] for env in (drawn, undrawn))
        assert list(map(listed, outcome)) == list(map(listed, expected))
        frames.append(drawn.render())
        if any(outcome[2:]):
            assert listed(drawn.reset()[0]) == listed(undrawn.reset()[0])
    assert not all(np.array_equal(frames[0], frame) for frame in frames)


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
@pytest.mark.variants
def test_every_interface_draws_the_same_frame(subject, mode):
    single, parallel = subject.single(render_mode=mode), subject.parallel(render_mode=mode)
    single.reset(seed=3)
    parallel.reset(seed=3)
    assert np.array_equal(parallel.render(), single.render())
    vector = subject.vector(2, render_mode=mode)
    vector.reset(seed=[1, 3])
    assert np.array_equal(vector.render()[1], single.render())


@pytest.mark.adapters
@pytest.mark.slow
def test_frames_need_no_display_and_a_window_says_that_it_does(subject):
    program = f"""
import gymnasium, sys
options = {subject.options!r}
env = gymnasium.make("{subject.package}:{subject.id}", render_mode="rgb_array", **options)
env.reset()
print(env.render().dtype, "pyglet" in sys.modules)
gymnasium.make("{subject.id}", render_mode="human", **options).reset()
"""
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    done = subprocess.run(
        [sys.executable, "-c", program], env=headless, capture_output=True, text=True
    )
    assert done.stdout == "uint8 False\n"
    assert sys.platform != "linux" or "cannot open a window" in done.stderr


@pytest.mark.adapters
def test_the_window_shows_the_frame_after_each_reset_and_step(subject, display):
    shown, drawn = subject.single(render_mode="human"), subject.single(render_mode="rgb_array")
    shown.action_space.seed(0)
    shown.reset(seed=0)
    drawn.reset(seed=0)
    for _ in range(3):
        actions = shown.action_space.sample()
        for env in (shown, drawn):
            if any(env.step(actions)[2:4]):
                env.reset()
        frame = drawn.render()
        left, top = shown.viewer.window.get_location()
        box = (left, top, left + frame.shape[1], top + frame.shape[0])
        np.testing.assert_array_equal(ImageGrab.grab(box, xdisplay=display), frame)
    shown.close()
