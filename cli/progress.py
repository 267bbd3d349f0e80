"""One line on the terminal that says what a long run is doing."""

import sys
from threading import Lock
from typing import TYPE_CHECKING

from plp.limits import Stage

if TYPE_CHECKING:
    from rich.console import Console

_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 30


class _Line:
    """Drawn by the watching thread, and cleared by whoever is about to print.

    It changes no mode of the terminal, so a process that is killed leaves the terminal usable.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._console: Console | None = None
        self._drawn = self._hidden = False

    def draw(self, stage: Stage, seconds: float) -> None:
        """Show the stage, and a bar where its total is known."""
        from rich.console import Console
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        self._console = console = self._console or Console(stderr=True)
        if console.is_dumb_terminal:
            return
        row = Table.grid(padding=(0, 1))
        if total := stage.total:
            bar = ProgressBar(total, stage.done, width=_BAR_WIDTH)
            row.add_row(stage.name, bar, f"{min(stage.done / total, 1):.0%}", f"{seconds:.0f} s")
        else:
            row.add_row(stage.name, f"{stage.done:,.0f}" if stage.done else "", f"{seconds:.0f} s")
        with console.capture() as captured:
            console.print(row)
        with self._lock:
            if not self._hidden:
                self._drawn = True
                _show(_CLEAR_LINE + captured.get().partition("\n")[0])

    def clear(self) -> None:
        """Make room for a message. The line comes back below it."""
        with self._lock:
            if self._drawn:
                self._drawn = False
                _show(_CLEAR_LINE)

    def hide(self) -> None:
        """Clear the line for good."""
        self._hidden = True
        self.clear()


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


_line = _Line()
draw, clear, hide = _line.draw, _line.clear, _line.hide
