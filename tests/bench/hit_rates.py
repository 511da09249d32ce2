#!/usr/bin/env python3
"""Reads the hit rate of one host's cache from the daemon's own counter, for each shuffle and size of pod."""

import itertools
import re
import socket
import urllib.request
from typing import Any

import infeedd

SAMPLES, BATCH, EPOCHS = 1 << 16, 4096, (2, 10, 90)


def hit_rate(shuffle: Any, hosts: int, epochs: int) -> float:
    """Over the whole run, with a cache that never fills."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        metrics = f"127.0.0.1:{probe.getsockname()[1]}"
    pipeline = {
        "source": {"format": "synthetic", "count": SAMPLES},
        "batch_size": BATCH,
        "shuffle": shuffle,
        "epochs": epochs,
        "cache": {"decoded": "64MiB"},
        "fields": {"label": {}},
    }
    with infeedd.Daemon({"pipelines": {"p": pipeline}}, metrics=metrics) as daemon:
        rows = sum(len(batch["_id"]) for batch in infeedd.Iterator("p", daemon.address, shard=(0, hosts)))
        page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{metrics}/metrics")
        return int(re.findall(r'cache_hits_total.*"decoded"} (\d+)', page.read().decode())[0]) / rows


def main() -> None:
    for hosts, by_partitions in itertools.product((4, 256), (False, True)):
        shuffle = {"partitions": 256, "window": "1GiB"} if by_partitions else True
        rates = ", ".join(f"{epochs} epochs {hit_rate(shuffle, hosts, epochs):.1%}" for epochs in EPOCHS)
        print(f"{hosts} hosts, {'partitions' if by_partitions else 'global shuffle'}: {rates}")


if __name__ == "__main__":
    main()
