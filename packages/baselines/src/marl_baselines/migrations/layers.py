"""Where today's parameters lay in the networks of formats 1 to 3.

Such a network was a list of linear layers, each a matrix [out, in] and then a bias. Here, every
tensor has two more axes in front: the runs R, and the agents' copies C.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from marl_baselines.migrations.defaults import for_algorithm

_NETWORKS = {
    "iql vdn qmix": {"actor": "q", "mixer": "hyper"},
    "masac": {f"critics.{number}": f"critic{number}" for number in range(4)},
    "commnet": {"controller": "commnet"},
}
_CELL = ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
_LSTM_GATES = [0, 1, 3, 2]  # the output gate came before the cell gate


def former_networks(algorithm: nn.Module, name: str, path: str) -> dict[str, list[str]]:
    """Return the names of the networks that are now the one at `path`, with their parameters."""
    former = for_algorithm(_NETWORKS, name).get(path, path)
    if path.startswith("strategy."):
        strategy = algorithm.get_submodule(path.rpartition(".")[0])
        former = "followers" if hasattr(strategy, "followers") else "conditionals"
    networks: dict[str, list[str]] = {}
    for key, _ in algorithm.get_submodule(path).named_parameters():
        networks.setdefault("gru" if key.startswith("gru.") else former, []).append(key)
    return networks


def fill_network(
    tensors: dict[str, Tensor], read: Callable[[list[Tensor]], None], is_square: bool = False
) -> None:
    """Fill a network's parameters, or a moment of Adam's, by `read(its former layers)`."""
    layers, fused = list[Tensor](), None
    for key, tensor in tensors.items():
        if key.endswith(".weight"):
            layers += tensor, tensors[key.removesuffix("weight") + "bias"]
        elif key.endswith(".weight_ih"):
            cell = [tensors[key.removesuffix("weight_ih") + part] for part in _CELL]
            if key.startswith("cell."):  # CommNet's was one layer, which saw h if it came first
                sees_h = not any(x.startswith("before_cell.") for x in tensors)
                fused = torch.cat([cell[2], tensor] if sees_h else [tensor], dim=-1)
                layers += fused, cell[1]
            elif tensor.dim() == 5:  # BiCNet's two directions
                layers += [part[:, :, direction] for direction in (0, 1) for part in cell]
            else:
                layers += cell
    read(layers)
    if fused is not None:
        _fill_cell(fused, cell, is_square)


def _fill_cell(fused: Tensor, cell: list[Tensor], is_square: bool) -> None:
    """Spread one layer over a torch cell, whose other parameters start as zeros."""
    weight_ih, bias_ih, weight_hh, bias_hh = cell
    of_h, of_inputs = fused.tensor_split([-weight_ih.shape[-1]], dim=-1)
    weight_ih.copy_(of_inputs)
    # These take the bias's second moment. With none, Adam's steps would be several times too long.
    bias_hh.copy_(bias_ih * is_square)
    weight_hh.copy_(of_h if of_h.numel() else bias_hh[..., None])
    if weight_hh.shape[-2] > weight_hh.shape[-1]:
        for part in cell:
            part.copy_(part.unflatten(2, (4, -1))[:, :, _LSTM_GATES].flatten(2, 3))
