"""A rollout's rows as two arrays: floats, and the bytes of its images."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.envs.layout import Layout

FEWEST_COLUMNS = 256  # that are worth keeping apart


class Packing:
    def __init__(self, layout: Layout) -> None:
        is_narrow = np.zeros(layout.row_size, np.bool_)
        if layout.narrow and (columns := layout.narrow.columns.all(0)).sum() >= FEWEST_COLUMNS:
            is_narrow[: layout.obs_size] = columns
        self.types = np.float32, layout.narrow.dtype if layout.narrow else np.float32
        self.widths = [0, 0]
        self.spans: list[tuple[int, slice, slice]] = []  # an array, its columns, and a row's
        for array, span in groupby(is_narrow.tolist()):
            size, own, whole = len(list(span)), self.widths[array], sum(self.widths)
            self.spans.append((int(array), slice(own, own + size), slice(whole, whole + size)))
            self.widths[array] += size

    def zeros(self, *shape: int) -> list[NDArray[Any]]:
        return [
            np.zeros((*shape, x), dtype) for x, dtype in zip(self.widths, self.types, strict=True)
        ]

    def store(self, arrays: Sequence[NDArray[Any]], where: Any, rows: NDArray[Any]) -> None:
        """Write rows [..., N, W] into some places of both arrays [..., N, width]."""
        for array, own, whole in self.spans:
            arrays[array][where, :, own] = rows[..., whole]

    def rows(self, *arrays: Tensor) -> Tensor:
        parts = [arrays[array][..., own].float() for array, own, _ in self.spans]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
