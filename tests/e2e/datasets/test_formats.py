"""Every format gives the same batches, and says what is wrong with files that it cannot read."""

import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image

import infeedd
import writers
from starters import one_epoch
from support import (
    assert_mentions,
    connect,
    digest,
    joined,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    served_batches,
    serving,
    valid_rows,
    write_config,
    write_files,
)
from writers import IMAGES, LABELS, PIXELS

pytestmark = pytest.mark.xdist_group("tensorflow")
AUGMENT = [{"random_resized_crop": 24}, "random_flip"]
VARIANTS = {
    "image_folder": ("image_folder",),
    "tfrecord": ("tfrecord",),
    "gzip": ("tfrecord", "GZIP"),
    "zlib": ("tfrecord", "ZLIB"),
    "tar": ("webdataset",),
    "tgz": ("webdataset", "tgz"),
    "tfds": ("tfds",),
    "tfds_array_record": ("tfds", "array_record"),
    **{
        f"{method}_{group}": ("array_record", f"group_size:{group},{method}")
        for method in ("uncompressed", "zstd", "brotli", "snappy")
        for group in (1, 4, 1000)
    },
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    written = {}
    for name, (kind, *options) in VARIANTS.items():
        directory = tmp_path_factory.mktemp(name)
        getattr(writers, kind)(directory, *options)
        written[name] = {"format": kind, "path": str(directory)}
    return written


def labelled(source, **settings):
    is_tar = source["format"] == "webdataset"
    fields = {
        "image": {"from": "png" if is_tar else "image", "transforms": ["decode_image", *AUGMENT]},
        "label": {"from": "cls", "transforms": ["parse_int"]} if is_tar else {},
    }
    return {"source": source, "batch_size": 8, "fields": fields, **settings}


def check(tmp_path, each, **settings):
    return run_check(tmp_path, {"p": each}, **settings)


def test_every_format_gives_the_folders_batches_and_resumes(sources, tmp_path):
    pipelines = {name: labelled(source, shuffle=True, epochs=2) for name, source in sources.items()}
    write_files(tmp_path, {f"a/{i:02}.png": image for i, image in enumerate(IMAGES)})
    write_files(tmp_path, {f"b/no {i:02}.txt": b"%d\r\n" % label for i, label in enumerate(LABELS)})
    patterns = {"png": str(tmp_path / "a/*.png"), "cls": str(tmp_path / "b/no *.txt")}
    pipelines["files"] = {**pipelines["tar"], "source": {"format": "files", "patterns": patterns}}
    np.save(tmp_path / "pixels.npy", PIXELS)
    decoded = pipeline(
        {"format": "npy", "path": str(tmp_path / "pixels.npy")},
        AUGMENT,
        feature="data",
        shuffle=True,
        epochs=2,
    )
    with serving({**pipelines, "npy": decoded}) as daemon:
        expected = read_all(daemon, "image_folder")
        for name in pipelines:
            assert digest(read_all(daemon, name)) == digest(expected), name
            assert digest(read_all(daemon, name, start_step=5)) == digest(expected[5:]), name
        np.testing.assert_array_equal(joined(read_all(daemon, "npy"), "image"), joined(expected, "image"))
        with connect(daemon, "tfds") as batches:
            assert batches.classes == writers.CLASSES


@pytest.mark.parametrize("name", ["image_folder", "gzip", "tgz", "tfds", "zstd_1000"])
def test_inspect_names_the_format_and_its_starter_runs(sources, name):
    source = sources[name]
    assert_mentions(
        run("inspect", source["path"]).stdout, f"{source['format']}: 30 samples", "90 wide, 70 high", "0 to 2"
    )
    with running(one_epoch(run("inspect", source["path"], "--yaml").stdout)) as daemon:
        assert sorted(valid_rows(read_all(daemon, "train"), "label")) == LABELS


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("records/raccoon.record", 40),
        ("records/cifar10_train.tfrecord", 128),
        ("tar/sample.tgz", 90),
        ("tar/image1.tar", 4),
        ("images/exif", 5),
    ],
)
def test_starters_for_real_files_run(real_data, path, count):
    starter = run("inspect", real_data / path, "--yaml").stdout
    assert ("exif: true" in starter) == (path == "images/exif")
    with running(one_epoch(starter)) as daemon:
        assert joined(read_all(daemon, "train"), "_valid").sum() == count


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
def test_inspect_counts_what_it_skips_and_allows_for_bad_files(tmp_path):
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (20, 30)).save(turned, "JPEG", exif=exif)
    files = {
        "a/1.JPG": turned.getvalue(),
        "a/deep/2.png": IMAGES[0],
        "b/3.png": IMAGES[1],
        "b/4.jpg": b"junk",
        "b/notes.txt": b"x",
    }
    directory = write_files(tmp_path / 'caf\u00e9: "x"', files)
    assert_mentions(
        run("inspect", directory).stdout,
        "No pipeline reads 1 file",
        "notes.txt",
        "1 turned",
        "1 cannot be read",
    )
    with running(one_epoch(run("inspect", directory, "--yaml").stdout)) as daemon:
        assert joined(read_all(daemon, "train"), "_valid").sum() == 3
    assert_mentions(run("inspect", *directory.iterdir()).stderr, "one path", "in quotes")


