"""`format: mixture`: shares, epochs, resuming, features, classes, caches and buckets."""

import io
import json
import os
import signal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

import infeedd
from infeedd import ops, sources
from manual import block_with
from store import Store
from support import (
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    free_port,
    joined,
    metric,
    read_all,
    run,
    running,
    serving,
    synthetic,
    take,
    tfrecord,
    valid_rows,
    wait_until,
    write_config,
    write_files,
    write_tfrecord,
)
from writers import tar

SIZES, WEIGHTS = (50, 21, 9), (5, 3, 2)
FIRST_IDS = np.cumsum((0, *SIZES))
SHUFFLES = {"sequential": False, "shuffle": True, "partitions": {"partitions": 4, "window": "1MiB"}}
GREY = ["decode_image", {"resize": 1}]


def mixture(*members, **keys):
    return {"format": "mixture", "sources": list(members), **keys}


def recipe(source, batch_size=8, **settings):
    return {"source": source, "batch_size": batch_size, "fields": {"label": {}, "source": {}}, **settings}


def counting(weights=WEIGHTS, sizes=SIZES):
    """Each sample's label is its id within its source."""
    return mixture(*({**synthetic(n, classes=n), "weight": w} for n, w in zip(sizes, weights, strict=True)))


def png(level, side=4):
    return encoded(Image.new("RGB", (side, side), (level,) * 3), "PNG")


def classes_folder(directory, **levels):
    return folder(write_files(directory, {f"{name}/0.png": png(level) for name, level in levels.items()}))


def records(path, examples):
    write_tfrecord(path, examples)
    return tfrecord(path)


def command(tmp_path, name, described, *flags):
    return run(name, "--config", write_config(tmp_path, {"p": described}), *flags)


def refusal(tmp_path, described, *flags):
    result = command(tmp_path, "check", described, *flags)
    assert result.returncode in (1, 2, 78), result
    return result.stderr


@pytest.fixture(scope="module")
def daemon():
    pipelines = {
        **{name: recipe(counting(), 16, shuffle=how, epochs="forever") for name, how in SHUFFLES.items()},
        "repeats": recipe(counting(), 16, shuffle=True, repeats=3, epochs=4),
        "fractions": recipe(counting((0.5, 0.3, 0.2)), 16, shuffle=True, epochs="forever"),
        "other weights": recipe(counting((5, 3, 3)), 16, shuffle=True),
        "other sources": recipe(counting(sizes=(50, 9, 21)), 16, shuffle=True),
        "by size": recipe(counting(SIZES), 7, shuffle=True),
        "twins": recipe(counting((1, 1), (30, 30)), 60, shuffle=True),
    }
    address = free_port()
    with serving(pipelines, metrics=address) as served:
        served.metrics = address
        yield served


