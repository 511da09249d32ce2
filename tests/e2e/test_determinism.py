"""The bytes do not depend on how they were made or sent."""

import pytest

import infeedd
from support import TRAIN_TRANSFORMS, digest, pipeline, read_all, serving


def digests(photos, transport="shm", **options):
    recipes = {
        "train": TRAIN_TRANSFORMS,
        "fast": [
            "decode_image",
            {"random_resized_crop": {"size": [50, 67], "antialias": False}},
            "random_flip",
        ],
        "eval": [
            "decode_image",
            {"center_resized_crop": {"size": 46, "method": "bicubic"}},
            {"normalize": "imagenet"},
            {"transpose": "NCHW"},
        ],
    }
    pipelines = {
        name: pipeline(photos.source, steps, feature="image/encoded", batch_size=19, shuffle=True, seed=3)
        for name, steps in recipes.items()
    }
    with serving(pipelines, **options) as daemon:
        return {name: digest(read_all(daemon, name, transport=transport)) for name in pipelines}


@pytest.fixture(scope="module")
def plainest(photos):
    return digests(photos, threads=1, cpu="scalar", io="pread")


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 1},
        {"threads": 2},
        {"threads": 16},
        {"cpu": "avx2"},
        {"cpu": "avx512"},
        {"cpu": "neon"},
        {"io": "uring"},
        {"io": "pread"},
        {"transport": "grpc"},
    ],
    ids=lambda options: "-".join(f"{key}={value}" for key, value in options.items()),
)
def test_one_digest(photos, plainest, options):
    try:
        assert digests(photos, **options) == plainest
    except infeedd.DaemonError as error:
        if "cpu" in options and "exit status 2" in str(error) and options["cpu"] in str(error):
            pytest.skip(f"{options['cpu']} is not available here")
        raise


def test_one_digest_on_real_photos(real_photos):
    plainest = digests(real_photos, threads=2, cpu="scalar", io="pread")
    assert digests(real_photos, "grpc", threads=16) == plainest
