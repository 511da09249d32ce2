#!/usr/bin/env python3
"""Runs the workloads on infeedd and its peers in turn, and prints the medians as a Markdown table."""

import argparse
import dataclasses
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import columns
import detection
import multi_crop
import photos
import vit_s16
import web
from workloads import COCO_DATA, ROWS, WORKLOADS, Data, Figures

OURS = "infeedd"
OTHER_BUILD = "other build"
# Each module has run(workload, data, count). One of OWN_MODULES instead has a function of that name.
CONTENDERS = {
    OURS: "with_infeedd",
    OTHER_BUILD: "with_infeedd",
    "tf.data": "with_tfdata",
    "DataLoader": "with_dataloader",
    "Grain": "with_grain",
    "SPDL": "with_spdl",
    "DALI": "with_dali",
}
OWN_MODULES = {"detect": detection, "detect-masks": detection, "multi-crop": multi_crop, "vit-s16": vit_s16}
OWN_MODULES |= {"web": web, "web-opencv": web}
# On any other workload, infeedd meets another build and tf.data.
RIVALS = {
    "train": set(CONTENDERS),
    "python": {"DataLoader", "Grain"},
    "python-empty": set(),
    "vit-s16": {"tf.data"},
    **{name: {OTHER_BUILD, "tf.data", "DataLoader"} for name in ("detect", "detect-masks")},
    **{name: set() for name, work in WORKLOADS.items() if work.writer},
    "parquet": {"DataLoader"},
    "multi-crop": {"DataLoader"},
    **{name: {"DataLoader"} for name, work in WORKLOADS.items() if work.captions},
}
COLUMNS = {
    "images_per_s": ("Images/s", ",.0f"),
    "cpu_us_per_image": ("CPU µs/image", ",.0f"),
    "python_cpu_ms_per_batch": ("Python's CPU ms/batch", ",.2f"),
    "peak_mib": ("Peak MiB", ",.0f"),
}
# A workload's name and a contender's.
Entry = tuple[str, str]


def run_here(workload: str, contender: str, folder: str, batches: str) -> None:
    work, name = WORKLOADS[workload], CONTENDERS[contender]
    module = OWN_MODULES.get(workload)
    run = getattr(module, name) if module else importlib.import_module(name).run
    print(
        json.dumps(run(work, Data(Path(folder, work.photos)), int(batches) * work.batches_factor)),
        flush=True,
    )
    os._exit(0)  # tf.data's service takes long to wind down.


def run_apart(entry: Entry, folder: Path, arguments: argparse.Namespace) -> Figures:
    command = [sys.executable, __file__, "--one", *entry, str(folder), str(arguments.batches)]
    program = {"INFEEDD_BIN": str(arguments.other_build.resolve())} if entry[1] == OTHER_BUILD else {}
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | program, check=False)
    if result.returncode:
        sys.exit(f"bench: {entry[1]} failed on {entry[0]}:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def measured_as(workload: str, contender: str) -> Entry:
    """Peers have no seek index, so their runs without it count for both."""
    if contender in (OURS, OTHER_BUILD) or WORKLOADS[workload].cache != "seek":
        return workload, contender
    plain = dataclasses.replace(WORKLOADS[workload], cache=None)
    return next(name for name in WORKLOADS if WORKLOADS[name] == plain), contender


def print_table(medians: dict[Entry, Figures]) -> None:
    titles = [title for title, _ in COLUMNS.values()]
    rows = [["Workload", "Contender", *titles, f"{OURS}'s images per CPU-second, relative"]]
    rows.append(["---", "---", *["---:"] * (len(COLUMNS) + 1)])
    uncached_first = sorted(medians.items(), key=lambda item: WORKLOADS[item[0][0]].cache is not None)
    for (workload, contender), median in uncached_first:
        ratio = median["cpu_us_per_image"] / medians[workload, OURS]["cpu_us_per_image"]
        cells = [format(median[key], style) for key, (_, style) in COLUMNS.items()]
        rows.append([f"`{workload}`", contender, *cells, "" if contender == OURS else f"{ratio:.2f}x"])
    for row in rows:
        print("|", " | ".join(row), "|")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of photos; default: generated ones")
    parser.add_argument("--coco", type=Path, help="a folder of COCO's train2017, for the `detect` workloads")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, help="default: all that have their data")
    peers = [name for name in CONTENDERS if name not in (OURS, OTHER_BUILD)]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument(
        "--other-build", type=Path, help="another infeedd program to compare, such as a release"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--batches", type=int, default=40, help="batches timed in each run")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw `train` in")
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.batches) < 1:
        parser.error("--rounds and --batches must be at least 1")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    possible = [name for name, work in WORKLOADS.items() if arguments.coco or work.photos not in COCO_DATA]
    arguments.workloads = arguments.workloads or possible
    if not set(arguments.workloads) <= set(possible):
        parser.error("the `detect` workloads need --coco")
    if arguments.coco and not (arguments.coco / detection.ANNOTATIONS).is_file():
        parser.error(f"{arguments.coco} has no {detection.ANNOTATIONS}")
    if arguments.other_build and not arguments.other_build.is_file():
        parser.error(f"{arguments.other_build} is not a file")
    return arguments


