"""Shows how far training has come, in a notebook or on a terminal."""

import html
import shutil
import sys
import time
from typing import Any

_BAR_WIDTH = 20
# Work that ends sooner shows nothing, so that a search over many small fits stays quiet.
_PATIENCE_SECONDS = 0.5
_PLAIN_LINE_SECONDS = 5.0


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """With `verbose` None, progress shows only where it can be erased. With True, a log also gets occasional lines."""

    def __init__(self, verbose: bool | None) -> None:
        self._in_notebook = _in_notebook()
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._is_wanted = self._in_notebook or self._on_terminal if verbose is None else verbose
        self._due = time.monotonic() + (0 if verbose else _PATIENCE_SECONDS)
        self._display: Any = None
        self._has_line = False

    def show(self, share_done: float, text: str) -> None:
        if not self._is_wanted or time.monotonic() < self._due:
            return
        if self._in_notebook:
            self._show_html(f'<progress value="{share_done:.3f}"></progress> <code>{html.escape(text)}</code>')
        elif self._on_terminal:
            line = f"[{'#' * int(share_done * _BAR_WIDTH):.<{_BAR_WIDTH}}] {text}"
            # A line that wraps could not be erased.
            print("\r\033[K" + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
            self._has_line = True
        else:
            print(text, file=sys.stderr)
            self._due = time.monotonic() + _PLAIN_LINE_SECONDS

    def clear(self) -> None:
        if self._display is not None:
            self._show_html("")
        if self._has_line:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
            self._has_line = False

    def _show_html(self, content: str) -> None:
        ipython = sys.modules["IPython.display"]
        if self._display is None:
            self._display = ipython.display({"text/html": content}, raw=True, display_id=True)
        else:
            self._display.update({"text/html": content}, raw=True)
