"""The decoded cache, the seek index and `downscale`."""

import io
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import (
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    free_port,
    metric,
    picture,
    pipeline,
    read_all,
    run_check,
    running,
    served_batches,
    serving,
    valid_rows,
    wait_until,
    write_config,
    write_files,
)

CACHES = [{"decoded": "256MiB"}, {"seek": "8MiB"}, {"decoded": "1MiB", "seek": "64KiB"}]
CROPS = ["decode_image", {"random_resized_crop": {"size": 48, "area": [0.001, 1]}}, "random_flip"]
pytestmark = pytest.mark.filterwarnings("ignore:.*a bad sample")


def assert_caches_change_nothing(source, transforms=CROPS, **settings):
    settings = {"epochs": 4, "shuffle": True, "on_error": "mask", "max_bad": 1, **settings}
    plain, expected = pipeline(source, transforms, **settings), None
    for cache in CACHES:
        with serving({"off": plain, "on": {**plain, "cache": cache}}) as daemon:
            cached = digest(read_all(daemon, "on"))
            expected = expected or digest(read_all(daemon, "off"))
            assert cached == expected, cache


def hits(address, cache, name="p"):
    return metric(address, "infeedd_cache_hits_total", cache=cache, pipeline=name)


def jpegs_of_every_kind():
    rng = np.random.default_rng(0)
    extremes = Image.fromarray(rng.choice([0, 255], (9, 17, 3)).astype(np.uint8)).resize((272, 144), 0)
    images = [extremes, Image.new("RGB", (200, 40), "white"), picture(0, 97, 1), picture(1, 128, 16)]
    images += [picture(seed, *rng.integers(96, 260, 2).tolist()) for seed in range(4)]
    for image in images:
        for quality, optimize in [(3, True), (75, False), (90, True), (100, False)]:
            yield encoded(image.convert("L"), quality=quality, optimize=optimize)
            for subsampling in range(3):
                yield encoded(image, quality=quality, optimize=optimize, subsampling=subsampling)
        yield encoded(image, keep_rgb=True)
        yield encoded(image, progressive=True)
        yield encoded(image, restart_marker_blocks=3)


@pytest.mark.parametrize("cache", ["off", {"seek": "8MiB"}])
def test_entering_a_jpeg_gives_the_pixels_of_a_whole_decode(tmp_path, cache):
    files = {f"{number:03}.jpg": file for number, file in enumerate(jpegs_of_every_kind())}
    recipes = {
        size: pipeline(
            folder(write_files(tmp_path, files)),
            fields={
                "crop": {"from": "image", "transforms": ["decode_image", {"random_crop": size}]},
                # A flip needs the pixels, so this decodes them all before the same crop.
                "whole": {
                    "from": "image",
                    "transforms": [
                        "decode_image",
                        *[{"random_flip": {"probability": 1}}] * 2,
                        {"random_crop": size},
                    ],
                },
            },
            epochs=12,
            cache=cache,
        )
        for size in [(1, 1), (1, 96), (16, 33)]
    }
    for size, recipe in recipes.items():
        recipe.update(on_error="mask", max_bad=1)
        batches = served_batches(recipe)
        np.testing.assert_array_equal(valid_rows(batches, "crop"), valid_rows(batches, "whole"), str(size))
        assert len(valid_rows(batches, "crop")) > 10 * len(files)


def test_whole_images_from_the_seek_index_are_pillows(tmp_path):
    files = [encoded(picture(0, 131, 77), subsampling=i % 3, optimize=i > 2) for i in range(6)]
    source = folder(write_files(tmp_path, {f"{i}.jpg": file for i, file in enumerate(files)}))
    recipe = pipeline(source, ["decode_image", {"center_crop": [77, 131]}], cache={"seek": "1MiB"})
    with serving({"p": recipe}) as daemon:
        np.testing.assert_array_equal(
            valid_rows(read_all(daemon, "p")), [Image.open(io.BytesIO(file)) for file in files]
        )


def test_caches_change_no_byte(any_photos):
    fields = {"image": {"from": "image/encoded", "transforms": CROPS}, "label": {"from": "image/class/label"}}
    assert_caches_change_nothing(any_photos.source, fields=fields, epochs=2)


@pytest.mark.parametrize("decode", [{}, {"exif": True, "channels": 1}])
def test_caches_change_no_byte_of_odd_files(real_data, decode):
    assert_caches_change_nothing(
        folder(real_data / "images"), [{"decode_image": decode}, *CROPS[1:]], epochs=2
    )


