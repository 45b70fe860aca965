import sys

import numpy as np
import pytest
import torch

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.program import PLAIN_CALLS, Program

CALLS = 6


class Counter:
    def __init__(self):
        self.tensor, self.number = torch.zeros(2), 0

    def in_place(self, x):
        return self.tensor.add_(1) + x

    def through_a_view(self, x):
        self.tensor[1:] += 1
        return self.tensor[1] + x

    def from_a_literal(self, x):
        return self.tensor.add_(torch.tensor([0.0]).add_(1)) + x

    def rebinding(self, x):
        self.tensor = self.tensor + 1
        return self.tensor + x

    def in_python(self, x):
        self.number += 1
        return self.number + x


def results(function, backend, **options):
    program, found = Program(function, backend, np.zeros(1, np.float32), **options), []
    for call in range(CALLS):
        program.inputs[0][:] = 10 * call
        program.start()
        found.append(program.result()[0])
    return found


@pytest.mark.parametrize("how", ["in_place", "through_a_view", "from_a_literal"])
def test_a_recorded_program_keeps_its_state_and_sees_new_inputs(how):
    function, calls = getattr(Counter(), how), []
    assert results(lambda x: calls.append(x) or function(x), Backend()) == [1, 12, 23, 34, 45, 56]
    assert len(calls) == (CALLS if sys.gettrace() else PLAIN_CALLS + 1)


@pytest.mark.parametrize("how", ["in_place", "rebinding", "in_python"])
def test_a_program_that_is_not_static_is_neither_recorded_nor_compiled(how):
    found = results(getattr(Counter(), how), Backend(compiled=True), static=False)
    assert found == [1, 12, 23, 34, 45, 56]
