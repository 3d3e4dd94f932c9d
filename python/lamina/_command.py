"""The commands `lamina` and `runner`, which become the program that the package holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "runner", sys.argv)
