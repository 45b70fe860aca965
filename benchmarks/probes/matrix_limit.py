"""The floating-point operations per second of a core that does nothing but matrix products."""

import torch
from timing import answer, arguments, best_rate

CALLS = 100

torch.set_num_threads(1)
dtype = getattr(torch, arguments()["precision"])
left, right, out = (torch.randn(10, rows, 64).to(dtype) for rows in (1024, 64, 1024))


def multiply() -> int:
    for _ in range(CALLS):
        torch.bmm(left, right, out=out)
    return CALLS * 2 * left.numel() * 64


answer(rate=best_rate(multiply))