def test_a_damaged_jpeg_is_bad_for_the_same_crops_with_any_cache(tmp_path):
    rng, sound = np.random.default_rng(0), encoded(picture(0, 200, 200))
    files = {"cut.jpg": sound[:-900]}
    for number in range(60):
        at = rng.integers(700, len(sound) - 10)
        files[f"{number}.jpg"] = sound[:at] + [b"\xff\xd9", rng.bytes(4), b""][number % 3] + sound[at + 4 :]
    for on_error in ("mask", "replace"):
        assert_caches_change_nothing(folder(write_files(tmp_path, files)), on_error=on_error)


def test_later_epochs_are_served_from_memory_and_shared(photos):
    fields = {"image": {"from": "image/encoded", "transforms": CROPS}, "label": {"from": "image/class/label"}}
    train = pipeline(photos.source, fields=fields, cache={"decoded": "32MiB"})
    other = {**train, "source": {**photos.source, "range": [8, 24]}, "cache": {"decoded": "1MiB"}}
    address = free_port()
    with serving(
        {"p": train, "other": other}, metrics=address, overrides={"memory_limit": "64MiB"}
    ) as daemon:
        for _ in range(2):
            read_all(daemon, "p")
        read_all(daemon, "other")
        assert (hits(address, "decoded"), hits(address, "decoded", "other")) == (24, 16)
        assert metric(address, "infeedd_reads_total") == 24


def test_seek_hits_are_the_jpegs_that_can_be_entered(photos):
    address = free_port()
    recipe = pipeline(photos.source, CROPS, feature="image/encoded", cache={"seek": "1MiB"})
    with serving({"p": recipe}, metrics=address) as daemon:
        for _ in range(2):
            read_all(daemon, "p")
        assert hits(address, "seek") == sum(Image.open(io.BytesIO(f)).width >= 96 for f in photos.files)


def test_a_full_cache_keeps_what_it_has_and_its_size(tmp_path):
    source = folder(
        write_files(tmp_path, {f"{i}.jpg": encoded(picture(i % 2, 1024, 1024)) for i in range(32)})
    )
    recipe, address = pipeline(source, CROPS, shuffle=True, cache={"decoded": "48MiB"}), free_port()
    with serving({"p": recipe}, metrics=address, overrides={"memory_limit": "96MiB"}, threads=2) as daemon:
        idle = metric(address, "process_resident_memory_bytes")
        for seed in range(4):
            read_all(daemon, "p", seed=seed)
            assert hits(address, "decoded") == 15 * seed
        assert 45 << 20 < metric(address, "infeedd_cache_bytes") <= 48 << 20
        assert 48 << 20 <= metric(address, "infeedd_memory_used_bytes") <= 96 << 20
        if "libasan" not in Path(f"/proc/{daemon.pid}/maps").read_text():
            assert metric(address, "process_resident_memory_bytes") - idle < 96 << 20


def test_a_reload_keeps_the_cache_unless_the_data_has_changed(tmp_path):
    data = write_files(tmp_path / "data", {"a.png": encoded(Image.new("RGB", (4, 4), "red"), "PNG")})
    recipe = pipeline(folder(data), ["decode_image", {"resize": 1}], cache={"decoded": "40MiB"})
    address = free_port()

    def reload_and_read(count):
        os.kill(daemon.pid, signal.SIGHUP)
        wait_until(lambda: metric(address, "infeedd_reloads_total") == count)
        return valid_rows(read_all(daemon, "p")).ravel().tolist()

    config = write_config(tmp_path, {"p": recipe}, memory_limit="64MiB")
    with running(config, metrics=address) as daemon:
        read_all(daemon, "p")
        assert (reload_and_read(1), hits(address, "decoded")) == ([255, 0, 0], 1)
        write_files(data, {"a.png": encoded(Image.new("RGB", (4, 4), "blue"), "PNG")})
        assert (reload_and_read(2), hits(address, "decoded")) == ([0, 0, 255], 1)


def test_a_cache_that_running_streams_leave_no_room_for_is_refused(photos):
    recipe = pipeline(photos.source, ["decode_image", {"resize": 900}], feature="image/encoded", batch_size=2)
    recipes = {"plain": recipe, "p": {**recipe, "cache": {"decoded": "32MiB"}}}
    with (
        serving(recipes, overrides={"memory_limit": "64MiB"}) as daemon,
        connect(daemon, "plain"),
        pytest.raises(infeedd.Error, match=r"decoded cache needs 32.* MiB, but only"),
    ):
        connect(daemon, "p")


