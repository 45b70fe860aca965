"""The `marl` command."""

import gc
import os
import sys
from collections.abc import Sequence

import tyro

from marl_baselines import __version__
from marl_baselines.cli import commands
from marl_baselines.cli.parsing import REGISTRY
from marl_baselines.cli.train import train_command
from marl_baselines.errors import UserError

USER_ERROR, INTERRUPTED, READER_LEFT = 2, 130, 141


def main(args: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if args is None else args)
    if words == ["--version"]:
        print(f"marl-baselines {__version__}")
        return
    sys.path.append(os.getcwd())  # noqa: PTH109  # so that `module:name` finds the user's own file
    gc.set_threshold(100_000)  # imports and rows of metrics make many objects, and no garbage
    try:
        tyro.extras.subcommand_cli_from_dict(
            {"train": train_command(words), **commands.COMMANDS},
            prog="marl",
            args=words,
            description="Multi-agent reinforcement learning baselines.",
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.OmitSubcommandPrefixes),
            registry=REGISTRY,
        )
        sys.stdout.flush()
    except BrokenPipeError:  # as in `marl list | head -1`; Python would complain again on leaving
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(READER_LEFT)
    except (UserError, OSError) as error:
        if isinstance(error, OSError) and error.filename is None:  # no path of the user's
            raise
        print(f"marl: {error}", file=sys.stderr)
        sys.exit(USER_ERROR)
    except KeyboardInterrupt as interrupt:
        print(f"marl: {str(interrupt) or 'interrupted'}", file=sys.stderr)
        sys.exit(INTERRUPTED)
