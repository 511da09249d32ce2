"""Follows docs/tutorial.md: saves each file that it shows, and runs each `$ python` command, in order.

Its `sh` blocks need root, so a daemon on the same YAML file stands in for the systemd service.
"""

import contextlib
import itertools
import pickle
import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import PATIENCE_S, ROOT, digest, running

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S)


def run_python(folder, *arguments):
    result = subprocess.run(
        [sys.executable, "-B", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """`folder` is the reader's at the end, and `before_service` a copy from before the YAML file."""
    root = tmp_path_factory.mktemp("tutorial")
    done = SimpleNamespace(folder=root / "reader", before_service=root / "before", outputs=[])
    done.folder.mkdir()
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setenv("JAX_PLATFORMS", "cpu")
        for language, text in BLOCKS:
            first, rest = text.split("\n", 1)
            file = done.folder / first.removeprefix("# ")
            if language == "python":
                file.write_text(text)
            elif language == "console":
                printed = run_python(done.folder, *first.removeprefix("$ python ").split())
                done.outputs.append(SimpleNamespace(shown=rest, printed=printed))
            elif language == "yaml":
                shutil.copytree(done.folder, done.before_service)
                shutil.copytree(done.folder / "photos", root / "srv" / "photos")
                file.write_text(text.replace("/srv/", f"{root}/srv/"))
                done.service = stack.enter_context(running(file))
                patch.setenv("INFEEDD_ADDRESS", done.service.address)
            else:
                assert language == "sh"
        yield done


def test_the_commands_print_what_the_page_shows(tutorial):
    assert len(tutorial.outputs) == 5
    for output in tutorial.outputs:
        # The counts depend on the machine's arithmetic.
        shown, printed = (
            re.sub(r": \d+ of 150", ": N of 150", text) for text in (output.shown, output.printed)
        )
        assert re.fullmatch(re.escape(shown).replace(re.escape("...\n"), ".*"), printed, re.S), printed


def test_the_picture_is_the_preview(tutorial):
    shown, made = (
        np.asarray(Image.open(folder / "preview.png").convert("RGB"), float)
        for folder in (ROOT / "docs", tutorial.folder)
    )
    assert shown.shape == made.shape
    # Another Pillow may draw the edges a little differently.
    assert np.abs(shown - made).mean() < 2


def test_the_model_learns(tutorial):
    right = re.search(r"step 300: (\d+) of 150", tutorial.outputs[-1].printed)[1]
    assert int(right) >= 135


def test_resuming_twice_gives_the_weights_of_an_uninterrupted_run(tutorial):
    (tutorial.before_service / "checkpoint.pickle").unlink()
    assert "resuming" not in run_python(tutorial.before_service, "train.py", "300")
    (whole, whole_state), (resumed, resumed_state) = (
        pickle.loads((folder / "checkpoint.pickle").read_bytes())
        for folder in (tutorial.before_service, tutorial.folder)
    )
    assert whole_state == resumed_state
    assert whole_state["position"] == 300 * 16
    assert [each.tobytes() for each in whole] == [each.tobytes() for each in resumed]


@pytest.mark.parametrize("name", ["train", "val"])
def test_the_service_gives_the_same_batches(tutorial, name, monkeypatch):
    monkeypatch.chdir(tutorial.before_service)
    with (
        infeedd.load(runpy.run_path("pipelines.py")[name]) as private,
        infeedd.Iterator(name, tutorial.service.address) as shared,
    ):
        # More than an epoch.
        assert digest(itertools.islice(private, 60)) == digest(itertools.islice(shared, 60))