@pytest.mark.parametrize(
    ("cache", "decode", "facts"),
    [
        ({"decoded": "2GiB"}, {}, ["caches take 2", "memory_limit of 1"]),
        ({"decode": "1MiB"}, {}, ['did you mean "decoded"']),
        (True, {}, ["{decoded: 64GiB}"]),
        ("8GiB", {}, ["{decoded: 64GiB}", '"8GiB"']),
        ({"decoded": "1MiB"}, {"downscale": True}, ["downscale", "seek"]),
    ],
)
def test_mistakes(tmp_path, photos, cache, decode, facts):
    steps = [{"decode_image": decode}, {"resize": 8}]
    recipe = pipeline(photos.source, steps, feature="image/encoded", cache=cache)
    result = run_check(tmp_path, {"p": recipe}, memory_limit="1GiB")
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)


@pytest.mark.parametrize("subsampling", range(3))
@pytest.mark.parametrize("cache", ["off", {"seek": "1MiB"}])
def test_downscale_is_pillows_draft(tmp_path, subsampling, cache):
    file = encoded(picture(0, 1024, 768), subsampling=subsampling)
    source = folder(write_files(tmp_path, {"a.jpg": file}))
    for size, factor in [(161, 1), (160, 2), (80, 4), (50, 4), (17, 8)]:
        steps = [{"decode_image": {"downscale": True}}, {"center_crop": 320}, {"resize": size}]
        image = Image.open(io.BytesIO(file))
        image.draft("RGB", (1024 // factor, 768 // factor))
        crop = image.crop([edge // factor for edge in (352, 224, 672, 544)])
        with serving({"p": pipeline(source, steps, cache=cache)}) as daemon:
            np.testing.assert_array_equal(
                valid_rows(read_all(daemon, "p"))[0], crop.resize((size, size), Image.Resampling.BILINEAR)
            )


def test_downscale_stays_near_the_full_decode_at_any_crop_and_orientation(real_data):
    crop = {"random_resized_crop": 32}
    fields = {
        name: {"from": "image", "transforms": [{"decode_image": {"exif": True, "downscale": on}}, crop]}
        for name, on in [("full", False), ("small", True)]
    }
    for name in ("exif", "jpeg"):
        recipe = pipeline(
            folder(real_data / "images" / name), fields=fields, epochs=3, on_error="mask", max_bad=1
        )
        batches = served_batches(recipe)
        errors = np.abs(valid_rows(batches, "full").astype(int) - valid_rows(batches, "small"))
        assert 0 < errors.mean() < 4


def test_workers_keep_to_their_cpus(photos):
    allowed = sorted(os.sched_getaffinity(0))
    recipes = {"p": pipeline(photos.source, CROPS, feature="image/encoded")}

    def cpus_of_workers(**settings):
        with serving(recipes, overrides=settings) as daemon:
            assert len(valid_rows(read_all(daemon, "p"))) == 24
            threads = Path(f"/proc/{daemon.pid}/task").iterdir()
            workers = [int(t.name) for t in threads if (t / "comm").read_text() == "worker\n"]
            return sorted(sorted(os.sched_getaffinity(worker)) for worker in workers)

    assert cpus_of_workers(cpus=allowed[-1]) == [allowed[-1:]]
    assert cpus_of_workers(pin_threads=True, threads=len(allowed)) == [[cpu] for cpu in allowed]


def test_memory_comes_from_the_chosen_node(photos):
    if not (Path("/proc/self/numa_maps").exists() and Path("/sys/devices/system/node/node0").exists()):
        pytest.skip("this kernel has no NUMA")
    recipes = {"p": pipeline(photos.source, CROPS, feature="image/encoded")}
    with serving(recipes, overrides={"numa_nodes": 0}) as daemon, connect(daemon, "p") as batches:
        next(batches)
        assert " prefer:0 file=/memfd:infeedd" in Path(f"/proc/{daemon.pid}/numa_maps").read_text()


@pytest.mark.parametrize(
    ("key", "value"), [("cpus", 99999), ("cpus", "a-b"), ("cpus", ""), ("numa_nodes", 999)]
)
def test_a_cpu_or_node_that_is_not_there_is_refused(tmp_path, key, value):
    result = run_check(tmp_path, {}, **{key: value})
    assert result.returncode == 2
    assert_mentions(result.stderr, "config.yaml:1:", key)
    assert len(result.stderr.splitlines()) == 1
