"""Python callables in a Pipeline reach the workers, wherever they were defined."""

import functools
import importlib
import json
import os
import subprocess
import sys
import threading
import types

import numpy as np
import pytest

import infeedd
from infeedd import ops, sources
from support import PATIENCE_S, assert_mentions, serving, write_files

MODULE = """
def shift(image, rng, amount=1, kind=None):
    assert kind in (None, "2", (1, 2)), repr(kind)
    return image + image.dtype.type(amount)
"""

SCRIPT = """
import dataclasses, enum, json, sys
import infeedd, numpy as np, own_steps
print("ran", file=sys.stderr)
TABLE, WORDS = np.arange(256, dtype=np.uint8)[::-1], {"a", "b", "c", "d", "e"}
BY_WORD = dict.fromkeys(WORDS)
BY_WORD["all"] = BY_WORD

class Way(enum.Enum):
    UP = 1

@dataclasses.dataclass
class Noise:
    top: int
    way: Way = Way.UP
    unseeded: object = dataclasses.field(default_factory=np.random.default_rng)
    def __call__(self, image, rng):
        return image ^ rng.integers(0, self.top, image.shape, np.uint8)

def invert(image, rng):
    return TABLE[image] if WORDS < set(BY_WORD) and "x" not in {"p", "q", "r"} else image

steps = [invert, Noise(int(sys.argv[1])), lambda image, rng: own_steps.shift(image, rng, 0)[::-1]]
source = infeedd.sources.synthetic(4, size=4)
pipeline = infeedd.Pipeline(source=source, batch_size=4, fields={"image": steps})
with infeedd.load(pipeline, threads=1, epochs=2, state=json.loads(sys.argv[2])) as batches:
    pixels = next(batches)["image"].tolist()
    outcome = {"hash": batches.identity["pipeline_hash"], "pixels": pixels, "state": batches.get_state()}
    print(json.dumps({**outcome, "rest": [batch["image"].tolist() for batch in batches]}))
"""


def built(*steps, **keys):
    fields = {"image": list(steps), "label": []}
    return infeedd.Pipeline(source=sources.synthetic(4, size=4), batch_size=4, fields=fields, **keys)


def first(config):
    with infeedd.load(config, threads=1) as batches:
        return next(batches)


