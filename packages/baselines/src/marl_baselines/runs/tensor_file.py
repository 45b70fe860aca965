"""Policies and checkpoints: safetensors files with some JSON beside the tensors. No pickle."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from marl_baselines.errors import UserError
from marl_baselines.runs.files import replacing

if TYPE_CHECKING:
    from torch import Tensor

NOTES = "notes.json"  # a tensor of bytes, as the header has a limit on its size
LARGEST_HEADER = 10**8  # by the format's specification


def save_tensors(
    path: Path, tensors: "Iterable[tuple[str, Tensor]]", notes: dict[str, Any]
) -> None:
    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors}
    arrays[NOTES] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
    with replacing(path) as draft:
        save_file(arrays, draft)


def read_notes(path: Path) -> dict[str, Any]:
    with opened(path) as file:
        text = np.empty(file.shape(NOTES), np.uint8)
        file.fill(text, NOTES)
        notes: dict[str, Any] = json.loads(text.tobytes())
        return notes


def load_tensors(
    path: Path, targets: "Iterable[tuple[str, Tensor]]", row: int | None = None
) -> None:
    """Fill each target, in order, from the tensor of its name, or from one row of that."""
    with opened(path) as file:
        for name, target in targets:
            file.load(name, target, row)


class Reader:
    """Reads straight into arrays. The library maps or copies, which takes a replay's room twice."""

    def __init__(self, path: Path, file: BufferedReader, size: int) -> None:
        self.path, self.file, length = path, file, int.from_bytes(file.read(8), "little")
        if length > min(size, LARGEST_HEADER):
            raise ValueError("it has no header")
        self.header, self.start = json.loads(file.read(length)), 8 + length
        if self.start + max(x["data_offsets"][1] for x in self.header.values()) != size:
            raise ValueError("its size is not what its header says")

    def shape(self, name: str) -> list[int]:
        return list(self.header[name]["shape"])

    def check(self, name: str, needed: list[int], by_row: bool = False) -> None:
        if (shape := self.shape(name)[by_row:]) != needed:
            raise UserError(
                f"{self.path} does not fit: {name} has the shape {shape}, where the config and the "
                f"environment need {needed}"
            )

    def load(self, name: str, target: "Tensor", row: int | None = None) -> "Tensor":
        self.check(name, list(target.shape), row is not None)
        on_host = target.cpu().contiguous()  # a replay's rows are that already
        self.fill(on_host.numpy(), name, (row or 0) * target.numel())
        return target.copy_(on_host)

    def fill(self, array: NDArray[Any], name: str, skipped: int = 0) -> None:
        """Fill an array with a tensor's numbers, from the one after the first `skipped` on."""
        entry, dtype = self.header[name], array.dtype
        begin, end = entry["data_offsets"]
        wanted = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        begin += skipped * dtype.itemsize
        if entry["dtype"] != wanted or begin + array.nbytes > end:
            raise ValueError(f"{name} has another type or size than it should")
        self.file.seek(self.start + begin)
        self.file.readinto(array.reshape(-1).view(np.uint8).data)


@contextmanager
def opened(path: Path) -> Iterator[Reader]:
    """Open a file, and report whatever goes wrong in reading it as a `UserError`."""
    try:
        with path.open("rb") as file:
            yield Reader(path, file, os.fstat(file.fileno()).st_size)
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(f"{path} is missing: that run has saved nothing yet") from None
    except KeyError as error:
        raise UserError(f"{path} is damaged or does not fit the config: it lacks {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is truncated or damaged: {error}") from None
