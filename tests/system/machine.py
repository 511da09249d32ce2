"""A throwaway copy of this machine, with its own files, processes and network, in which systemd can run."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support import PATIENCE_S, wait_until

NAMESPACES = ["--mount", "--net", "--ipc", "--cgroup"]
UNITS = "/etc/systemd/system"
# A user manager, but root's and with the system's folders, so that it applies the whole unit and answers
# plain systemctl.
MANAGER_SETTINGS = [
    "HOME=/run/manager",
    "XDG_RUNTIME_DIR=/run",
    "XDG_CACHE_HOME=/var/cache",
    "SYSTEMD_UNIT_PATH=/run/manager/.config/systemd/user:/lib/systemd/system",
]


def attempt(*command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": PATIENCE_S, **options}
    return subprocess.run(list(map(str, command)), text=True, check=False, **options)


def output(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


class Machine:
    def __init__(self, holder, cleanup):
        (first,) = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split()
        self._enter = ["nsenter", "--target", first, "--pid", *NAMESPACES]
        self._root = Path(f"/proc/{first}/root")
        self._cleanup = cleanup

    def attempt(self, *command):
        return attempt(*self._enter, *command)

    def output(self, *command):
        return output(*self._enter, *command)

    def dpkg(self, *arguments):
        # Syncing, and the trigger that indexes man pages, would take most of a test's time.
        return self.output("dpkg", "--force-unsafe-io", "--no-triggers", *arguments)

    def start(self, *command, **options):
        """A process that ends with the machine at the latest."""
        process = subprocess.Popen([*self._enter, *map(str, command)], text=True, **options)
        self._cleanup.enter_context(process)
        return process

    def path(self, inside):
        return self._root / inside.lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def boot(self):
        if ":name=systemd:" not in Path("/proc/self/cgroup").read_text():
            pytest.skip("systemd takes stand-in cgroups only where the kernel has a name=systemd hierarchy")
        for target in ("default", "basic", "shutdown"):
            self.write(f"{UNITS}/{target}.target", "[Unit]\nDefaultDependencies=no\n")
        self.path("/run/manager/.config/systemd").mkdir(parents=True)
        self.path("/run/manager/.config/systemd/user").symlink_to(UNITS)
        # Without cgroups, systemd knows only the main process. And there is no journal.
        self.override("KillMode=process", "StandardOutput=append:/run/infeedd.log", name="scratch")
        self.path("/run/systemd/system").mkdir(parents=True)
        self.start("env", "-i", *MANAGER_SETTINGS, "/lib/systemd/systemd", "--user", "--log-target=console")
        wait_until(lambda: self.attempt("systemctl", "is-active", "default.target").returncode == 0)
        # A user manager does not expect services of other users to report to it.
        self.path("/run/systemd/notify").chmod(0o666)

    def override(self, *settings, name="test"):
        self.write(f"{UNITS}/infeedd.service.d/{name}.conf", "\n".join(["[Service]", *settings, ""]))

    def systemctl(self, verb):
        self.output("systemctl", "daemon-reload")
        return self.attempt("systemctl", verb, "infeedd").returncode

    def show(self, name):
        return self.output("systemctl", "show", "--value", "--property", name, "infeedd").strip()

    def log(self):
        return self.path("/run/infeedd.log").read_text()


@contextlib.contextmanager
def scratch_machine():
    if os.geteuid() != 0:
        pytest.skip("needs root, to make namespaces and overlays")
    script = Path(__file__).with_name("scratch-machine")
    command = ["unshare", *NAMESPACES, "--pid", "--kill-child", "--mount-proc", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as holder, contextlib.ExitStack() as cleanup:
        if not holder.stdout.readline():
            pytest.skip(f"cannot make namespaces and overlays here: {holder.stderr.read()}")
        try:
            yield Machine(holder, cleanup)
        finally:
            holder.stdin.close()  # The kernel ends every process inside when the first one exits.
