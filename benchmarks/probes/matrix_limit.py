"""The steps/s at which a core's matrix products alone would fill all of its time."""

import torch
from timing import answer, arguments, best_rate

FLOP_PER_STEP = 232e6 / 100  # MADDPG on 8x8-2p-2f: an update of batch 1,024 per 100 steps
CALLS = 100

torch.set_num_threads(1)
dtype = getattr(torch, arguments()["precision"])
left, right, out = (torch.randn(10, rows, 64).to(dtype) for rows in (1024, 64, 1024))


def multiply() -> int:
    for _ in range(CALLS):
        torch.bmm(left, right, out=out)
    return CALLS * 2 * left.numel() * 64


answer(rate=best_rate(multiply) / FLOP_PER_STEP)
