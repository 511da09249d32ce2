"""The `infeedd` command. It is apart from the client, whose imports would delay every start."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Users' functions run in the first python3, which should be this one even if it was not activated.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    launcher = os.path.join(os.path.dirname(__file__), "infeedd")
    os.execv(launcher, [launcher, *sys.argv[1:]])
