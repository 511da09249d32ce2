"""A random pipeline is refused with a clear message, or gives the same bytes however it is run.

INFEEDD_TEST_PIPELINES is how many are drawn, or a range of seeds such as 200:400.
"""

import contextlib
import itertools
import json
import os
import re
import sys
import threading
from typing import NamedTuple

import numpy as np
import pytest
import yaml

import infeedd
from every_source import write_sources, write_tokenizer
from random_pipelines import Draw
from support import PATIENCE_S, ROOT, connect, run, running, write_config

pytestmark = pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
# So many pipelines share their daemons, and thus their caches and Python workers.
GROUP = 150
SEEDS = range(*map(int, os.environ.get("INFEEDD_TEST_PIPELINES", str(GROUP)).split(":")))
MAX_STEPS = 4
PYTHON = {"executable": sys.executable, "path": str(ROOT / "tests/e2e"), "workers": 2}
FEATURES = """
    tfrecord array_record tfds webdataset parquet arrow table image_folder files coco yolo npy synthetic
    mixture range rename partitions repeats forever drop follows views from_field independent output
    decode_mask decode_bands decode_npy decode_boxes decode_points decode_instances crop_to_boxes
    random_iou_crop sample_frames patchify tokenize class_index python map mixup cutmix decoded seek
    replace one_of rand_augment space_to_depth transpose normalize damaged:fail damaged:mask
    damaged:replace
"""


class Result(NamedTuple):
    batches: list
    states: list
    """From before each batch, and after the last."""
    error: infeedd.Error | None
    layouts: dict


@contextlib.contextmanager
def blaming(draw):
    try:
        yield
    except Exception as error:
        text = yaml.safe_dump(json.loads(json.dumps(draw.pipeline)), sort_keys=False, default_flow_style=None)
        raise AssertionError(f"seed {draw.seed}: {error}\n{text}") from error


def write_lines(path, pipelines, **settings):
    """The pipeline at index i is on line i + 3."""
    lines = [f"  {name}: {json.dumps(each)}" for name, each in pipelines.items()]
    path.write_text("\n".join([f"<<: {json.dumps({'python': PYTHON, **settings})}", "pipelines:", *lines]))
    return path


def assert_clear(message):
    assert len(message.split()) >= 4, message
    assert not re.search(r"\(null\)|internal|\bERROR_|: *$|: :|\"\"", message), message


