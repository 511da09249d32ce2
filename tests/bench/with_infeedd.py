"""The workloads on infeedd, received in Python."""

import socket
import sys
from pathlib import Path
from typing import Any

import columns
import infeedd
from workloads import IMAGE_KEY, LABEL_KEY, MEAN, ROWS, STD, Data, Figures, Workload, measure

CACHE_SIZES = {"decoded": "3GiB", "seek": "64MiB"}


def pipeline(workload: Workload, records: list[Path]) -> dict[str, Any]:
    resize = {"size": [workload.side, workload.side], "antialias": workload.antialias}
    geometry: dict[str | None, list[Any]] = {
        "random": [{"random_resized_crop": resize}, "random_flip"],
        "center": [{"center_resized_crop": resize}],
        None: [{"center_crop": workload.side}, "random_flip"],
    }
    image = [
        "decode_image",
        *geometry[workload.crop],
        *([{"python": f"user_function:{workload.function}"}] if workload.function else []),
        {"normalize": {"mean": MEAN, "std": STD}},
        {"cast": "bfloat16"},
    ]
    if workload.tpu_layout:
        image += [{"space_to_depth": {"block_size": 2}}, {"transpose": "HWCN"}]
    return {
        "source": {"format": "tfrecord", "path": records},
        "batch_size": ROWS,
        "shuffle": True,
        "epochs": "forever",
        "cache": {workload.cache: CACHE_SIZES[workload.cache]} if workload.cache else "off",
        "fields": {"image": {"from": IMAGE_KEY, "transforms": image}, "label": {"from": LABEL_KEY}},
    }


def run(workload: Workload, data: Data, count: int) -> Figures:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        tcp = f"127.0.0.1:{probe.getsockname()[1]}"
    config: dict[str, Any] = {
        "memory_limit": "4GiB",
        "pipelines": {"bench": pipeline(workload, [data.records])},
    }
    if workload.writer:
        bench = config["pipelines"]["bench"]
        bench["source"] = columns.source(data, workload.writer)
        bench["fields"]["image"]["from"], bench["fields"]["label"]["from"] = "image", "label"
        config["cache_folder"] = data.folder / "cache"
    if workload.function:
        config["python"] = {"executable": sys.executable, "path": Path(__file__).parent}
    with infeedd.Daemon(config, listen=tcp) as daemon:
        if workload.over_grpc:
            batches = infeedd.Iterator(
                "bench", tcp, transport="grpc", timeout=0, normalize_on_device=workload.as_uint8
            )
        else:
            batches = infeedd.Iterator("bench", daemon.address, transport="shm", timeout=0)
        with batches:
            return measure(batches, count, batches.num_samples)
