"""Random text, and sound text with random edits, for the readers of maps and ids."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

import lbforaging
from lbforaging.foraging import ForagingEnv
from support.texts import mangled

MAP = ". . . .\n. A1 3 B2\n. . . 1"


@settings(max_examples=400)
@given(text=mangled(MAP))
def test_a_map_is_read_as_it_is_written_or_refused(text):
    env = ForagingEnv(field_size=(3, 4), render_mode="ansi")
    env.reset(options={"map": MAP})
    before = env.get_state()
    try:
        env.reset(options={"map": text})
    except ValueError:
        assert env.get_state() == before
    else:
        plain = re.sub(r"(?<!\d)0+", "", text.lstrip("\ufeff").upper())
        assert env.render().split() == plain.split()


@settings(max_examples=300)
@given(text=mangled("Foraging-2s-8x8-2p-2f-coop-v4") | st.integers())
def test_an_id_gives_the_game_that_it_names_or_is_refused(text):
    try:
        env = lbforaging.parallel_env(text)
    except ValueError as error:
        message = str(error)
    else:
        message, rules = None, env.foraging.game.rules
        assert f"-{rules.rows}x{rules.cols}-{rules.agents}p-{rules.food_slots}f" in text
    assert message is None or repr(text) in message
