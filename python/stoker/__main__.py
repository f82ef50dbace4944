"""Runs the stoker command, which a wheel carries as a program of its own."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).parent / "bin/stoker"


def main() -> None:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(PROGRAM, ["stoker", *sys.argv[1:]])


if __name__ == "__main__":
    main()
