"""Finding a source's files, and sharing what was found among pipelines and reloads."""

import io
import os
import shutil
import signal
from pathlib import Path

import pytest
import yaml
from PIL import Image

import writers
from support import (
    assert_mentions,
    connect,
    folder,
    free_port,
    joined,
    metric,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    serving,
    wait_until,
    write_config,
)


def image(shade):
    out = io.BytesIO()
    Image.new("RGB", (4, 4), (shade,) * 3).save(out, "PNG", compress_level=0)
    return out.getvalue()


def write(path, shade):
    """An image, or a shard of one. All of a kind have the same size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = image(shade)
    if path.suffix != ".tar":
        path.write_bytes(content)
        return
    writers.tar(path, [("sample.png", content)])


def shards(path, **keys):
    return {"format": "webdataset", "path": str(path), **keys}


def decoding(source):
    feature = "png" if source["format"] == "webdataset" else "image"
    return pipeline(source, ["decode_image"], feature=feature, batch_size=1, epochs=1)


def shades(daemon, name):
    return joined(read_all(daemon, name), "image")[:, 0, 0, 0].tolist()


def reloadable(directory, pipelines):
    address = free_port()
    return running(write_config(directory, pipelines), metrics=address), address


def reload(daemon, address):
    before = metric(address, "infeedd_reloads_total")
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: metric(address, "infeedd_reloads_total") > before)


def times_open(daemon, path):
    """Each copy of a dataset keeps its own descriptor for a shard."""
    return sum(os.path.realpath(fd) == str(path) for fd in Path(f"/proc/{daemon.pid}/fd").iterdir())


def test_pipelines_and_reloads_share_an_unchanged_source(tmp_path):
    data = tmp_path / "data"
    for shade in range(3):
        write(data / f"{shade}.tar", shade)
    pipelines = {"all": decoding(shards(data)), "part": decoding(shards(data, range=[1, 3]))}
    started, address = reloadable(tmp_path, pipelines)
    with started as daemon, connect(daemon, "all") as old:
        next(old)
        for _ in range(3):
            assert (shades(daemon, "all"), shades(daemon, "part")) == ([0, 1, 2], [1, 2])
            assert times_open(daemon, data / "1.tar") == 1
            reload(daemon, address)


@pytest.mark.parametrize("kind", ["image_folder", "files", "webdataset"])
def test_a_reload_notices_every_change_to_the_files(tmp_path, kind):
    data, suffix = tmp_path / "data", ".tar" if kind == "webdataset" else ".png"
    a, b, c, new = (data / f"{name}{suffix}" for name in ("a", "b", "c", "new"))
    files = {"format": "files", "patterns": {"image": f"{data}/*.png"}}
    source = {"image_folder": folder(data), "files": files, "webdataset": shards(data)}[kind]

    def replace_keeping_size_and_date():
        write(new, 5)
        shutil.copystat(b, new)
        new.replace(b)

    write(a, 1)
    write(b, 2)
    started, address = reloadable(tmp_path, {"train": decoding(source)})
    with started as daemon:
        for change, expected in [
            (lambda: None, [1, 2]),
            (lambda: write(c, 3), [1, 2, 3]),
            (a.unlink, [2, 3]),
            (lambda: write(c, 4), [2, 4]),
            (replace_keeping_size_and_date, [5, 4]),
        ]:
            change()
            reload(daemon, address)
            assert shades(daemon, "train") == expected


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    write(tmp_path / "data/a/1.png", 1)
    write(tmp_path / "elsewhere/2.png", 2)
    (tmp_path / "data/a/up").symlink_to("..")
    (tmp_path / "data/b").symlink_to("../elsewhere")
    with serving({"train": decoding(folder(tmp_path / "data"))}) as daemon:
        assert shades(daemon, "train") == [1, 2]


def suggested(path, directory):
    """The source that `inspect` suggests, once `check` has accepted its YAML."""
    result = run("inspect", path, "--yaml")
    assert result.returncode == 0, result.stderr
    (directory / "starter.yaml").write_text(result.stdout)
    checked = run("check", "-c", directory / "starter.yaml")
    assert checked.returncode == 0, checked.stderr
    return yaml.safe_load(result.stdout)["pipelines"]["train"]["source"]


@pytest.mark.parametrize("count", [2, 50])
def test_an_img2dataset_folder_is_read_as_it_is(tmp_path, count):
    data = tmp_path / "data"
    for shade in range(count):
        write(data / f"{shade:05}.tar", shade)
        (data / f"{shade:05}.parquet").write_bytes(b"PAR1" + bytes(range(256)) * 4 + b"PAR1")
        (data / f"{shade:05}_stats.json").write_text('{"count": 1}')
    assert suggested(data, tmp_path) == shards(data)
    with serving({"train": decoding(shards(data))}) as daemon:
        assert shades(daemon, "train") == list(range(count))
    (data / "00001.tar").unlink()  # A shard that was lost must not go unnoticed.
    refused = run_check(tmp_path, {"train": decoding(shards(data))})
    assert refused.returncode != 0
    assert_mentions(refused.stderr, "00001")


def test_inspect_finds_shards_that_alternate_with_other_files(tmp_path):
    for shade in range(40):
        write(tmp_path / f"data/{shade:05}.tar", shade)
        (tmp_path / f"data/{shade:05}.idx").write_text("0 512")
    assert suggested(tmp_path / "data", tmp_path) == shards(tmp_path / "data/*.tar")


@pytest.mark.parametrize("odd", ["\x7f", "\x85", "\x9b", " \u2028 ", "\uffff", '\n\t"\\', "é🙂", "[a]*"])
def test_inspect_writes_any_unicode_path(tmp_path, odd):
    data = tmp_path / f"a{odd}b"
    write(data / "0.tar", 0)
    assert suggested(data, tmp_path) == shards(data)
    (data / os.fsdecode(b"notes\xff")).write_text("skipped, and named in a comment")
    assert suggested(data, tmp_path) == shards(data / "0.tar")


def test_inspect_refuses_a_path_that_yaml_cannot_hold(tmp_path):
    data = tmp_path / os.fsdecode(b"caf\xe9")
    write(data / "0.png", 0)
    refused = run("inspect", data, "--yaml")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert_mentions(refused.stderr, "not UTF-8", "symbolic link", "xe9")
    (tmp_path / "link").symlink_to(data)
    assert suggested(tmp_path / "link", tmp_path) == folder(tmp_path / "link")
