"""Random text, and sound text with random edits, for the readers of flags, names and files."""

from dataclasses import fields
from fractions import Fraction

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from marl_baselines import UserError, make_config
from marl_baselines.cli.parsing import options, whole_number
from marl_baselines.config import ALGORITHMS, config_class
from marl_baselines.config_file import experiment_text, read_experiment
from marl_baselines.envs.lookup import find_task
from marl_baselines.experiment import Experiment
from marl_baselines.exploration.registry import STRATEGIES, find_strategies
from support.texts import mangled

LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)
FILE = """algorithm = "qmix"
env = "Foraging-5x5-2p-1f-v4"
steps = 1e5
env_options.sight = 2
[grid]
hidden = [[8], [8, 8]]
env_options.rules = ["v3", "a=b c"]
"""


def or_none(read, *given, refusal=UserError, **named):
    try:
        return read(*given, **named)
    except refusal:
        return None


@settings(max_examples=300)
@given(text=mangled("1e6", "1_000", "2.5e3", "-12"))
def test_a_whole_number_is_exact_or_refused(text):
    if (number := or_none(whole_number, text, refusal=ValueError)) is not None:
        assert number == 0 or number == Fraction(text.replace("_", "").strip())


@given(value=LITERALS)
def test_an_option_reads_back_as_python_writes_it(value):
    assert options([f"a={value!r}"]) == {"a": value}


@settings(max_examples=300)
@given(text=mangled("(5, 6)", "{'a': [1]}", "true", "-1e3"))
@example(text="{[]}")
@example(text="-" * 100_000 + "1")
@example(text="(" * 5_000)
@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_any_text_is_some_value_of_an_option(text):
    assert list(options([f"a={text}"])) == ["a"]


@given(text=mangled("Soccer-v0", "StagHunt").filter(lambda text: ":" not in text))
@example(text="Soccer-v" + "9" * 5_000)
def test_an_id_is_found_as_it_is_written_or_refused(text):
    task = or_none(find_task, text, {})
    assert task is None or task.source.name in text


@settings(max_examples=200)
@given(text=mangled("central-epsilon+thompson").filter(lambda text: ":" not in text))
def test_a_strategy_is_made_of_known_names_or_refused(text):
    assert or_none(find_strategies, text) is None or set(text.split("+")) <= STRATEGIES.keys()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(data=st.data(), value=LITERALS)
def test_any_value_of_any_option_is_kept_by_its_file_or_refused(
    tmp_path_factory, algorithm, data, value
):
    names = [x.name for x in fields(config_class(algorithm)) if x.name != "out"]
    chosen = {"env": "x", data.draw(st.sampled_from(names)): value}
    if (config := or_none(make_config, algorithm, **chosen)) is not None:
        experiment, file = Experiment.of(config).completed(), tmp_path_factory.mktemp("x") / "a"
        if text := or_none(experiment_text, experiment, {}):
            file.write_text(text, encoding="utf-8")
            assert read_experiment(file).config == experiment.config


@settings(max_examples=400)
@given(text=mangled(FILE))
def test_a_file_gives_runs_with_labels_that_read_back_or_is_refused(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    file.write_text(text, encoding="utf-8")
    experiment = or_none(read_experiment, file)
    for run in (experiment and or_none(lambda: experiment.runs)) or []:
        assert experiment.point(run.variant).keys() == experiment.grid.keys()
