"""Writing TIFFs, and seeing what the daemon makes of each of many files."""

import io
import re

import numpy as np
import tifffile

from support import folder, pipeline, read_all, run_check, serving, valid_rows, write_files

ORIENTATION = 0x112


def tiff(array, **options):
    """`array` is HW or HWC, also when the file is to have planes."""
    if array.ndim == 3 and options.setdefault("planarconfig", "contig") == "separate":
        array = array.transpose(2, 0, 1)
    file = io.BytesIO()
    tifffile.imwrite(file, array, **({"photometric": "minisblack"} | options))
    return file.getvalue()


def with_tags(file, **tags):
    copy = io.BytesIO(file)
    with tifffile.TiffFile(copy) as opened:
        for name, value in tags.items():
            opened.pages.first.tags[name].overwrite(value)
    return copy.getvalue()


def noise(dtype, *shape, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 1000, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def in_folder(directory, files):
    """In their order, and under names that say nothing about the formats."""
    return folder(write_files(directory, {f"{i:04}.jpg": file for i, file in enumerate(files)}))


def assert_decode(directory, cases):
    """Each case is a name for a file, its decoder, and the HWC array that it must give, whole and cropped."""
    groups, pipelines = {}, {}
    for name, (file, decoder, expected) in cases.items():
        groups.setdefault(f"{decoder} {expected.shape}", []).append((name, file, decoder, expected))
    for number, group in enumerate(groups.values()):
        _, files, (decoder, *_), (first, *_) = zip(*group, strict=True)
        source = in_folder(directory / str(number), files)
        # A margin shows an image that comes out too large.
        whole = [decoder, {"center_crop": [side + 2 for side in first.shape[:2]]}]
        part = [decoder, {"center_crop": [side - 2 * (side // 3) for side in first.shape[:2]]}]
        pipelines[f"whole{number}"] = pipeline(source, whole, batch_size=len(files))
        pipelines[f"part{number}"] = pipeline(source, part, batch_size=len(files))
    wrong = []
    with serving(pipelines) as daemon:
        for number, group in enumerate(groups.values()):
            results = [valid_rows(read_all(daemon, f"{kind}{number}")) for kind in ("whole", "part")]
            for (name, _, _, expected), whole, part in zip(group, *results, strict=True):
                top, left = (side // 3 for side in expected.shape[:2])
                middle = expected[top : top + part.shape[0], left : left + part.shape[1]]
                padded = np.pad(expected, [(1, 1), (1, 1), (0, 0)])
                assert whole.dtype == expected.dtype, name
                if not (np.array_equal(whole, padded) and np.array_equal(part, middle)):
                    wrong.append((name, np.abs(whole.astype(float) - padded).max()))
    assert cases
    assert not wrong, wrong


def refusals(directory, good, files, decoder="decode_image", **settings):
    """The reason for each file that `check --data` calls bad."""
    named = {f"{name}.jpg": file for name, file in ({"!first": good} | files).items()}
    recipe = pipeline(folder(write_files(directory / "checked", named)), [decoder, {"center_crop": 1}])
    result = run_check(directory, {"p": recipe}, "--data", **settings)
    reasons = dict(re.findall(r"bad sample: \S*/checked/(\S+)\.jpg: (.*)", result.stdout))
    assert f"read {len(named)} samples: {len(reasons)} bad" in result.stdout, result.stdout + result.stderr
    assert result.returncode == bool(reasons)
    return reasons
