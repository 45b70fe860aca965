"""The schedule of one stack: train, evaluate, save and report, around any learner."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import safetensors.torch
from torch import Tensor

from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.maddpg import Maddpg
from marl_baselines.learners.stack import Stack
from marl_baselines.runs.files import write_whole
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import Row
from marl_baselines.training.evaluation import Evaluator

ROUNDS_PER_NEWS = 100  # steps of the vector env
SECONDS_PER_SNAPSHOT = 60


class Learner(Protocol):
    def advance(self, until: int) -> None:
        """Train until each run has made `until` steps, a multiple of `envs`."""

    def modes(self) -> Sequence[Mode]: ...

    def snapshot(self, run: int) -> Mapping[str, Tensor]: ...


LEARNERS: dict[str, Callable[[Stack], Learner]] = {"maddpg": Maddpg}


class News(NamedTuple):
    """What a stack has done since it last reported."""

    steps: int  # summed over its runs
    rows: Sequence[Row] = ()


def drive(stack: Stack, folder: RunFolder, report: Callable[[News], None]) -> None:
    config = stack.config
    with stack.backend.active():
        began = saved = time.monotonic()
        learner = LEARNERS[config.algorithm](stack)
        evaluator = Evaluator(stack, learner.modes())
        step = 0
        for evaluation_step in config.evaluation_steps():
            while step < evaluation_step:
                before, step = step, min(evaluation_step, step + ROUNDS_PER_NEWS * config.envs)
                learner.advance(step)
                report(News((step - before) * len(stack.runs)))
            is_last = step == config.last_step
            if is_last or time.monotonic() - saved > SECONDS_PER_SNAPSHOT:
                _save_policies(learner, stack, folder, step)
                saved = time.monotonic()
            seconds = round(time.monotonic() - began, 2)
            episodes = config.final_episodes if is_last else config.eval_episodes
            means = evaluator.returns(step, episodes).mean(1).tolist()
            rows = [
                Row(run.explore, run.seed, step, mode, float(f"{mean:.8g}"), episodes, seconds)
                for (run, mode), mean in zip(evaluator.lanes, means, strict=True)
            ]
            report(News(0, rows))


def _save_policies(learner: Learner, stack: Stack, folder: RunFolder, step: int) -> None:
    for index, run in enumerate(stack.runs):
        content = safetensors.torch.save(dict(learner.snapshot(index)), {"step": str(step)})
        write_whole(folder.policy_file(run), content)
