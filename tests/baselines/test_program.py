import numpy as np
import pytest
import torch

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.program import Program


class Counter:
    def __init__(self):
        self.tensor, self.number = torch.zeros(1), 0

    def in_place(self, x):
        return self.tensor.add_(1) + x

    def rebinding(self, x):
        self.tensor = self.tensor + 1
        return self.tensor + x

    def in_python(self, x):
        self.number += 1
        return self.number + x


@pytest.mark.parametrize("how", ["in_place", "rebinding", "in_python"])
def test_a_compiled_program_keeps_its_state_and_sees_new_inputs(how):
    backend, found = Backend(compiled=True), []
    with backend.active():
        program = Program(getattr(Counter(), how), backend, np.zeros(1, np.float32))
        for call in range(4):
            program.inputs[0][:] = 10 * call
            program.start()
            found.append(program.result().item())
    assert found == [1, 12, 23, 34]
