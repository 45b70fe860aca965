"""Policies and checkpoints: safetensors files with some JSON beside the tensors. No pickle."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from marl_baselines.errors import UserError
from marl_baselines.runs.files import replacing

if TYPE_CHECKING:
    from torch import Tensor

NOTES = "notes.json"  # a tensor of bytes, as the header has a limit on its size


def save_tensors(
    path: Path, tensors: "Iterable[tuple[str, Tensor]]", notes: dict[str, Any]
) -> None:
    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors}
    arrays[NOTES] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
    with replacing(path) as draft:
        save_file(arrays, draft)


def read_notes(path: Path) -> dict[str, Any]:
    with _opened(path, "numpy") as file:
        notes: dict[str, Any] = json.loads(file.get_tensor(NOTES).tobytes())
        return notes


def load_tensors(
    path: Path, targets: "Iterable[tuple[str, Tensor]]", row: int | None = None
) -> None:
    """Fill each target, in order, from the tensor of its name, or from one row of that."""
    with _opened(path, "pt") as file:
        for name, target in targets:
            saved = file.get_tensor(name) if row is None else file.get_slice(name)[row]
            if saved.shape != target.shape:
                raise ValueError(
                    f"{name} has the shape {list(saved.shape)}, where the config and the "
                    f"environment need {list(target.shape)}"
                )
            target.copy_(saved)


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[Any]:
    try:
        with safe_open(path, framework) as file:
            yield file
    except FileNotFoundError:
        raise UserError(f"{path} is missing: that run has saved nothing yet") from None
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is truncated or damaged: {error}") from None
    except ValueError as error:
        raise UserError(f"{path} does not fit: {error}") from None
