"""Rewrites of recorded graphs: so that they can be stacked, replayed cheaply, or compiled well."""

import torch
from torch import fx

aten = torch.ops.aten
VIEWS = (aten.view.default, aten._unsafe_view.default)


def _calls(graph: fx.Graph, *targets: object) -> list[fx.Node]:
    return [node for node in graph.nodes if node.target in targets]


def for_any_strides(graph: fx.Graph) -> None:
    """Let a graph take tensors that lie otherwise in memory than those that it was recorded on."""
    for node in _calls(graph, *VIEWS):
        node.target = aten.reshape.default
    for node in _calls(graph, aten.detach.default, aten.alias.default):
        node.replace_all_uses_with(node.all_input_nodes[0])


def without_copy(graph: fx.Graph) -> None:
    """Spell out the functional `copy`, for which vmap has no rule."""
    for node in _calls(graph, aten.copy.default):
        with graph.inserting_before(node):
            source = graph.call_method("to", (node.args[1], node.meta["dtype"]))
            node.replace_all_uses_with(
                graph.call_method("expand", (source, tuple(node.meta["shape"])))
            )


def to_device(graph: fx.Graph, device: torch.device) -> None:
    for node in graph.nodes:
        if "device" in node.kwargs:
            node.update_kwarg("device", device)


def without_products_by_one(graph: fx.Graph) -> None:
    """Drop the factors of 1 with which vmap spells out a linear layer."""
    for node in _calls(graph, aten.mul.Scalar):
        if node.args[1] == 1 and all(x.target is aten.add.Tensor for x in node.users):
            node.replace_all_uses_with(node.all_input_nodes[0])


def for_compiling(graph: fx.Graph) -> None:
    for_any_strides(graph)
    for node in _calls(graph, aten.as_strided.default):  # see `in_memory`
        with graph.inserting_before(node):
            node.update_arg(0, graph.call_method("contiguous", (node.args[0],)))
