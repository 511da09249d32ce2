#!/usr/bin/env python3
"""Measures `train` from an S3 server and a Cloud Storage emulator, 50 ms away, beside the same local files.

Run it as `make bench-buckets`, which gives it its servers and a network of its own.
"""

import argparse
import contextlib
import os
import socket
import socketserver
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import servers

import infeedd
import photos
import support
import with_infeedd
from workloads import Workload

DELAY_S = 0.05
FILES, PHOTOS_IN_FILE, HOSTS = 8, 1024, 4
SHUFFLE = {"partitions": HOSTS, "window": "64MiB"}


@contextlib.contextmanager
def distant(endpoint: str) -> Iterator[str]:
    """A proxy that holds each request back."""
    host, port = endpoint.removeprefix("http://").split(":")

    def splice(source: socket.socket, target: socket.socket) -> None:
        out, into = os.pipe()
        with contextlib.suppress(OSError), open(out), open(into):
            while size := os.splice(source.fileno(), into, 1 << 20):
                while size:
                    size -= os.splice(out, target.fileno(), size)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError), socket.create_connection((host, int(port))) as server:
                threading.Thread(target=splice, args=(server, self.request), daemon=True).start()
                while data := self.request.recv(1 << 16):
                    time.sleep(DELAY_S if data.startswith(b"GET ") else 0)
                    server.sendall(data)

    socketserver.ThreadingTCPServer.daemon_threads = True
    socketserver.ThreadingTCPServer.request_queue_size = 256
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def epoch(
    source: dict[str, Any], threads: int, shard: tuple[int, int] = (0, 1)
) -> tuple[float, float, float]:
    """From a cold cache: images a second, samples a request, and bytes fetched."""
    recipe = {**with_infeedd.pipeline(Workload(), []), "source": source, "shuffle": SHUFFLE, "epochs": 1}
    address = support.free_port()
    with (
        tempfile.TemporaryDirectory() as cache,
        infeedd.Daemon(
            {"pipelines": {"p": recipe}, "cache_folder": cache}, threads=threads, metrics=address
        ) as daemon,
    ):
        start = time.perf_counter()
        with infeedd.Iterator("p", daemon.address, shard=shard) as batches:
            samples = sum(len(batch["_id"]) for batch in batches)
        rate = samples / (time.perf_counter() - start)
        requests, size = (
            support.metric(address, f"infeedd_remote_{name}_total") for name in ("requests", "bytes")
        )
    return rate, samples / max(requests, 1), size


def compare(local: dict[str, Any], remote: dict[str, Any], size: int) -> None:
    epoch(remote, 2, (0, 128))  # Leaves the index beside the data.
    for threads in (1, 2):
        runs = [(epoch(local, threads), epoch(remote, threads)) for _ in range(3)]
        near, far = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
        print(f"  workers: {threads}; {far:,.0f} images/s, {far / near:.0%} of the local {near:,.0f}")
    hosts = [epoch(remote, 2, (host, HOSTS)) for host in range(HOSTS)]
    print(
        f"  each of {HOSTS} hosts: at least {min(host[1] for host in hosts):.0f} samples a request,", end=" "
    )
    print(f"at most {max(host[2] for host in hosts) / size:.1%} of the bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of photos; default: generated ones")
    data = parser.parse_args().data
    jpegs = list(photos.in_folder(data) if data else photos.generated())
    with tempfile.TemporaryDirectory() as local:
        files = [Path(local, f"train-{number}") for number in range(FILES)]
        for file in files:
            photos.write_records((jpegs[i % len(jpegs)] for i in range(PHOTOS_IN_FILE)), file)
        for start in (servers.seaweedfs, servers.fake_gcs):
            with (
                tempfile.TemporaryDirectory() as own,
                start(Path(own)) as store,
                distant(store.keys["endpoint"]) as far,
            ):
                for file in files:
                    store.put(file.name, file.read_bytes())
                print(store.url)
                remote = {
                    "format": "tfrecord",
                    "path": f"{store.url}/train-*",
                    "index": "beside",
                    **store.keys,
                }
                compare(
                    support.tfrecord(local), {**remote, "endpoint": far}, sum(f.stat().st_size for f in files)
                )


if __name__ == "__main__":
    main()