def write_data(data: Data, variant: str, source: Path | None) -> None:
    data.folder.mkdir()
    for number, jpeg in enumerate(photos.in_folder(source) if source else photos.generated()):
        (data.folder / f"{number:06}.jpg").write_bytes(photos.VARIANTS[variant](jpeg))
    count = photos.write_records((path.read_bytes() for path in data.files), data.records)
    if not count:
        sys.exit(f"bench: {source} holds no JPEG files")
    origin = f"from {source}" if source else "generated, since no folder was given"
    print(f"{count} JPEGs ({variant}) of {data.records.stat().st_size / count / 1e3:.1f} kB each, {origin}.")


def compete(entries: list[Entry], folder: Path, arguments: argparse.Namespace) -> dict[Entry, Figures]:
    runs: dict[Entry, list[Figures]] = {measured_as(*entry): [] for entry in entries}
    for turn in range(arguments.rounds):
        # Taking turns to go first cancels a drift in the machine's speed.
        for entry in reversed(runs) if turn % 2 else runs:
            runs[entry].append(run_apart(entry, folder, arguments))
            cost = runs[entry][-1]["cpu_us_per_image"]
            print(f"round {turn + 1}, {entry[1]} on {entry[0]}: {cost:.0f} µs/image", file=sys.stderr)
    return {
        entry: {key: statistics.median(run[key] for run in runs[measured_as(*entry)]) for key in COLUMNS}
        for entry in entries
    }


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("INFEEDD_BIN", str(Path(__file__).resolve().parents[2] / "build" / "infeedd"))
    arguments = parse_arguments()
    if arguments.one:
        run_here(*arguments.one)
    entries = [
        (workload, contender)
        for workload in arguments.workloads
        for contender in [OURS, *([OTHER_BUILD] if arguments.other_build else []), *arguments.peers]
        if contender == OURS or contender in RIVALS.get(workload, {OTHER_BUILD, "tf.data"})
    ]
    with tempfile.TemporaryDirectory() as folder:
        for variant in sorted({WORKLOADS[name].photos for name in arguments.workloads}):
            data = Data(Path(folder, variant))
            if variant in COCO_DATA:
                detection.write_data(data, arguments.coco, masks=variant == "coco-masks")
            else:
                write_data(data, variant, arguments.data)
        for work in map(WORKLOADS.get, arguments.workloads):
            if work.writer:
                columns.write(Data(Path(folder, work.photos)), work.writer)
            if work.captions:
                web.write(Data(Path(folder, work.photos)))
        cores = len(os.sched_getaffinity(0))
        print(
            f"{cores} cores; medians of {arguments.rounds} runs of {arguments.batches} batches of {ROWS} "
            f"({detection.ROWS} in `detect`, {multi_crop.ROWS} in `multi-crop`).\n"
        )
        medians = compete(entries, Path(folder), arguments)
    print_table(medians)
    if arguments.chart:
        import chart  # Here, since only this needs Matplotlib.

        chart.draw(
            {
                entry: 1e6 / median["cpu_us_per_image"]
                for entry, median in medians.items()
                if entry[1] != OTHER_BUILD
            },
            arguments.chart,
        )


if __name__ == "__main__":
    main()
