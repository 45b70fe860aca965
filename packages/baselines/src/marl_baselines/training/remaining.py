"""What is left to do of an experiment, given what its folder holds."""

from dataclasses import dataclass, field
from typing import Any

from marl_baselines.config.values import described
from marl_baselines.engine.stack import Stack
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment, Run
from marl_baselines.migrations.tensors import check_strategies
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import Row, rows_of
from marl_baselines.runs.tensor_file import read_notes
from marl_baselines.training.hardware import versions
from marl_baselines.training.logger import are_finished, run_key, still_holding
from marl_baselines.training.plan import Planner, record_of

# A folder's runs stay the same runs when these change.
MAY_CHANGE = {"explore", "seeds", "first_seed", "out", "device", "threads", "compile"}
MAY_CHANGE |= {"checkpoint_seconds", "keep_state", "tensorboard", "preset"}


@dataclass
class Remaining:
    stacks: list[Stack] = field(default_factory=list)  # unfinished
    steps: dict[str, int] = field(default_factory=dict)  # at which each of them stands
    rows: list[Row] = field(default_factory=list)  # that hold, of all stacks
    records: list[dict[str, Any]] = field(default_factory=list)  # of all stacks
    versions: dict[str, str] = field(default_factory=versions)  # with which the folder began

    def add(self, stack: Stack, step: int = 0) -> None:
        self.stacks.append(stack)
        self.steps[stack.name] = step
        self.records.append(record_of(stack))


def remaining(
    experiment: Experiment, folder: RunFolder, planner: Planner, extending: bool = False
) -> Remaining:
    left, runs = Remaining(), {run.name: run for run in experiment.runs}
    if folder.config_file.exists():
        earlier = {run.name: run for run in folder.experiment().runs}
        _check_same_runs(earlier, runs, folder, extending)
        made_with = folder.made_with()
        logged: dict[tuple[str, str, int], list[Row]] = {run.key: [] for run in earlier.values()}
        if folder.metrics_file.exists():
            for row in rows_of(folder.metrics()):
                logged.setdefault(run_key(row), []).append(row)
        for record in made_with["stacks"]:
            if lost := set(record["runs"]) - runs.keys():
                raise UserError(f"{folder.config_file} no longer asks for its run {min(lost)}")
            members = [runs.pop(name) for name in record["runs"]]
            rows = [row for run in members for row in logged[run.key]]
            if members[0].config.last_step < earlier[members[0].name].config.last_step:
                rows = _up_to_the_step_reached(members[0], rows, folder)
            _take_up(left, members, record, rows, folder, planner)
        left.versions = made_with["versions"]
        for name, now in versions().items():
            if (left.stacks or runs) and (then := left.versions.get(name, now)) != now:
                planner.note(f"Results may differ in rounding: {name} was {then}, and is {now}.")
    for stack in planner.new_stacks(list(runs.values())):
        left.add(stack)
    return left


def _up_to_the_step_reached(first: Run, rows: list[Row], folder: RunFolder) -> list[Row]:
    """Return the rows that a stack's saved policies have lived to see, if it may end so soon."""
    policy = folder.policy_file(first)
    reached = read_notes(policy)["step"] if policy.exists() else 0
    if reached > first.config.last_step:
        raise UserError(
            f"steps={first.config.steps} is below the {reached} that {folder.path} has reached"
        )
    return [row for row in rows if row["step"] <= reached]


def _take_up(
    left: Remaining,
    runs: list[Run],
    record: dict[str, Any],
    rows: list[Row],
    folder: RunFolder,
    planner: Planner,
) -> None:
    if are_finished(runs, rows):
        left.rows += rows
        left.records.append(record)
        return
    stack = planner.recorded_stack(runs, record)
    checkpoint = folder.checkpoint_file(runs[0])
    policy = folder.policy_file(runs[0])
    if policy.exists() and not checkpoint.exists():
        reached = read_notes(policy)
        if reached["final"] and reached["step"] != stack.config.last_step:
            raise UserError(f"cannot extend: {checkpoint} was not kept; train anew with keep_state")
        planner.note("Runs that have no checkpoint start again from step 0.")
    saved: dict[str, Any] = (
        folder.checkpoint_notes(runs[0]) if checkpoint.exists() else {"step": 0, "rows": []}
    )
    if checkpoint.exists():  # before the folder takes today's format, which older releases refuse
        check_strategies(checkpoint, runs, saved.get("format", 2))
    if not set(map(run_key, saved["rows"])) <= {run.key for run in runs}:
        raise UserError(f"{checkpoint} holds other runs than {folder.config_file} records")
    left.add(stack, saved["step"])
    # Those logged after the checkpoint will be made again.
    left.rows += still_holding(saved["rows"], stack.config)


def _check_same_runs(
    earlier: dict[str, Run], runs: dict[str, Run], folder: RunFolder, extending: bool
) -> None:
    """A folder can gain runs, but those that it has must keep their meaning."""
    for name, old in earlier.items():
        if name not in runs:
            raise UserError(
                f"{folder.path} holds a run that is no longer asked for: {old.explore}, seed "
                f"{old.seed} {old.variant}; add to a sweep, or choose another --out"
            )
    for old in {run.variant: run for run in earlier.values()}.values():  # one run per config
        configs = [x.fitted(one_team=True) for x in (old.config, runs[old.name].config)]
        then, now = ({"algorithm": x.algorithm, **x.scheduled().options()} for x in configs)
        for option in then:
            if option in MAY_CHANGE or (extending and option in ("steps", *old.config.schedules())):
                continue
            was, is_now = (described({option: _sorted(x[option])}) for x in (then, now))
            if was != is_now:
                raise UserError(
                    f"{folder.path} was trained with {was}, not {is_now}; choose another --out"
                )


def _sorted(value: Any) -> Any:
    return dict(sorted(value.items())) if isinstance(value, dict) else value
