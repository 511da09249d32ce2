"""The scripts of docs/function-examples.md, against the same libraries called directly."""

import dataclasses
import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import infeedd
from infeedd import ops, sources
from infeedd.config.functions import by_pickle
from manual import blocks_of
from support import PATIENCE_S, encoded, picture, write_files

ALBUMENTATIONS, TORCHVISION, AVIF = (block.text for block in blocks_of("docs/function-examples.md", "python"))
# Checked before any test imports it, so that none can reach the network.
assert ALBUMENTATIONS.index('environ["NO_ALBUMENTATIONS_UPDATE"] = "1"') < ALBUMENTATIONS.index("import albu")
SUMMARY = """
import hashlib, json
print(json.dumps([batches.identity, [hashlib.sha256(each.tobytes()).hexdigest() for each in batch.values()]]))
"""
PICTURES = [picture(i, 70 + i, 60) for i in range(8)]


def blocks(seed):
    """A mask whose classes are far apart, so that they can be told from a photo of it."""
    return np.random.default_rng(seed).choice(np.uint8([0, 200]), (4, 4)).repeat(40, 0).repeat(40, 1)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, image in enumerate(PICTURES):
        mask = Image.fromarray(blocks(i))
        files = {
            f"images/{i}.jpg": encoded(mask.convert("RGB"), quality=95),
            f"masks/{i}.png": encoded(mask, "PNG"),
            f"photos/a/{i}.jpg": encoded(image),
            f"avif/{i}.avif": encoded(image, "AVIF"),
        }
        write_files(tmp_path, files)


def defined_by(script):
    """What the script has made when it comes to `load`."""
    names = {"__name__": "__main__"}
    exec(script[: script.index("with infeedd.load")], names)
    return names


def first(pipeline, **options):
    with infeedd.load(pipeline, **options) as batches:
        return next(batches)


@pytest.mark.parametrize(
    "script", [ALBUMENTATIONS, TORCHVISION, AVIF], ids=["albumentations", "torch", "avif"]
)
def test_each_run_prints_its_comment_and_has_the_same_hash_and_bytes(script):
    def outcome(threads):
        text = script.replace("load(pipeline)", f"load(pipeline, threads={threads})") + SUMMARY
        result = subprocess.run(
            [sys.executable, "-c", text], capture_output=True, text=True, timeout=3 * PATIENCE_S, check=False
        )
        # On a busy machine, the daemon warns of a worker that is slow to import.
        assert result.returncode == 0, result.stderr
        printed, summary = result.stdout.splitlines()
        assert [printed] == re.findall(r"print\(.*\)  # (.*)", script)
        return json.loads(summary)

    assert outcome(1) == outcome(2)


def test_albumentations_moves_the_mask_with_the_image():
    pipeline = defined_by(ALBUMENTATIONS)["pipeline"]
    bent, straight = first(pipeline), first(dataclasses.replace(pipeline, map=None))
    assert set(np.unique(bent["mask"])) == {0, 200}
    assert (bent["mask"] != straight["mask"]).mean() > 0.1
    assert ((bent["image"][..., :1] > -0.4) == (bent["mask"] > 0)).mean(axis=(1, 2, 3)).min() > 0.95


def test_workers_do_not_look_for_a_newer_albumentations():
    def is_told(sample, rng):
        return {"label": os.environ.get("NO_ALBUMENTATIONS_UPDATE") == "1"}

    defined_by(ALBUMENTATIONS)
    pipeline = infeedd.Pipeline(source=sources.synthetic(1), batch_size=1, fields={"label": []}, map=is_told)
    assert first(pipeline)["label"].tolist() == [True]


def test_albumentations_without_a_seed_is_refused():
    pipeline = defined_by(re.sub(r".*set_random_seed.*\n", "", ALBUMENTATIONS))["pipeline"]
    with pytest.raises(infeedd.DaemonError, match="distort gave a different result"):
        first(pipeline)


def test_torchvision_gives_what_it_gives_here():
    names = defined_by(TORCHVISION)
    function, pipeline = names["trivial_augment"], names["pipeline"]

    def with_its_seed(sample, rng):
        seed = np.uint64([torch.initial_seed()]).view(np.int64)
        return {"plain": sample["plain"], "image": function(sample["image"], rng), "seed": seed}

    steps = [ops.decode_image(), ops.resize(32)]
    fields = {name: infeedd.field(steps, from_="image") for name in ("plain", "image")}
    fields["seed"] = infeedd.field(from_="label")
    batch = first(dataclasses.replace(pipeline, fields=fields, map=with_its_seed), threads=1)
    assert len(np.unique(batch["seed"])) == 8
    for plain, image, seed in zip(batch["plain"], batch["image"], batch["seed"].view(np.uint64), strict=True):
        torch.manual_seed(int(seed[0]))
        np.testing.assert_array_equal(image, function(plain, None))
    assert (batch["image"] != batch["plain"]).mean() > 0.5


def test_tensors_are_hashed_by_their_content(tmp_path):
    def name(tensor):
        return by_pickle(lambda image, rng: image * tensor, tmp_path)

    tensors = [torch.tensor(value, dtype=torch.bfloat16) for value in (2, 2, 3, [2])]
    same, *others = map(name, tensors)
    assert [each == same for each in others] == [True, False, False]


def test_avif_gives_pillows_pixels_and_a_damaged_file_is_masked(tmp_path):
    names = defined_by(AVIF)
    fields = {"image": [names["decode"], ops.center_crop(60)]}
    files = [(tmp_path / "avif" / f"{i}.avif").read_bytes() for i in range(8)]
    write_files(tmp_path / "avif", {"5.avif": files[5][:-200], "7.avif": b"no picture"})
    with pytest.warns(infeedd.StreamWarning):
        batch = first(dataclasses.replace(names["pipeline"], fields=fields, max_bad=0.5))
    assert np.flatnonzero(~batch["_valid"]).tolist() == [5, 7]
    for i in 0, 2, 4, 6:
        expected = np.asarray(Image.open(io.BytesIO(files[i])))[:, 5 + i // 2 :][:, :60]
        np.testing.assert_array_equal(batch["image"][i], expected)
