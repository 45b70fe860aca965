"""Text for fuzzing parsers."""

from hypothesis import strategies as st


@st.composite
def _edited(draw, text):
    pieces = st.text(sorted(set(text + "0123456789")), max_size=2) | st.text(max_size=2)
    for _ in range(draw(st.integers(0, 3))):
        at, cut = draw(st.integers(0, len(text))), draw(st.integers(0, 2))
        text = text[:at] + draw(pieces) + text[at + cut :]
    return text


def mangled(*sound):
    """Any text, or one of these with a few characters changed."""
    return st.text(max_size=30) | st.sampled_from(sound).flatmap(_edited)