@pytest.mark.parametrize("name", SHUFFLES)
def test_every_batch_has_the_shares_and_each_source_has_whole_epochs(daemon, name):
    with connect(daemon, name) as iterator:
        batches = take(iterator, 40)
    for batch in batches:
        assert np.abs(np.bincount(batch["source"], minlength=3) - 1.6 * np.array(WEIGHTS)).max() < 2
    source, label = joined(batches, "source"), joined(batches, "label")
    np.testing.assert_array_equal(joined(batches), FIRST_IDS[source] + label)
    partition = np.arange(len(label)) % 16 // 4 if name == "partitions" else np.zeros(len(label), int)
    for number, size in enumerate(SIZES):
        walks = [label[(source == number) & (partition == each)] for each in np.unique(partition)]
        assert sorted(np.concatenate([np.unique(walk) for walk in walks])) == list(range(size))
        for walk in walks:
            own = np.unique(walk)
            epochs = walk[: len(walk) // len(own) * len(own)].reshape(-1, len(own))
            assert (np.sort(epochs) == own).all()
            assert (epochs == epochs[0]).all() == (name == "sequential")


def test_an_epoch_has_as_many_rows_as_the_sources_have_samples(daemon):
    batches = read_all(daemon, "shuffle", epochs=3, batch_size=9)
    assert np.bincount(valid_rows(batches, "source")).tolist() == [120, 72, 48]
    assert sorted(valid_rows(read_all(daemon, "by size"), "_id")) == list(range(80))


def test_repeats_keep_the_shares(daemon):
    batches = read_all(daemon, "repeats")
    assert np.bincount(valid_rows(batches, "source")).tolist() == [480, 288, 192]
    first = valid_rows(batches, "label")[valid_rows(batches, "source") == 0][:150]
    assert np.bincount(first).tolist() == [3] * 50
    assert len(set(first[:48])) == 16


def test_sources_of_one_size_are_shuffled_differently(daemon):
    (batch,) = read_all(daemon, "twins")
    assert (batch["label"][batch["source"] == 0] == batch["label"][batch["source"] == 1]).sum() < 8


@pytest.mark.parametrize("name", SHUFFLES)
def test_a_state_resumes_on_another_number_of_hosts(daemon, name):
    with connect(daemon, name) as whole:
        expected = take(whole, 12)[7:]
    with connect(daemon, name, shard=(1, 2)) as before:
        take(before, 7)
        state = json.loads(json.dumps(before.get_state()))
    hosts = []
    for host in range(4):
        with connect(daemon, name, shard=(host, 4), state=state) as after:
            hosts.append(take(after, 5))
    assert [joined(step).tolist() for step in zip(*hosts, strict=True)] == [
        batch["_id"].tolist() for batch in expected
    ]


def test_a_state_notices_other_weights_and_other_sources(daemon):
    with connect(daemon, "shuffle") as iterator:
        next(iterator)
        state, expected = iterator.get_state(), take(iterator, 3)
    assert state["order"] == "mixture-v1-weights-5-3-2-shuffle-v1"
    with connect(daemon, "fractions", state=state) as iterator:
        assert digest(take(iterator, 3)) == digest(expected)
    for name, fact in {"other weights": "weights-5-3-3", "other sources": "dataset_fingerprint"}.items():
        with pytest.raises(infeedd.StateError, match=fact):
            connect(daemon, name, state=state)


def test_a_state_names_the_source_whose_file_has_changed(tmp_path):
    def described(label):
        paths = [write_files(tmp_path / name, {"data": b""}) / "data" for name in "ab"]
        both = records(paths[0], [{"label": 1}]), records(paths[1], [{"label": label}])
        return {"p": recipe(mixture(*both, synthetic()))}

    with serving(described(2)) as served, connect(served, "p") as iterator:
        state = iterator.get_state()
    with serving(described(3)) as served, pytest.raises(infeedd.StateError, match="files: 'source 1: data';"):
        connect(served, "p", state=state)


def test_metrics_count_samples_by_source(daemon):
    read_all(daemon, "other sources")
    name = "infeedd_source_samples_total"
    assert [metric(daemon.metrics, name, pipeline="other sources", source=i) for i in range(3)] == [
        40,
        24,
        16,
    ]


@pytest.mark.parametrize("cache", ["off", {"decoded": "4MiB"}], ids=["uncached", "cached"])
@pytest.mark.parametrize("step", [1, -1], ids=["records first", "folder first"])
def test_formats_mix_under_common_names(tmp_path, cache, step):
    """The sources' own ids are the same, so a cache that took only those would confuse them."""
    examples = [{"jpeg": png(100 + i, 6), "y": i, "image": b"hidden", "source": 9} for i in range(2)]
    members = [
        {**records(tmp_path / "data", examples), "rename": {"jpeg": "image", "y": "label"}},
        classes_folder(tmp_path / "photos", cat=200, dog=201),
    ][::step]
    fields = {"image": {"transforms": GREY}, "label": {}, "source": {}}
    fields["index"] = {"from": "label", "transforms": [{"class_index": [1, 0]}]}
    with serving({"p": recipe(mixture(*members), 4, fields=fields, cache=cache, epochs=3)}) as served:
        for _ in range(2):
            with connect(served, "p") as iterator:
                batches = list(iterator)
                assert list(iterator.classes) == ["cat", "dog"]
            levels = np.array([100, 200][::step])[joined(batches, "source")] + joined(batches, "label")
            np.testing.assert_array_equal(joined(batches, "image")[:, 0, 0, 0], levels)
            np.testing.assert_array_equal(joined(batches, "index"), 1 - joined(batches, "label"))
            assert set(levels) == {100, 101, 200, 201}


def test_several_names_may_become_one_and_arrays_may_differ_in_size(tmp_path):
    tar(tmp_path / "a.tar", [("0.png", png(10)), ("1.webp", png(11))])
    shards = {"format": "webdataset", "path": tmp_path / "a.tar", "rename": {"png": "image", "webp": "image"}}
    with infeedd.load(infeedd.Pipeline(source=mixture(shards), batch_size=2, fields={"image": GREY})) as read:
        assert next(read)["image"][:, 0, 0, 0].tolist() == [10, 11]
    fields = {"image": {"transforms": [{"resize": 5}]}}
    parts = {"small": synthetic(2, (8, 8)), "large": synthetic(2, (12, 20))}
    pipelines = {**parts, "both": mixture(*parts.values())}
    with serving({name: recipe(each, 4, fields=fields) for name, each in pipelines.items()}) as served:
        small, large, both = (valid_rows(read_all(served, name)) for name in pipelines)
    np.testing.assert_array_equal(both, [small[0], large[0], small[1], large[1]])


@pytest.mark.parametrize(
    ("member", "facts"),
    [
        ({"weight": 0}, ["weight of source 1", "more than 0"]),
        ({"weight": -2}, ["weight of source 1", "more than 0"]),
        ({"weight": "inf"}, ["weight of source 1"]),
        ({"weight": "much"}, ["weight must be a number"]),
        ({"rename": ["label"]}, ["{jpg: image}"]),
        ({"rename": {"label": "source"}}, ['own feature "source"']),
        ({"rename": {"label": "y"}}, ['no feature "label"', "source 1", "has source, image, y"]),
        ({"rename": {"image": "label"}}, ['"label" is uint8[8, 8, 3]', "source 1", "int64"]),
        ({"range": [50, 60]}, ["source 1", "none of the 40 samples"]),
        ({"format": "mixture"}, ["cannot hold another"]),
    ],
)
def test_a_faulty_source_is_refused_by_name(tmp_path, member, facts):
    assert_mentions(refusal(tmp_path, recipe(mixture(synthetic(), {**synthetic(), **member}))), *facts)


@pytest.mark.parametrize(
    ("described", "fact"),
    [
        (recipe(mixture()), "list of 1 to 64"),
        (recipe(mixture(*[synthetic()] * 65)), "list of 1 to 64"),
        (recipe(mixture("a")), 'needs "format"'),
        (recipe(mixture(synthetic(), range=[0, 1])), 'unknown key "range"'),
        (recipe({**synthetic(), "weight": 2}), 'unknown key "weight"'),
        (recipe(counting((1e12, 0.1, 1))), "source 1 would never be drawn"),
        (recipe(counting(), 10, shuffle={"partitions": 10, "window": 99}), "source 2 of the mixture: 9 sam"),
    ],
)
def test_a_faulty_mixture_is_refused(tmp_path, described, fact):
    assert_mentions(refusal(tmp_path, described), fact)


def test_one_caption_mixes_with_lists_of_captions(tmp_path):
    tar(tmp_path / "0.tar", [("0.txt", b"a"), ("1.txt", b"b")])
    (tmp_path / "rows.jsonl").write_text('{"txt": ["c", "d"]}\n{"txt": ["e"]}\n')
    one = {"format": "webdataset", "path": str(tmp_path / "0.tar")}
    several = {"format": "table", "path": str(tmp_path / "rows.jsonl")}

    def captions(members, *transforms):
        return recipe(mixture(*members), fields={"txt": {"transforms": list(transforms)}}, epochs=30)

    pipelines = {
        "first": captions([one, several], "random_item", {"pad_to": 1}),
        "last": captions([several, one], "random_item", {"pad_to": 1}),
    }
    with serving(pipelines) as daemon:
        for name, texts in ("first", ["a", "b", "cd", "e"]), ("last", ["cd", "e", "a", "b"]):
            batches = read_all(daemon, name)
            seen = set(
                zip(valid_rows(batches, "_id"), map(chr, valid_rows(batches, "txt")[:, 0]), strict=True)
            )
            assert seen == {(i, text) for i, each in enumerate(texts) for text in each}
    assert_mentions(
        refusal(tmp_path, captions([one, several], {"pad_to": 1})), "start the field with random_item"
    )


def test_a_source_that_gives_no_row_is_refused_even_if_bad_samples_are_masked(tmp_path):
    both = [
        records(tmp_path / str(side), [{"image": png(0, side)}] * count) for side, count in ((4, 9), (5, 2))
    ]
    fields = {"image": {"transforms": ["decode_image"]}}
    assert_mentions(
        refusal(tmp_path, recipe(mixture(*both), fields=fields, on_error="mask")), "source 1", "5x5"
    )


def test_class_names_that_differ_are_refused_or_numbered_anew(tmp_path):
    pets = classes_folder(tmp_path / "pets", cat=1, dog=2)
    farm = classes_folder(tmp_path / "farm", cow=3, dog=4, hen=5)
    assert_mentions(refusal(tmp_path, recipe(mixture(pets, farm))), '"cat" in source 0', '"cow" in source 1')
    renamed = mixture(*({**each, "rename": {"label": "y"}} for each in (pets, farm)))
    indexed = {"y": {"transforms": ["class_index"]}}
    assert_mentions(refusal(tmp_path, recipe(renamed, fields=indexed)), "labels: by_name")
    assert_mentions(
        refusal(tmp_path, recipe(mixture(pets, synthetic(), labels="by_name"))), "source 1", "does not name"
    )
    fields = {"image": {"transforms": GREY}, "label": {}}
    pipelines = {
        how: recipe(mixture(pets, farm, labels=how), fields=fields, epochs=2, cache={"decoded": "1MiB"})
        for how in ("by_name", "as_stored")
    }
    pipelines["no labels"] = recipe(mixture(pets, farm), fields={"image": fields["image"]})
    expected = {
        "by_name": (["cat", "dog", "cow", "hen"], {1: 0, 2: 1, 3: 2, 4: 1, 5: 3}),
        "as_stored": ([], {1: 0, 2: 1, 3: 0, 4: 1, 5: 2}),
    }
    with serving(pipelines) as served:
        for how, (names, labels) in expected.items():
            with connect(served, how) as iterator:
                batches = list(iterator)
                assert list(iterator.classes) == names
            pairs = zip(valid_rows(batches)[:, 0, 0, 0], valid_rows(batches, "label"), strict=True)
            assert set(pairs) == set(labels.items())


def test_classes_in_a_column_of_another_name_are_not_mixed_silently(tmp_path):
    def breeds(*names):
        features = {"breed": {"_type": "ClassLabel", "names": names}, "x": {}}
        about = {"huggingface": json.dumps({"info": {"features": features}})}
        columns = {"breed": [0, 1], "x": np.float32([0.5, 1.5])}
        pq.write_table(pa.table(columns, metadata=about), tmp_path / names[0])
        return {"format": "parquet", "path": str(tmp_path / names[0])}

    def warnings(source, feature):
        result = command(tmp_path, "check", recipe(source, fields={feature: {}, "source": {}}))
        assert result.returncode == 0, result.stderr
        return result.stderr

    pets, farm = breeds("cat", "dog"), breeds("cow", "dog")
    renamed = [{**each, "rename": {"breed": "label"}} for each in (pets, farm)]
    clash = '0 is "cat" in source 0 of the mixture, but "cow" in source 1'
    assert clash in refusal(tmp_path, recipe(mixture(*renamed)))
    assert 'a field reads "breed"' in refusal(tmp_path, recipe(mixture(*renamed, labels="by_name")))
    by_name = recipe(mixture(pets, farm, labels="by_name"), fields={"breed": {}})
    assert "no field reads that" in refusal(tmp_path, by_name)
    assert f'if "breed" holds classes, {clash}' in warnings(mixture(pets, farm), "breed")
    assert not warnings(mixture(pets, farm), "x")
    assert not warnings(mixture(pets, pets), "breed")
    assert not warnings(mixture(pets, farm, labels="as_stored"), "breed")


def test_objects_mix_unless_their_coordinates_differ(tmp_path):
    def yolo(name, classes, lines):
        files = {"images/0.png": png(0, 8), "labels/0.txt": lines, "labels/classes.txt": classes}
        return {"format": "yolo", "path": str(write_files(tmp_path / name, files) / "images")}

    pets = yolo("pets", b"cat\ndog\n", b"1 0.5 0.5 1 1\n")
    farm = yolo("farm", b"dog\nhen\n", b"1 0.5 0.5 0.5 0.5\n0 0.25 0.25 0.5 0.5\n")
    padded = {"pad_to": {"size": 2, "value": -1}}
    steps = [{"decode_boxes": {"format": "cxcywh", "unit": "fraction"}}]
    steps += [{"encode_boxes": {"format": "xyxy", "unit": "pixels"}}, padded]
    fields = {
        "image": {"transforms": ["decode_image", {"resize": 8}]},
        "bbox": {"follows": "image", "transforms": steps},
        "label": {"follows": "bbox", "transforms": [padded]},
    }
    with serving({"p": recipe(mixture(pets, farm, labels="by_name"), 2, fields=fields)}) as served:
        (batch,) = read_all(served, "p")
    assert batch["label"].tolist() == [[1, -1], [2, 1]]
    assert batch["bbox"].tolist() == [[[0, 0, 8, 8], [-1] * 4], [[2, 2, 6, 6], [0, 0, 4, 4]]]
    annotations = {
        "images": [{"id": 1, "file_name": "0.png", "width": 8, "height": 8}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    write_files(tmp_path, {"coco.json": json.dumps(annotations).encode()})
    coco = {"format": "coco", "path": str(tmp_path / "coco.json"), "images": pets["path"]}
    assert_mentions(refusal(tmp_path, recipe(mixture(pets, coco), fields=fields)), '"bbox" is in pixels')


def test_columns_are_read_by_their_stored_names(tmp_path):
    pq.write_table(pa.table({"y": [7, 8], "label": [0, 0], "source": ["a", "b"]}), tmp_path / "a.parquet")
    columns = {"format": "parquet", "path": str(tmp_path / "a.parquet"), "rename": {"y": "label"}}
    both = mixture(columns, synthetic(2))
    with serving({"p": recipe(both, 4), "no column": recipe(both, 4, fields={"source": {}})}) as served:
        assert read_all(served, "p")[0]["label"].tolist() == [7, 0, 8, 1]
        assert read_all(served, "no column")[0]["source"].tolist() == [0, 1, 0, 1]


def test_class_index_finds_the_classes_of_all_sources(tmp_path):
    write_files(tmp_path, {"a.csv": b"kind\ndog\nzebra\ncat\n"})
    table = {"format": "table", "path": str(tmp_path / "a.csv"), "rename": {"kind": "label"}, "range": [0, 1]}
    both = mixture(table, records(tmp_path / "b", [{"label": b"hen"}]))
    described = recipe(both, 2, fields={"label": {"transforms": ["class_index"]}})
    with serving({"p": described}) as served, connect(served, "p") as iterator:
        assert list(iterator.classes) == ["cat", "dog", "hen", "zebra"]
        assert next(iterator)["label"].tolist() == [1, 2]


def test_a_bad_sample_is_replaced_from_its_source_and_counts_against_that(tmp_path):
    small = records(tmp_path / "small", [{"label": 0}, {"other": 1}, {"label": 2}, {"label": 3}])
    both = mixture(synthetic(1000), small)
    strict = recipe(both, on_error="mask", max_bad=0.1)
    with serving({"p": recipe(both, on_error="replace", max_bad=0.3), "strict": strict}) as served:
        with pytest.warns(match="source 1 of the mixture"), connect(served, "p") as iterator:
            batches = take(iterator, 10)
        assert joined(batches, "source").tolist() == [0, 1] * 40
        assert set(joined(batches)[1::2]) == {1000, 1002, 1003}
        with pytest.raises(infeedd.DataLossError, match="1 of 4 samples of source 1 are bad"):
            read_all(served, "strict")
    assert_mentions(refusal(tmp_path, strict, "--data"), "1 of 4 samples of source 1 are bad")


def test_a_reload_with_other_weights_keeps_the_cache(tmp_path):
    def configure(weight):
        both = mixture({**classes_folder(tmp_path / "a", x=1), "weight": weight}, photos)
        described = recipe(both, 2, fields={"image": {"transforms": GREY}}, cache={"decoded": "1MiB"})
        return write_config(tmp_path, {"p": described})

    photos, address = classes_folder(tmp_path / "b", x=2), free_port()
    config = configure(1)
    with running(config, metrics=address) as served:
        read_all(served, "p")
        config.write_text(config.read_text().replace("weight: 1", "weight: 3"))
        os.kill(served.pid, signal.SIGHUP)
        wait_until(lambda: metric(address, "infeedd_reloads_total") == 1)
        assert sorted(valid_rows(read_all(served, "p", epochs=2))[:, 0, 0, 0]) == [1, 1, 1, 2]
        assert metric(address, "infeedd_cache_hits_total", cache="decoded") == 4


@pytest.mark.parametrize(
    "shuffle", [False, {"partitions": 2, "window": "2MiB"}], ids=["in order", "partitions"]
)
def test_buckets_are_fetched_in_runs_and_each_host_fetches_its_part(tmp_path, monkeypatch, shuffle):
    count, size = 400, 20_000
    blobs = np.random.default_rng(0).integers(0, 256, (3 * count, size), np.uint8)
    (tmp_path / "bucket").mkdir()
    for number in range(3):
        own = blobs[number * count : (number + 1) * count]
        tar(tmp_path / "bucket" / f"{number}.tar", [(f"{i:03}.blob", b.tobytes()) for i, b in enumerate(own)])
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    with Store(tmp_path / "bucket") as store:
        local = {"format": "webdataset", "path": str(tmp_path / "bucket" / "1.tar")}
        three = mixture(
            store.source("gs", "0.tar", "webdataset"), local, store.source("s3", "2.tar", "webdataset")
        )
        fields = {"blob": {"transforms": [{"pad_to": {"size": 16, "truncate": True}}]}}
        described = {"p": recipe(three, 120, fields=fields, shuffle=shuffle)}
        with serving(described):
            pass  # Indexing fetches everything.
        with serving(described) as served:
            store.reads.clear()
            batches = read_all(served, "p", shard=(1, 2) if shuffle else (0, 1))
        lengths = [end - start for _, start, end in store.reads]
    np.testing.assert_array_equal(joined(batches, "blob"), blobs[joined(batches), :16])
    assert len(set(joined(batches))) == (600 if shuffle else 1200)
    assert 0 < len(lengths) <= (12 if shuffle else 30)
    assert sum(lengths) < (0.65 if shuffle else 1.2) * 2 * count * size


@pytest.mark.parametrize("shuffle", SHUFFLES.values(), ids=SHUFFLES)
def test_explain_finds_a_sample_in_its_sources_epoch(daemon, tmp_path, shuffle):
    name = next(name for name in SHUFFLES if SHUFFLES[name] == shuffle)
    with connect(daemon, name) as iterator:
        ids = joined(take(iterator, 20))
    result = command(
        tmp_path, "explain", recipe(counting(), 16, shuffle=shuffle), "p", "--id=75", "--epoch=4", "--json"
    )
    answer = json.loads(result.stdout)
    assert (answer["source"], answer["epoch"], answer["status"]) == (2, 4, "valid")
    assert 16 * answer["step"] + answer["row"] == np.flatnonzero(ids == 75)[4]


def test_the_builders_check_and_preview_know_it():
    built = infeedd.Pipeline(
        source=sources.mixture(
            [sources.synthetic(30, size=8, weight=3), sources.synthetic(10, size=8, rename={"label": "y"})]
        ),
        batch_size=4,
        fields={"image": [ops.random_flip()]},
    )
    assert_mentions(built.check(), "source 1, synthetic: 10 samples from id 30, 25% of the rows, 1 passes")
    assert_mentions(built.explain(31), "id 31, source 1, epoch 0")
    assert Image.open(io.BytesIO(built.preview().png)).width > 8


def test_a_path_that_is_listed_twice_points_to_mixtures(tmp_path):
    path = records(tmp_path / "a.tfrecord", [{"label": 1}])["path"]
    for paths, is_twice in {(path, str(tmp_path / "*.tfrecord")): True, (path,): False}.items():
        source = {"format": "tfrecord", "path": list(paths)}
        result = command(tmp_path, "check", recipe(source, fields={"label": {}}))
        assert_mentions(result.stdout, "1 sample in 1 file")
        assert (f"{path} more than once" in result.stderr and "format: mixture" in result.stderr) == is_twice


def test_the_first_example_of_the_docs_runs(tmp_path):
    text = block_with("docs/mixtures.md", "format: mixture").text
    write_files(tmp_path, {"photos/cat/0.png": png(1), "web/0.tar": b""})
    tar(tmp_path / "web" / "0.tar", [("0.jpg", png(2))])
    config = write_config(tmp_path, yaml.safe_load(text)["pipelines"])
    with running(config) as served, connect(served, "train") as iterator:
        batch = next(iterator)
    assert np.bincount(batch["source"]).tolist() == [48, 16]
    np.testing.assert_array_equal(batch["image"][:, 0, 0, 0], 2 - batch["source"])
