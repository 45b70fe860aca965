"""The `marl` command."""

import ast
import sys
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

import marl_baselines
from marl_baselines.config import MaddpgConfig
from marl_baselines.errors import UserError

USER_ERROR, INTERRUPTED = 2, 130

_registry = ConstructorRegistry()


def whole_number(text: str) -> int:
    """Read 1000000, 1_000_000 or 1e6."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or number.adjusted() > 30 or number != number.to_integral_value():
        raise ValueError(f"expected a whole number such as 1000 or 1e6, got {text!r}")
    return int(number)


def options(words: Sequence[str]) -> dict[str, Any]:
    """Read `name=value` words. A value is a Python literal, `true` or `false`, or else text."""
    found: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or not name.isidentifier():
            raise ValueError(f"expected name=value, got {word!r}")
        if name in found:
            raise ValueError(f"{name} is given twice")
        try:
            found[name] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            found[name] = text
    return found


@_registry.primitive_rule
def _as_people_type_them(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
    if info.type is int:
        return PrimitiveConstructorSpec(
            nargs=1,
            metavar="INT",
            instance_from_str=lambda words: whole_number(words[0]),
            is_instance=lambda value: isinstance(value, int),
            str_from_instance=lambda value: [str(value)],
        )
    if info.type == dict[str, Any]:
        return PrimitiveConstructorSpec(
            nargs="*",
            metavar="NAME=VALUE ...",
            instance_from_str=options,
            is_instance=lambda value: isinstance(value, dict),
            str_from_instance=lambda value: [f"{name}={item!r}" for name, item in value.items()],
        )
    return None


def train(
    config: Annotated[MaddpgConfig, tyro.conf.subcommand("maddpg")]
    | Annotated[None, tyro.conf.Suppress],
) -> None:
    """Train strategies and seeds side by side, and write a run folder."""
    marl_baselines.train(config)


def main(args: Sequence[str] | None = None) -> None:
    try:
        tyro.extras.subcommand_cli_from_dict(
            {"train": train},
            prog="marl",
            args=args,
            description="Multi-agent reinforcement learning baselines.",
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.OmitSubcommandPrefixes),
            registry=_registry,
        )
    except UserError as error:
        print(f"marl: {error}", file=sys.stderr)
        sys.exit(USER_ERROR)
    except KeyboardInterrupt:
        print("marl: interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
