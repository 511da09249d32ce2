"""Large samples under a small memory_limit."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import (
    PROGRAM,
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    picture,
    pipeline,
    read_all,
    run,
    serving,
    synthetic,
    write_config,
    write_files,
)

MIB = 1 << 20
SMALL = ["decode_image", {"resize": {"size": 32, "antialias": False}}]
# A sanitizer keeps freed memory, and adds its own.
COUNTS_MEMORY = not re.search(rb"__[at]san_init", Path(PROGRAM).read_bytes())


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """12 MB of pixels each. The noise makes one file as large as its pixels."""
    smooth = picture(0, 200, 150).resize((2400, 1700))
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1700, 2400, 3), np.uint8))
    kinds = [encoded(smooth), encoded(smooth, progressive=True), encoded(smooth, "WEBP", method=0)]
    kinds += [encoded(noise, "PNG", compress_level=0)]
    return folder(write_files(tmp_path_factory.mktemp("large"), {f"a/{i}.jpg": kinds[i] for i in range(4)}))


def peak_bytes(daemon):
    return int(Path(f"/proc/{daemon.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


def test_more_threads_make_the_same_batches_within_the_limit(photos):
    digests = set()
    for threads in (1, 16):
        recipe = pipeline(photos, SMALL, batch_size=16, epochs=2 if threads == 1 else 4)
        with serving({"p": recipe}, threads=threads, overrides={"memory_limit": "48MiB"}) as daemon:
            with connect(daemon, "p"), connect(daemon, "p") as batches:
                digests |= {digest([{"image": batch["image"][:8]}]) for batch in batches}
            assert peak_bytes(daemon) <= (48 + 40) * MIB or not COUNTS_MEMORY
    assert len(digests) == 1


def test_check_data_waits_for_memory_too(tmp_path, photos):
    config = write_config(tmp_path, {"p": pipeline(photos, SMALL)}, threads=8, memory_limit="48MiB")
    assert "4 samples: 0 bad" in run("check", "-c", config, "--data").stdout


def test_a_sample_that_can_never_fit_is_named(photos):
    recipe = pipeline(photos, SMALL, on_error="mask", max_bad=1)
    with (
        serving({"p": recipe}, threads=4, overrides={"memory_limit": "20MiB"}) as daemon,
        pytest.raises(infeedd.Error) as caught,
    ):
        read_all(daemon, "p")
    assert_mentions(caught.value, "1.jpg", "working memory", "memory_limit of 20")


@pytest.mark.parametrize("threads", [1, 16])
def test_more_threads_keep_no_stream_from_opening(threads):
    recipe = pipeline(synthetic(4, (4096, 4096)), batch_size=2)
    with (
        serving({"p": recipe}, threads=threads, overrides={"memory_limit": "232MiB"}) as daemon,
        connect(daemon, "p") as batches,
    ):
        assert next(batches)["_valid"].all()
