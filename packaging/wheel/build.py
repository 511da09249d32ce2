"""usage: build.py PROGRAM OUTPUT_FOLDER

Makes a wheel of the client, the program, and every library that the program loads.

It carries glibc too, for hosts whose own is older than this machine's. So it asks nothing of a host's
libraries, and auditwheel, which never carries glibc, cannot make it.
"""

import base64
import configparser
import csv
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLIENT = HERE.parents[1] / "client"
# The oldest tag that both x86 and Arm have.
TAG = f"py3-none-manylinux_2_17_{platform.machine()}"
# Compiled into the program, so the loader does not list them.
HEADER_PACKAGES = ["librandom123-dev"]


def output(*command: str | Path) -> str:
    # The builder's LD_LIBRARY_PATH and LD_PRELOAD must not choose what is carried.
    return subprocess.check_output(command, text=True, env={"PATH": os.environ["PATH"]})


def libraries_of(program: Path) -> tuple[Path, dict[str, Path]]:
    """The loader, and each library by the name that is asked for."""
    listing = output("ldd", program)
    if "not found" in listing:
        sys.exit(f"{program} lacks a library:\n{listing}")
    (loader,) = re.findall(r"^\t(/\S+) \(", listing, re.MULTILINE)
    found = re.findall(r"^\t(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return Path(loader), {name: Path(path) for name, path in found}


def packages_of(libraries: dict[str, Path]) -> dict[str, str]:
    """Each library's Debian package. dpkg knows a file under /lib or /usr/lib, whichever the package said."""
    ends = {name: str(path.resolve()).removeprefix("/usr") for name, path in libraries.items()}
    search = ["dpkg-query", "--search", *(start + end for end in ends.values() for start in ("", "/usr"))]
    lines = subprocess.run(search, capture_output=True, text=True, check=False).stdout.splitlines()
    owners = {path.removeprefix("/usr"): owner for owner, _, path in (line.partition(": ") for line in lines)}
    if strangers := [str(libraries[name]) for name, end in ends.items() if end not in owners]:
        sys.exit(f"these libraries are from no Debian package, so their licences are unknown: {strangers}")
    return {name: owners[end] for name, end in ends.items()}


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_program(program: Path, folder: Path) -> set[str]:
    """Returns the packages that it took files from."""
    loader, libraries = libraries_of(program)
    packages = packages_of(libraries)
    for name, path in libraries.items():
        copy(path, folder / ("glibc" if packages[name] == packages["libc.so.6"] else "lib") / name)
    copy(loader, folder / "glibc/infeedd")

    carried = folder / "bin/infeedd"
    copy(program, carried)
    output("strip", "--strip-unneeded", carried)
    # Unlike RUNPATH, RPATH holds for the libraries' libraries too, and comes before LD_LIBRARY_PATH.
    output("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", carried)
    for name, path in libraries_of(carried)[1].items():
        if not path.is_relative_to(folder) and not (folder / "glibc" / name).exists():
            sys.exit(f"the wheel's program would still load {path}")

    minor = int(platform.libc_ver()[1].split(".")[1])
    tens, ones = divmod(minor, 10)
    new_enough = f"'glibc 2.'{tens}[{ones}-9]* | 'glibc 2.'[{tens + 1}-9][0-9]*"
    (folder / "infeedd").write_text((HERE / "launcher.in").read_text().replace("@NEW_ENOUGH@", new_enough))
    (folder / "infeedd").chmod(0o755)
    return {*packages.values(), *HEADER_PACKAGES}


def add_licences(packages: set[str], folder: Path) -> None:
    for name in (package.partition(":")[0] for package in packages):
        copy(Path("/usr/share/doc", name, "copyright"), folder / name / "copyright")
    # The files above refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    row = "${Package}: ${source:Package}=${source:Version}\n"
    (folder / "SOURCES").write_text(
        f"The libraries are unchanged files of {system}.\n"
        "There, `apt-get source NAME=VERSION` fetches their source.\n\n"
        + output("dpkg-query", "--show", "--showformat", row, *sorted(packages))
    )


def metadata(setup: configparser.ConfigParser) -> str:
    def listed(value: str) -> list[str]:
        return value.strip().splitlines()

    lines = [
        "Metadata-Version: 2.1",
        f"Name: {setup['metadata']['name']}",
        f"Version: {setup['metadata']['version']}",
        f"Summary: {setup['metadata']['description']}",
        f"Requires-Python: {setup['options']['python_requires']}",
        *(f"Requires-Dist: {needed}" for needed in listed(setup["options"]["install_requires"])),
    ]
    for extra, value in setup["options.extras_require"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {needed}; extra == "{extra}"' for needed in listed(value)]
    return "\n".join([*lines, ""])


def pack(tree: Path, record: str, wheel: Path) -> None:
    rows = io.StringIO()
    table = csv.writer(rows, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(path for path in tree.rglob("*") if path.is_file()):
            name, content = str(path.relative_to(tree)), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            table.writerow([name, f"sha256={digest}", len(content)])
            archive.write(path, name)
        table.writerow([record, "", ""])
        archive.writestr(record, rows.getvalue())


def main(program: Path, destination: Path) -> None:
    setup = configparser.ConfigParser()
    setup.read(CLIENT / "setup.cfg")
    release = f"{setup['metadata']['name']}-{setup['metadata']['version']}"
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work).resolve() / "tree"
        for package in (CLIENT / "infeedd", HERE / "infeedd_program"):
            shutil.copytree(package, tree / package.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        info = tree / f"{release}.dist-info"
        add_licences(add_program(program, tree / "infeedd_program"), info / "licenses")
        (info / "METADATA").write_text(metadata(setup))
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: infeedd\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        )
        (info / "entry_points.txt").write_text("[console_scripts]\ninfeedd = infeedd_program:main\n")
        wheel = Path(work, f"{release}-{TAG}.whl")
        pack(tree, f"{info.name}/RECORD", wheel)
        copy(wheel, destination / wheel.name)
    print(destination / wheel.name)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