def refused_on_loading(draws, path):
    """The messages by seed."""
    result = run("check", "-c", write_lines(path, {f"p{draw.seed}": draw.pipeline for draw in draws}))
    if result.returncode not in (0, 2) and len(draws) > 1:
        halves = draws[: len(draws) // 2], draws[len(draws) // 2 :]
        return refused_on_loading(halves[0], path) | refused_on_loading(halves[1], path)
    found = re.findall(rf"^{re.escape(str(path))}:(\d+):\d+: (.*)", result.stderr, re.MULTILINE)
    found = [(draws[int(line) - 3], message) for line, message in found]
    with blaming(draws[0]):
        assert result.returncode == (2 if found else 0), result.stderr
    for draw, message in found:
        with blaming(draw):
            assert_clear(message)
    return {draw.seed: message for draw, message in found}


def read(daemon, draw, steps=MAX_STEPS, **options):
    batches, states, layouts = [], [], {}
    deadline = threading.Timer(PATIENCE_S, daemon.close)
    deadline.start()
    try:
        with connect(daemon, f"p{draw.seed}", **options) as iterator:
            layouts = {name: spec.layout for name, spec in iterator.element_spec.items()}
            states.append(iterator.get_state())
            for batch in itertools.islice(iterator, steps):
                batches.append({name: array.copy() for name, array in batch.items()})
                states.append(iterator.get_state())
    except (infeedd.DataLossError, infeedd.InvalidArgumentError) as error:
        return Result(batches, states, error, layouts)
    finally:
        deadline.cancel()
    return Result(batches, states, None, layouts)


def assert_same(how, batches, error, expected, expected_error):
    for step, (ours, theirs) in enumerate(zip(batches, expected, strict=False)):
        assert list(ours) == list(theirs), how
        for name in sorted(ours):
            have, want = ((array.dtype, array.shape, array.tobytes()) for array in (ours[name], theirs[name]))
            is_same = have == want
            assert is_same, f"{how}: {name} differs in step {step}, whose ids are {theirs['_id']}"
    ends = [(len(batches), type(error)), (len(expected), type(expected_error))]
    assert ends[0] == ends[1], f"{how}: it ends with {error!r}, not {expected_error!r}"


def rows_first(result, names):
    return [
        {name: np.moveaxis(batch[name], result.layouts[name].index("N"), 0) for name in names}
        for batch in result.batches
    ]


def assert_shards_agree(daemon, draw, whole):
    shards = [read(daemon, draw, shard=(i, draw.shards), transport="shm") for i in range(draw.shards)]
    # What these two do depends on the size of the block.
    fields = draw.pipeline["fields"]
    names = [n for n in whole.layouts if not {"flatten", "space_to_batch"} & words(fields.get(n, {}))]
    steps = zip(*(rows_first(shard, names) for shard in shards), strict=False)
    joined = [{name: np.concatenate([block[name] for block in step]) for name in names} for step in steps]
    error = min(shards, key=lambda shard: len(shard.batches)).error
    assert_same("in shards", joined, error, rows_first(whole, names), whole.error)


def compare_runs(draw, plain, fast, middle):
    """Returns what the plain daemon gave."""
    expected = read(plain, draw, transport="shm")
    if expected.error:
        assert_clear(str(expected.error))
        assert re.search(r"sample|record|field|/", str(expected.error)), f"no place is in: {expected.error}"
    result = read(fast, draw, transport="grpc")
    assert_same(
        "with threads, caches and gRPC", result.batches, result.error, expected.batches, expected.error
    )
    if expected.states:
        assert_shards_agree(fast, draw, expected)
        step = draw.seed % max(len(expected.batches), 1)
        result = read(middle, draw, MAX_STEPS - step, state=json.loads(json.dumps(expected.states[step])))
        assert_same(
            f"resumed at {step}", result.batches, result.error, expected.batches[step:], expected.error
        )
    return expected


def look_at(draw, directory):
    """With one of the commands. They start Python workers of their own, which would take too long."""
    if words(draw.pipeline) & {"python", "map", "tokenize"}:
        return
    commands = [
        ["check", "--data"],
        ["preview", "-o", directory / "a.png"],
        ["explain", "--step=0", "--row=1"],
    ]
    name, *flags = commands[draw.seed % len(commands)]
    result = run(name, "-c", write_lines(directory / "one.yaml", {"p": draw.pipeline}), "p", *flags)
    assert result.returncode in (0, 1, 2), f"{name} ends with status {result.returncode}: {result.stderr}"
    if result.returncode:
        assert_clear(result.stderr.splitlines()[-1])


def with_caches(draws, size):
    pipelines = {f"p{draw.seed}": dict(draw.pipeline) for draw in draws}
    for each in pipelines.values():
        each["cache"] = dict.fromkeys(each["cache"], size) if size and "cache" in each else "off"
    return pipelines


def vector_level(directory):
    """The lowest that this CPU has."""
    config = write_config(directory, {})
    levels = ["avx2", "neon", "scalar"]
    return next(level for level in levels if run("check", "-c", config, "--cpu", level).returncode == 0)


def accepted_among(draws, directory):
    refused = refused_on_loading(draws, directory / "all.yaml")
    draws = [draw for draw in draws if draw.seed not in refused]
    configs = [
        (None, {"threads": 1, "cpu": "scalar", "jpeg_decoder": "libjpeg", "io": "pread"}),
        ("2MiB", {"threads": 5}),
        ("64KiB", {"threads": 2, "cpu": vector_level(directory)}),  # Its caches fill.
    ]
    with contextlib.ExitStack() as stack:
        daemons = [
            stack.enter_context(
                running(write_lines(directory / f"{i}.yaml", with_caches(draws, size), **keys))
            )
            for i, (size, keys) in enumerate(configs)
        ]
        for draw in draws:
            with blaming(draw):
                result = compare_runs(draw, *daemons)
                look_at(draw, directory)
            if any(batch["_valid"].any() for batch in result.batches):
                yield draw


def words(value):
    """Every key and text in it."""
    if isinstance(value, dict):
        return set(value).union(*map(words, value.values()))
    if isinstance(value, list):
        return set().union(*map(words, value))
    return {value}


def features(draw):
    return words(draw.pipeline) | {f"damaged:{draw.pipeline.get('on_error', 'fail')}" * draw.is_damaged}


def test_a_pipeline_is_refused_or_has_one_result(tmp_path):
    sound, damaged = write_sources(tmp_path / "sound"), write_sources(tmp_path / "damaged", damaged=True)
    tokenizer = write_tokenizer(tmp_path / "tokenizer.json")
    accepted = []
    for first in range(0, len(SEEDS), GROUP):
        draws = [Draw(seed, sound, damaged, tokenizer) for seed in SEEDS[first : first + GROUP]]
        accepted += accepted_among(draws, tmp_path)
    if len(SEEDS) >= GROUP:  # Fewer are only for looking into a failure.
        assert len(accepted) > len(SEEDS) / 2
        assert set(FEATURES.split()) - set().union(*map(features, accepted)) == set()
