"""Rewrites of recorded graphs: so that they can be stacked, replayed cheaply, or compiled well."""

from typing import cast

import torch
from torch import fx

aten = torch.ops.aten
VECTOR = 16  # floats in the widest vector register
VIEWS = (aten.view.default, aten._unsafe_view.default)
# Pointwise operators, each with its overload that takes the result's tensor, and that one's name.
OUT = {
    **{x.Tensor: (x.out, "out") for x in (aten.add, aten.sub, aten.mul, aten.div)},
    **{x.default: (x.out, "out") for x in (aten.tanh, aten.sigmoid, aten.exp, aten.neg, aten.sqrt)},
    **{
        x.default: (x.grad_input, "grad_input")
        for x in (aten.threshold_backward, aten.tanh_backward, aten.sigmoid_backward)
    },
    aten.where.self: (aten.where.self_out, "out"),
}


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


def in_place(graph: fx.Graph) -> None:
    """Let each pointwise operator overwrite an argument that is not read again, and is in cache."""
    graph.eliminate_dead_code()
    last_reader = {x.meta.get("maker"): node for node in graph.nodes for x in node.all_input_nodes}
    for node in graph.nodes:
        if (op := node.target) not in OUT:
            continue
        makers = [x.meta.get("maker") for x in node.all_input_nodes]
        for x, maker in zip(node.all_input_nodes, makers, strict=True):
            is_free = maker is not None and last_reader[maker] is node and makers.count(maker) == 1
            if is_free and all(x.meta[k] == node.meta.get(k) for k in ("shape", "dtype", "layout")):
                node.target, name = OUT[op]
                node.update_kwarg(name, x)
                break


def for_compiling(graph: fx.Graph) -> None:
    for_any_strides(graph)
    for node in _calls(graph, aten.as_strided.default):  # see `in_memory`
        with graph.inserting_before(node):
            node.update_arg(0, graph.call_method("contiguous", (node.args[0],)))
    for node in _calls(graph, aten.constant_pad_nd.default):
        if node.meta["dtype"] == torch.bool:  # Inductor's C++ for this may not compile
            with graph.inserting_before(node):
                numbers = graph.call_method("float", (node.args[0],))
                padded = graph.call_function(node.target, (numbers, *node.args[1:]))  # type: ignore[arg-type]
                node.replace_all_uses_with(graph.call_method("bool", (padded,)))
    for node in _calls(graph, aten.addmm.default):  # or the bias is copied into every row first
        if not node.kwargs:
            with graph.inserting_before(node):
                product = graph.call_function(aten.mm.default, node.args[1:])
                product.meta |= node.meta
                node.replace_all_uses_with(
                    total := graph.call_method("add", (product, node.args[0]))
                )
                total.meta |= node.meta
    for node in _calls(graph, aten.mm.default, aten.bmm.default):
        with graph.inserting_before(node):
            if (product := _product(graph, node)) is not node:
                node.replace_all_uses_with(product)


def _product(graph: fx.Graph, node: fx.Node) -> fx.Node:
    """Return a matrix product in the form that is fastest for its shape."""
    left, right = cast("tuple[fx.Node, fx.Node]", node.args)
    *_, rows, columns = node.meta["shape"]
    if 1 in (rows, columns, left.meta["shape"][-1]):  # a sum fuses with its neighbours
        terms = (
            graph.call_method("unsqueeze", (left, -1)),
            graph.call_method("unsqueeze", (right, -3)),
        )
        result = graph.call_method("sum", (graph.call_method("mul", terms), -2))
    elif columns < VECTOR < rows:  # with the batch innermost, a softmax over few actions vectorises
        swapped = tuple(graph.call_method("transpose", (x, -1, -2)) for x in (right, left))
        result = graph.call_method("transpose", (graph.call_function(node.target, swapped), -1, -2))  # type: ignore[arg-type]
    else:
        return node
    result.meta |= node.meta
    return result