@pytest.fixture
def shift(tmp_path, monkeypatch):
    (tmp_path / "own_steps.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("own_steps").shift
    del sys.modules["own_steps"]


def test_every_kind_of_callable(shift):
    step = 16
    steps = [
        shift,
        ops.python(shift, amount=2, kind="2"),
        functools.partial(shift, amount=4, kind=(1, 2)),
        ops.python("own_steps:shift", amount=8),
        lambda image, rng: shift(image, rng, step),
        ops.one_of([[ops.python(shift, amount=32)], ops.python(shift, amount=32, probability=1)]),
        ops.python(shift, amount=64, probability=0),
    ]
    np.testing.assert_array_equal(first(built(*steps))["image"], first(built())["image"] + np.uint8(63))


def numbered(*steps, **keys):
    """Its steps get the numbers 0 to 11."""
    return infeedd.Pipeline(source=sources.synthetic(12), batch_size=12, fields={"label": steps}, **keys)


def test_a_function_s_child_never_answers_in_its_place():
    def forks(number, rng):
        statuses = []
        for leave in lambda: sys.exit(3), lambda: 1 / 0, int:
            if (child := os.fork()) == 0:
                return leave()
            statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        return [number, *statuses]

    with infeedd.load(numbered(forks), threads=1) as batches:
        assert next(batches)["label"].tolist() == [[number, 3, 1, 0] for number in range(12)]


def test_arguments_keep_their_numbers():
    arguments = {"table": {1: "a", "2": "b", 0.5: 1e-9}, "limits": [-np.inf, np.nan, "nan"]}
    step = ops.python("user_functions:describe", **arguments)
    with infeedd.load(numbered(step, ops.pad_to(100)), threads=1) as batches:
        assert next(batches)["label"][0].tobytes().rstrip(b"\0").decode() == repr(arguments)
    with pytest.raises(infeedd.InvalidArgumentError, match=r"args\.table: a key must be .* not \(1, 2\)"):
        infeedd.load(numbered(ops.python("user_functions:describe", table={(1, 2): 3})))


@pytest.mark.parametrize("threads", [1, 2])
def test_load_refuses_a_function_that_differs_between_processes(threads):
    with pytest.raises(infeedd.DaemonError, match="in another process"):
        infeedd.load(numbered(lambda number, rng: os.getpid()), threads=threads)


def test_a_function_that_fails_right_after_importing_opencv_runs_again_seeded():
    def late(number, rng):
        if number == 9:
            seeds = sys.modules.setdefault("cv2", types.SimpleNamespace(all=[]))
            seeds.setRNGSeed = seeds.all.append
            if not seeds.all:
                raise infeedd.BadSample("it drew from a generator that was not seeded")
        return number

    with infeedd.load(numbered(late), threads=1) as batches:
        assert next(batches)["label"].tolist() == list(range(12))


def test_map():
    batch = first(built(map=lambda sample, rng: {**sample, "label": sample["label"] + 10}))
    np.testing.assert_array_equal(batch["label"], first(built())["label"] + 10)


def test_to_yaml_names_what_can_be_imported(shift, tmp_path):
    pipeline = built(ops.python(shift, amount=2, kind="2"))
    file = tmp_path / "elsewhere" / "train.yaml"
    file.parent.mkdir()
    file.write_text(pipeline.to_yaml())
    with infeedd.load(file) as from_file, infeedd.load(pipeline) as direct:
        assert from_file.identity == direct.identity
        np.testing.assert_array_equal(next(from_file)["image"], next(direct)["image"])
    assert built(lambda image, rng: image).to_yaml().startswith("# Put <lambda> ")


def run_script(folder, place=0, *, top=8, state=None, script=SCRIPT, module=MODULE):
    """`place` changes all that should not matter: the file, the lines, and the order of sets."""
    write_files(folder, {f"{place}.py": ("\n" * place + script).encode(), "own_steps.py": module.encode()})
    result = subprocess.run(
        [sys.executable, "-B", folder / f"{place}.py", str(top), json.dumps(state)],
        env={**os.environ, "PYTHONHASHSEED": str(place)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "ran\n")
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return run_script(tmp_path_factory.mktemp("script"))


def test_a_script_resumes_in_a_new_process_with_the_same_hash_and_bytes(tmp_path, first_run):
    resumed = run_script(tmp_path, 1, state=first_run["state"])
    assert resumed["hash"] == first_run["hash"]
    assert [resumed["pixels"]] == first_run["rest"] != [first_run["pixels"]]


def test_a_variable_is_carried_and_hashed(tmp_path, first_run):
    without_noise = run_script(tmp_path, top=1)
    assert without_noise["hash"] != first_run["hash"]
    np.testing.assert_array_equal(without_noise["pixels"], 255 - first(built())["image"][:, ::-1])


@pytest.mark.parametrize(
    "edit",
    [
        {"script": SCRIPT.replace("0)[::-1]", "0)[:, ::-1]")},
        {"script": SCRIPT.replace("image ^ rng", "image | rng")},
        {"module": MODULE.replace("image + image", "image * image")},
    ],
    ids=["lambda", "method", "module"],
)
def test_a_change_of_code_changes_the_hash(tmp_path, first_run, edit):
    edited = run_script(tmp_path, **edit)
    assert edited["pixels"] != first_run["pixels"]
    assert edited["hash"] != first_run["hash"]


def test_load_refuses_a_function_that_keeps_its_own_generator():
    own = np.random.default_rng(0)
    with pytest.raises(infeedd.DaemonError, match="<lambda> gave a different result"):
        infeedd.load(built(lambda image, rng: own.permutation(image)))


def test_a_function_that_returns_albumentations_dict_is_told_to_pick_an_array():
    with pytest.raises(infeedd.DaemonError, match="<lambda> returned a dict; return one of its arrays"):
        infeedd.load(built(lambda image, rng: {"image": image}))


def test_code_is_never_sent_to_a_shared_daemon():
    with serving({"train": built().to_dict()["pipelines"]["train"]}) as shared:
        with pytest.raises(infeedd.InvalidArgumentError, match="takes no address"):
            infeedd.Iterator(built(lambda image, rng: image), shared.address)
        with pytest.raises(infeedd.InvalidArgumentError, match="its own daemon"):
            infeedd.load(built(lambda image, rng: image), address=shared.address)


def test_reports_name_functions_as_they_were_written():
    pipeline = built(ops.resize(4), lambda image, rng: image)
    for report in pipeline.check(), pipeline.explain(0):
        (built_in,) = [line for line in report.text.splitlines() if " resize " in line]
        assert f"\n{'    python <lambda>'.ljust(built_in.index('uint8'))}uint8" in report.text


def test_a_failure_in_a_stream_names_the_function_as_it_was_written():
    def picky(number, rng):
        if number == 5:
            raise infeedd.BadSample("five")
        return 1 // (int(number) - 9)

    with infeedd.load(numbered(picky, on_error="mask", max_bad=1), batch_size=6, threads=1) as batches:
        with pytest.warns(infeedd.StreamWarning, match=": picky raised BadSample"):
            next(batches)
        with pytest.raises(infeedd.InvalidArgumentError, match=": picky raised ZeroDivisionError"):
            next(batches)


def test_failures_name_the_function_and_its_line():
    def broken(image, rng):
        return image.no_such_thing

    with pytest.raises(infeedd.DaemonError) as failure:
        built(ops.random_flip(), broken).check()
    assert_mentions(failure.value, "fields.image.transforms[1]", "broken", "return image.no_such_thing")
    assert "pickled" not in str(failure.value)

    with pytest.raises(infeedd.InvalidArgumentError, match=r"transforms\[0\]: .* as <lambda>\(value, rng\)"):
        infeedd.load(built(lambda image: image))

    lock = threading.Lock()
    with pytest.raises(infeedd.InvalidArgumentError, match=r"transforms\[0\]: .* cannot be sent .*lock"):
        infeedd.load(built(lambda image, rng: lock and image))
