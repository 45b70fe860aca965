import pytest

from marl_baselines import UserError
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import Event
from marl_baselines.training.workers import relay
from support.fragile import ENDLESS, assert_saved, sweep


@pytest.mark.parametrize(
    ("role", "error", "message"),
    [("raises", UserError, "the game broke"), ("dies", UserError, "a worker was killed")],
)
def test_when_a_stack_fails_the_others_save_and_no_more_begin(tmp_path, role, error, message):
    with pytest.raises(error, match=message):
        sweep(tmp_path, [role, "trains", "waits"], threads=2, **ENDLESS)
    assert_saved(tmp_path, "trains")
    assert not (tmp_path / "waits.pid").exists()


@pytest.mark.filterwarnings("ignore:A worker (stopped|was restarted)")
@pytest.mark.slow
def test_a_worker_that_loky_replaces_for_its_size_takes_the_next_stack(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import loky.process_executor as executor\n"
        "executor._MAX_MEMORY_LEAK_SIZE, executor._MEMORY_LEAK_CHECK_DELAY = -2**40, 0\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (tmp_path / "calm").touch()
    folder = sweep(tmp_path, list("abcde"), threads=2)
    assert folder.metrics().groupby("variant")["step"].max().tolist() == [600] * 5


@pytest.mark.parametrize("stopped_by_user", [False, True])
@pytest.mark.slow
def test_an_error_in_reporting_stops_the_stacks_and_comes_first(tmp_path, stopped_by_user):
    folder, heard = RunFolder(tmp_path), []
    if stopped_by_user:
        folder.stop_file.touch()

    def events():
        yield Event("a", 1)
        assert folder.stop_file.exists()
        yield ArithmeticError()
        yield Event("b", 2)

    def report(event):
        heard.append(event.stack)
        raise BrokenPipeError(event.stack)

    with pytest.raises(BrokenPipeError, match="a"):
        relay(events(), folder, report)
    assert heard == ["a", "b"]
    assert folder.stop_file.exists() == stopped_by_user
