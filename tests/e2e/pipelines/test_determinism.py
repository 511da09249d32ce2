"""The bytes do not depend on how they were made or sent."""

import pytest

import infeedd
from support import TRAIN_TRANSFORMS, digest, joined, pipeline, read_all, served_batches, serving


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
        if f"this CPU does not have {options.get('cpu')}" in str(error):
            pytest.skip(f"this CPU has no {options['cpu']}")
        raise


def test_one_digest_on_real_photos(real_photos):
    plainest = digests(real_photos, threads=2, cpu="scalar", io="pread")
    assert digests(real_photos, "grpc", threads=16) == plainest


def test_the_vit_recipe_has_one_digest_across_threads_cpus_and_shards(photos):
    steps = [
        *TRAIN_TRANSFORMS[:3],
        {"color_jitter": {"contrast": 0.3}},
        {"rand_augment": "rand-m9-mstd0.5-inc1"},
        "random_erase",
    ]
    recipe = pipeline(photos.source, steps, feature="image/encoded", batch_size=12, shuffle=True, repeats=3)
    recipe["fields"]["label"] = {"from": "image/class/label"}
    recipe["mix"] = {"classes": 6, "mixup": 0.8, "cutmix": 1.0}
    whole = served_batches(recipe, threads=1, cpu="scalar")
    with serving({"p": recipe}, threads=7) as daemon:
        steps_of_shards = zip(*(read_all(daemon, "p", shard=(i, 3)) for i in range(3)), strict=True)
        rejoined = [{name: joined(shards, name) for name in shards[0]} for shards in steps_of_shards]
    assert digest(rejoined) == digest(whole)