@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_an_untidy_tar(tmp_path, tar_format):
    long = "d\u00e9j\u00e0.vu/" + "x" * 150
    members = [
        (f"{long}.PNG", IMAGES[0]),
        ("b.cls", b"2\n"),
        ("._b.png", b"fork"),
        ("README", b""),
        ("b.png", IMAGES[1]),
        (f"{long}.cls", b"7"),
        ("b.seg.png", b""),
    ]
    writers.tar(tmp_path / "a.tar", members, format=tar_format)
    assert valid_rows(
        served_batches(labelled({"format": "webdataset", "path": str(tmp_path / "a.tar")})), "label"
    ).tolist() == [7, 2]


def test_a_missing_member_names_its_sample(tmp_path):
    writers.tar(tmp_path / "a.tar", [("a.png", IMAGES[0]), ("a.cls", b"1"), ("lonely.png", IMAGES[1])])
    with (
        serving({"p": labelled({"format": "webdataset", "path": str(tmp_path / "a.tar")})}) as daemon,
        pytest.raises(infeedd.DataLossError) as error,
    ):
        read_all(daemon, "p")
    assert_mentions(error.value, "a.tar", "lonely", '"cls"', "png")


def test_files_are_paired_and_keys_pick_a_split(tmp_path):
    write_files(
        tmp_path,
        {"i/a.png": IMAGES[0], "i/b.png": IMAGES[1], "i/c.png": IMAGES[2], "l/a.txt": b"5", "l/c.txt": b"6"},
    )
    each = labelled({"format": "webdataset"}) | {
        "source": {"format": "files", "patterns": {"png": "i/*.png", "cls": "l/*.txt"}}
    }
    assert_mentions(check(tmp_path, each).stderr, '"b" has no cls', "l/b.txt")
    (tmp_path / "train.txt").write_bytes(b"\xef\xbb\xbfc\r\n\r\na \r\n")
    each["source"]["keys"] = "train.txt"
    with running(write_config(tmp_path, {"p": each})) as daemon:
        assert valid_rows(read_all(daemon, "p"), "label").tolist() == [5, 6]


def test_ranges_split_a_source(sources):
    ranges = {"head": [0, "90%"], "tail": "-10%:", "middle": [8, -18], "open": [27, None]}
    pipelines = {name: labelled({**sources["tfrecord"], "range": part}) for name, part in ranges.items()}
    pipelines["sliced"] = labelled({**sources["tfds"], "split": "train[50%:]", "range": ":6"})
    pipelines["test"] = labelled({**sources["tfds"], "split": "test"})
    expected = {
        "head": LABELS[:27],
        "tail": LABELS[27:],
        "middle": LABELS[8:12],
        "open": LABELS[27:],
        "sliced": LABELS[15:21],
        "test": LABELS[:4],
    }
    with serving(pipelines) as daemon:
        assert {name: valid_rows(read_all(daemon, name), "label").tolist() for name in pipelines} == expected
        with connect(daemon, "middle") as middle, pytest.raises(infeedd.StateError, match="fingerprint"):
            connect(daemon, "tail", state=middle.get_state())


@pytest.mark.parametrize(
    ("part", "cause"), [("1%", "must be like"), ([40, 50], "none of the 30"), ([0, "120%"], "must be like")]
)
def test_a_bad_range_is_refused(sources, tmp_path, part, cause):
    assert cause in check(tmp_path, labelled({**sources["tfrecord"], "range": part})).stderr


@pytest.mark.parametrize("given", ["tfrecord", "array_record", "webdataset", "npy", "image_folder", "tfds"])
@pytest.mark.parametrize("name", ["gzip", "tar", "zstd_1", "image_folder"])
def test_a_wrong_format_is_told_the_right_one(sources, tmp_path, given, name):
    result = check(tmp_path, labelled({**sources[name], "format": given}))
    assert (
        given == sources[name]["format"] or f"looks like `format: {sources[name]['format']}`" in result.stderr
    )
    assert result.returncode == (0 if given == sources[name]["format"] else 2)


@pytest.mark.parametrize("name", ["tfrecord", "gzip", "tar", "tgz", "zstd_1"])
@pytest.mark.parametrize(("keep", "cause"), [(0, "empty"), (0.6, "cut off")])
def test_an_empty_or_cut_file_is_named(tmp_path, name, keep, cause):
    kind, *options = VARIANTS[name]
    getattr(writers, kind)(tmp_path, *options)
    victim = next(tmp_path.glob("part-1*"))
    victim.write_bytes(victim.read_bytes()[: int(victim.stat().st_size * keep)])
    result = check(tmp_path, labelled({"format": kind, "path": str(victim)}))
    assert result.returncode != 0
    assert_mentions(result.stderr, victim.name, cause)


