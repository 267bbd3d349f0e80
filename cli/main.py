"""Runs a command under its limits, and turns whatever ends it into a message and an exit status."""

import atexit
import gc
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from io import TextIOWrapper
from typing import NoReturn

import plp
from plp.cli import messages, options, output
from plp.cli.usage import read_arguments
from plp.cli.watchdog import watching
from plp.errors import PlpError, PlpWarning
from plp.files import remove_unfinished

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def run() -> NoReturn:
    """Run `main` as the `plp` program, in a process that is set up for it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for C code
    # plp shares large products among the cores itself; BLAS threads spin on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000, 50, 100)  # a run builds millions of tuples and hardly any cycles
    if len(sys.argv) > 1 and (sys.argv[1] == "query" or sys.argv[1].endswith(".pl")):
        gc.disable()  # it holds all that it builds until the end, so there is nothing to collect
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        else:  # it was closed when the process started
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    status = main(sys.argv[1:])
    remove_unfinished()  # a second signal may have cut the unwinding short
    atexit._run_exitfuncs()
    _exit(status)


def main(words: Sequence[str]) -> int:
    """Run the command that these words name, and return the exit status."""
    try:
        return _run_command(read_arguments(list(words)))
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:  # before the command started
        if messages.debugging():
            raise
        messages.show(messages.as_plp_error(error))
        return 1


def _run_command(args: Namespace) -> int:
    if "is_session" in args:  # it applies the limits to each input, and outlives their errors
        return int(args.run(args))
    # What a program prints with write/1 stays out of a result that a machine is to read.
    printed = sys.stdout if getattr(args, "format", None) == "text" else sys.stderr
    with (
        plp.limited(args.timeout, args.max_memory, args.max_grounding) as monitor,
        warnings.catch_warnings(action="always", category=PlpWarning),
        redirect_stdout(printed),
    ):
        warnings.showwarning = partial(messages.show_warning, _usable(args), set())
        try:
            options.check_output(args)
            with watching(monitor, partial(_abort, args)):
                if (result := args.run(args)) is not None:
                    output.write(args.output, result)
            return 0
        except BrokenPipeError:
            raise
        except Exception as error:
            if messages.debugging():
                raise
            _report(args, messages.as_plp_error(error))
            return 1
        finally:
            if args.stats:
                messages.show_stats(monitor)


def _usable(args: Namespace) -> set[str]:
    """Return the options that a hint may advise. Bounds cannot be estimated."""
    is_credal = getattr(args, "semantics", None) == "credal"
    return {*vars(args)} - ({"approximate", "anytime"} if is_credal else set())


def _report(args: Namespace, error: PlpError) -> None:
    messages.show(error, _usable(args))
    if getattr(args, "format", None) in ("json", "jsonl"):
        with suppress(PlpError, OSError):
            output.write(None, {"error": messages.error_report(error, _usable(args))})


def _abort(args: Namespace, error: PlpError) -> NoReturn:
    """End the run from the watching thread, with the result so far if the command keeps one."""
    import psutil

    if has_result := "so_far" in args:
        messages.show(PlpWarning(*error.args), _usable(args))
        output.write(args.output, args.so_far())
    else:
        _report(args, error)
    remove_unfinished()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    _exit(0 if has_result else 1)


def _exit(status: int) -> NoReturn:
    """Leave without freeing every object first, which takes longer than a small query."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
