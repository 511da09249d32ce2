#!/usr/bin/env python3
"""Runs steady and changing clients, reloads and scrapes. Memory and descriptors must stay flat.

Two of the steady clients are stopped for three tenths of the time, one on each transport.
"""

import argparse
import signal
import statistics
import tempfile
import time
from pathlib import Path

import support
from scene import BATCHES, ERRORS, Client, Scene

PARTS, PAUSED_PARTS = 10, range(3, 6)
RELOAD_EVERY_S = 10
MAX_GROWTH_MIB, MAX_NEW_DESCRIPTORS = 4, 4


def watch(scene, seconds):
    """Medians of the private MiB and the descriptors. Shared memory comes and goes with the streams."""
    readings = []
    for second in range(round(seconds)):
        if second % RELOAD_EVERY_S == 0:
            scene.reload()
        time.sleep(1)
        support.http_get(scene.metrics, "/")
        private = Path(f"/proc/{scene.daemon.pid}/status").read_text().partition("RssAnon:")[2].split()[0]
        readings.append((int(private) / 1024, support.metric(scene.metrics, "process_open_fds")))
    return [statistics.median(column) for column in zip(*readings, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as root, Scene(Path(root)) as scene:
        scene.clients += [
            Client(scene, seed, over) for seed, over in enumerate(["shm", "grpc"] * 2 + [None] * 4)
        ]
        paused, parts = scene.clients[:2], []
        for part in range(PARTS):
            for client in paused:
                client.send(signal.SIGSTOP if part in PAUSED_PARTS else signal.SIGCONT)
            parts.append(watch(scene, minutes * 60 / PARTS))
            (mib, descriptors), minute = parts[-1], (part + 1) * minutes / PARTS
            print(f"minute {minute:g}: {mib:.1f} MiB, {descriptors:.0f} descriptors", flush=True)
        reloads = support.metric(scene.metrics, "infeedd_reloads_total")
        scene.finish()
        streams = scene.log.read_text().count(" opens for ")
        print(f"{scene.total(BATCHES)} batches, {streams} streams and {reloads:.0f} reloads.")
        assert scene.total(ERRORS) == 0, scene.errors.read_text()
        # The first parts fill the caches and the allocator's arenas.
        assert parts[-1][0] < parts[2][0] + MAX_GROWTH_MIB, "the memory grows"
        assert parts[-1][1] < parts[2][1] + MAX_NEW_DESCRIPTORS, "the descriptors grow"


if __name__ == "__main__":
    main()
