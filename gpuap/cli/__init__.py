"""The `gpuap` command. Numeric libraries load only once the arguments have been parsed."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpuap.cli.parser import parse

MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = parse(argv)
    from gpuap.cli import terminal

    terminal.tolerate_any_text()
    # Being told to stop then unwinds like Ctrl-C, and so removes any half-written file.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = terminal.show_warning
            status = import_module(f"gpuap.cli.commands.{options.command}").run(options)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        terminal.complain("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`; Python would fail again when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, MemoryError, ImportError, RuntimeError) as error:
        if os.environ.get("GPUAP_TRACEBACK"):
            raise
        terminal.show_error(error)
        return MISTAKE
    finally:
        signal.signal(signal.SIGTERM, previous)
