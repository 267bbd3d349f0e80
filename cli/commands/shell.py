"""Ask, observe, add clauses and explain, one line at a time.

`:help` lists what can be typed. It reads a pipe too. An error never ends it, though a pipe's exit
status is then 1. The limits hold for each input.

example:
  plp shell programs/alarm.pl
"""

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import methodcaller

import plp
from plp.cli import messages, options, prompt
from plp.cli.options import Arguments, option
from plp.cli.session import Session
from plp.cli.watchdog import watching

OPTIONS = [
    option("files", "FILE", "files that together form the program to start with", nargs="*"),
    options.PERMISSIONS,
    options.COMPILER,
    methodcaller("set_defaults", is_session=True),
]


def run(args: Arguments) -> int:
    """Return the exit status."""
    if "-" in args.files:
        args.usage_error("standard input is for the shell's own lines: name a file")
    session, on_terminal = Session(args), sys.stdin.isatty()
    with _interruptible(on_terminal):
        is_clean = _attempt(session.start, args)
        for text in prompt.typed(session.completions) if on_terminal else prompt.piped():
            is_clean &= _attempt(partial(session.enter, text), args)
            if session.is_over:
                break
    return int(not (is_clean or on_terminal))


@contextmanager
def _interruptible(on_terminal: bool) -> Iterator[None]:
    """Make Ctrl-C raise on a terminal, where it ends one input and not the process."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler) if on_terminal else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)


def _attempt(step: Callable[[], str], args: Arguments) -> bool:
    """Take a step under the limits, show what comes of it, and tell whether it succeeded."""
    with (
        plp.limited(args.timeout, args.max_memory, args.max_grounding) as monitor,
        warnings.catch_warnings(action="always", category=plp.PlpWarning),
    ):
        warnings.showwarning = partial(messages.show_warning, vars(args), set())
        try:
            with watching(monitor, abort=lambda error: None):
                result = step()
            print(result, end="", flush=True)
            return True
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            messages.say("interrupted")
        except Exception as error:
            if messages.debugging():
                raise
            messages.show(messages.as_plp_error(error), vars(args))
        finally:
            if args.stats:
                messages.show_stats(monitor)
    return False