def test_an_incomplete_tfds_copy_is_named(tmp_path):
    writers.tfds(tmp_path / "data")
    each = labelled({"format": "tfds", "path": "data"})
    assert_mentions(
        check(tmp_path, {**each, "source": {**each["source"], "split": "val"}}).stderr, "train", "test"
    )
    (info,) = tmp_path.rglob("dataset_info.json")
    described = json.loads(info.read_text())
    described["splits"][0]["shardLengths"][0] = "16"
    info.write_text(json.dumps(described))
    assert_mentions(check(tmp_path, each).stderr, "incomplete", "00000-of-00002 has 15", 16)
    next(tmp_path.rglob("*train*00001-of-00002")).unlink()
    assert_mentions(check(tmp_path, each).stderr, "incomplete", "00001-of-00002")


def test_transposed_chunks_are_refused_by_name(tmp_path):
    writers.array_record(tmp_path, "group_size:1,transpose")
    assert "transpose" in check(tmp_path, labelled({"format": "array_record", "path": "part-*"})).stderr


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
@pytest.mark.parametrize("damage", ["data", "length", "terabytes", "chunk"])
def test_a_bad_record_costs_only_itself(tmp_path, sources, damage):
    kind, *options = VARIANTS["uncompressed_1" if damage == "chunk" else "tfrecord"]
    getattr(writers, kind)(tmp_path, *options)
    stored = bytearray((tmp_path / "part-0").read_bytes())
    at = (
        stored.index(IMAGES[5][200:216])
        if damage in ("data", "chunk")
        else sum(len(writers.example(i)) + 16 for i in range(5))
    )
    if damage == "terabytes":
        stored[at : at + 12] = bytes.fromhex("0000000000040000") + masked_crc(
            bytes.fromhex("0000000000040000")
        )
    else:
        stored[at] ^= 1
    (tmp_path / "part-0").write_bytes(stored)
    source = {"format": kind, "path": str(tmp_path)}
    pipelines = {
        policy: labelled(source, on_error=policy, max_bad=0.05, epochs=2) for policy in ("mask", "replace")
    }
    pipelines |= {
        "clean": labelled(sources["tfrecord"], epochs=2),
        "strict": labelled(source, on_error="mask"),
    }
    with serving(pipelines) as daemon:
        clean, masked, replaced = (read_all(daemon, name) for name in ("clean", "mask", "replace"))
        halves = [read_all(daemon, "replace", shard=(i, 2)) for i in range(2)]
        with pytest.raises(infeedd.DataLossError, match=r"max_bad.*part-0, record 5"):
            read_all(daemon, "strict")
    good = joined(clean) != 5
    for batches in (masked, replaced):
        np.testing.assert_array_equal(joined(batches, "image")[good], joined(clean, "image")[good])
    assert not joined(masked, "_valid")[~good].any()
    assert not joined(masked, "image")[~good].any()
    assert joined(replaced, "_valid")[~good].all()
    assert 5 not in joined(replaced)
    assert joined(replaced, "label")[~good].tolist() == [LABELS[i] for i in joined(replaced)[~good]]
    assert (
        joined(half for pair in zip(*halves, strict=True) for half in pair).tolist()
        == joined(replaced).tolist()
    )


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda sound: sound[:1024], "no end marker"),
        (lambda sound: sound[:1024] + bytes(1024) + sound[2048:], "has a hole"),
        (lambda sound: sound + sound, "several joined"),
        (lambda sound: sound[:1024] + bytes(2**20), "unfinished download"),
    ],
)
def test_a_tar_file_never_loses_samples_silently(tmp_path, damage, cause):
    path = tmp_path / "a.tar"
    writers.tar(path, [(f"{i}.cls", b"1") for i in range(4)])
    path.write_bytes(damage(path.read_bytes()))
    numbers = pipeline({"format": "webdataset", "path": str(path)}, ["parse_int"], feature="cls")
    assert_mentions(run_check(tmp_path, {"p": numbers}).stderr, "a.tar", cause)


def test_hard_links_in_a_tar_file_are_samples(tmp_path):
    write_files(tmp_path, {"a.cls": b"7", "b.cls": b"8"})
    (tmp_path / "c.cls").hardlink_to(tmp_path / "a.cls")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in ("a.cls", "b.cls", "c.cls"):
            archive.add(tmp_path / name, name)
    source = {"format": "webdataset", "path": str(tmp_path / "a.tar")}
    assert valid_rows(served_batches(pipeline(source, ["parse_int"], feature="cls"))).tolist() == [7, 8, 7]


def test_a_range_up_to_one_point_zero_is_ambiguous(tmp_path):
    part = pipeline({"format": "synthetic", "range": [0, 1.0]})
    assert_mentions(run_check(tmp_path, {"p": part}).stderr, "100%", "0:1.0")
