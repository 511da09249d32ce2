"""Runs one of the program's commands, and shows its answer in a terminal or a notebook."""

import base64
import dataclasses
import html
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from infeedd.config_file import Config, ConfigFile
from infeedd.errors import DaemonError, InvalidArgumentError
from infeedd.program import launch, progress


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """Print it, or leave it at the end of a notebook's cell."""

    text: str
    png: bytes | None = None

    def save(self, path: str | Path) -> None:
        """Writes the picture, as a PNG."""
        if self.png is None:
            raise InvalidArgumentError("this report has no picture; its text is in .text")
        Path(path).write_bytes(self.png)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # Notebooks typeset what stands between two dollar signs, but not inside <pre>.
        page = f"<pre>{html.escape(self.text)}</pre>"
        if self.png:
            data = base64.b64encode(self.png).decode()
            page += f'<img alt="samples" style="max-width: 100%" src="data:image/png;base64,{data}">'
        return page


def run(command: str, config: Config, arguments: Sequence[str], *, draws: bool = False) -> Report:
    """Like the command, it takes as long as the data needs. Ctrl-C ends it."""
    with tempfile.TemporaryDirectory(prefix="infeedd-") as folder:
        file, picture, output = ConfigFile(config, Path(folder)), Path(folder, "out.png"), Path(folder, "out")
        flags = [*file.flags, "--log-level", "warning", *(["-o", str(picture)] if draws else [])]
        with (
            output.open("wb") as stdout,
            subprocess.Popen(
                [launch.find_program(), command, *flags, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                errors="backslashreplace",
                env=launch.environment(),
            ) as process,
        ):
            try:
                assert process.stderr
                log = "".join(progress.Display().without_progress(process.stderr))
            except BaseException:
                process.kill()
                raise
        answer = output.read_text(errors="backslashreplace").replace(f"{picture}: ", "")
        text = file.reword(answer + log).rstrip()
        if process.returncode:
            raise DaemonError(f"infeedd {command} failed (exit status {process.returncode}):\n{text}")
        return Report(text, picture.read_bytes() if picture.exists() else None)
