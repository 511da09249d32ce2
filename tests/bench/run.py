#!/usr/bin/env python3
"""Runs the workloads on infeedd and its peers in turn, and prints the medians as a Markdown table."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import photos
from workloads import ROWS, WORKLOADS, Figures

# Each module has run(workload, records, count). Ratios compare the first contender with the others.
CONTENDERS = {"infeedd": "with_infeedd", "tf.data": "with_tfdata"}
COLUMNS = {
    "images_per_s": ("Images/s", ",.0f"),
    "cpu_us_per_image": ("CPU µs/image", ",.0f"),
    "python_cpu_ms_per_batch": ("Python's CPU ms/batch", ",.2f"),
    "peak_mib": ("Peak MiB", ",.0f"),
}


def run_here(contender: str, workload: str, records: str, batches: str) -> None:
    module = importlib.import_module(CONTENDERS[contender])
    print(json.dumps(module.run(WORKLOADS[workload], [Path(records)], int(batches))), flush=True)
    os._exit(0)  # tf.data's service takes long to wind down.


def run_apart(contender: str, workload: str, records: Path, batches: int) -> Figures:
    command = [sys.executable, __file__, "--one", contender, workload, str(records), str(batches)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"bench: {contender} failed on {workload}:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def print_table(results: dict[str, dict[str, list[Figures]]]) -> None:
    ours = next(iter(CONTENDERS))
    titles = [title for title, _ in COLUMNS.values()]
    rows = [["Workload", "Contender", *titles, f"{ours}'s images per CPU-second, relative"]]
    rows.append(["---", "---", *["---:"] * (len(COLUMNS) + 1)])
    for workload, by_contender in results.items():
        medians = {
            contender: {key: statistics.median(run[key] for run in runs) for key in COLUMNS}
            for contender, runs in by_contender.items()
        }
        for contender, median in medians.items():
            ratio = median["cpu_us_per_image"] / medians[ours]["cpu_us_per_image"]
            cells = [format(median[key], style) for key, (_, style) in COLUMNS.items()]
            rows.append([f"`{workload}`", contender, *cells, "" if contender == ours else f"{ratio:.2f}x"])
    for row in rows:
        print("|", " | ".join(row), "|")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of photos; default: generated ones")
    parser.add_argument("--workloads", type=lambda text: text.split(","), default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, default=40, help="batches timed in each run")
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"unknown workload {unknown[0]}; there are {', '.join(WORKLOADS)}")
    if min(arguments.rounds, arguments.batches) < 1:
        parser.error("--rounds and --batches must be at least 1")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("INFEEDD_BIN", str(Path(__file__).resolve().parents[2] / "build" / "infeedd"))
    arguments = parse_arguments()
    if arguments.one:
        run_here(*arguments.one)

    with tempfile.TemporaryDirectory() as directory:
        records = Path(directory) / "photos.tfrecord"
        jpegs = photos.in_folder(arguments.data) if arguments.data else photos.generated()
        count = photos.write_records(jpegs, records)
        if not count:
            sys.exit(f"bench: {arguments.data} holds no JPEG files")
        origin = f"from {arguments.data}" if arguments.data else "generated, since no folder was given"
        print(f"{count} JPEGs of {records.stat().st_size / count / 1e3:.0f} kB on average, {origin}.")
        cores = len(os.sched_getaffinity(0))
        print(
            f"{cores} cores; medians of {arguments.rounds} runs of {arguments.batches} batches of {ROWS}.\n"
        )

        results = {workload: {contender: [] for contender in CONTENDERS} for workload in arguments.workloads}
        for turn in range(arguments.rounds):
            for workload, by_contender in results.items():
                # Taking turns to go first cancels a drift in the machine's speed.
                for contender in reversed(CONTENDERS) if turn % 2 else CONTENDERS:
                    figures = run_apart(contender, workload, records, arguments.batches)
                    by_contender[contender].append(figures)
                    cost = figures["cpu_us_per_image"]
                    print(f"round {turn + 1}, {workload}, {contender}: {cost:.0f} µs/image", file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
