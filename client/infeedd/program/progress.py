"""Shows the program's long waits on one line that is written over, in a terminal or a notebook."""

import contextlib
import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator

_LOG_INTERVAL_S = 30.0


def write(text: str) -> None:
    # A closed stderr must not stop the draining, or the program would block on its log.
    with contextlib.suppress(OSError, ValueError):
        print(text, end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    with contextlib.suppress(AttributeError, ValueError):
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    return False


def _describe(line: str) -> str | None:
    """None for a line of the log, and no text for the end of a wait."""
    if not line.startswith('{"progress"'):
        return None
    try:
        return str(json.loads(line)["text"])
    except (ValueError, KeyError):
        return None


class Display:
    def __init__(self) -> None:
        self._width = 0
        self._logged = time.monotonic()

    def without_progress(self, lines: Iterable[str]) -> Iterator[str]:
        """Shows the lines that report progress, and yields the others."""
        try:
            for line in lines:
                if text := _describe(line):
                    self._show(text)
                else:
                    self.clear()
                    if text is None:
                        yield line
        finally:
            self.clear()

    def clear(self) -> None:
        width, self._width = self._width, 0
        if width:
            write(f"\r{' ' * width}\r")

    def _show(self, text: str) -> None:
        if _is_watched():
            text = text[: max(shutil.get_terminal_size().columns, 2) - 1]
            write(f"\r{text.ljust(self._width)}")
            self._width = len(text)
        elif time.monotonic() - self._logged >= _LOG_INTERVAL_S:
            self._logged = time.monotonic()
            write(f"infeedd: {text}\n")
