"""What a real Jupyter kernel, and a terminal, show."""

import base64
import contextlib
import gzip
import html.parser
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image

from support import PATIENCE_S, assert_mentions, encoded, picture, write_files
from tfrecords import write_tfrecord

MARKUP = "<img src=x onerror=alert(1)>"
DEFINE = f"""
import infeedd
from infeedd import ops, sources
def darken(image, rng):
    return image // 2
image = [ops.decode_image(), ops.random_resized_crop(32)]
def described(*steps):
    fields = {{{MARKUP!r}: infeedd.field([*image, *steps], from_="image"), "label": []}}
    return infeedd.Pipeline(source=sources.image_folder("photos"), batch_size=4, fields=fields)
pipeline = described()
"""


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            data = dict(attributes)["src"].removeprefix("data:image/png;base64,")
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    photos = {f"photos/{MARKUP}/{i}.jpg": encoded(picture(i, 40, 30)) for i in range(4)}
    return write_files(tmp_path_factory.mktemp("notebook"), photos)


@pytest.fixture(scope="module")
def cell(folder):
    """Runs a cell. Returns its result by MIME type, with what it wrote under "stream"."""
    manager, client = start_new_kernel(cwd=str(folder), env={**os.environ, "IPYTHONDIR": str(folder / "ipy")})

    def run_cell(code):
        shown = {"stream": ""}

        def collect(message):
            shown.update(message["content"].get("data", {}))
            shown["stream"] += message["content"].get("text", "")

        reply = client.execute_interactive(code, output_hook=collect, timeout=PATIENCE_S)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return shown

    try:
        run_cell(DEFINE)
        yield run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


@pytest.mark.parametrize(
    ("call", "tags", "fact"),
    [
        ("check()", ["pre"], "uint8"),
        ("preview()", ["pre", "img"], "4 samples"),
        ("explain(2)", ["pre", "img"], "2.jpg"),
    ],
)
def test_reports_are_displayed_and_names_stay_text(cell, call, tags, fact):
    shown = cell(f"pipeline.{call}")
    page = Page(shown["text/html"])
    assert page.tags == tags
    assert page.text == shown["text/plain"]
    assert_mentions(page.text, MARKUP, fact)
    assert "infeedd-" not in page.text
    assert all(len(each.getcolors(1 << 24)) > 100 for each in page.pictures)


def test_a_function_from_a_cell(cell):
    cell(f"dark, light = (next(infeedd.load(each))[{MARKUP!r}] for each in (described(darken), pipeline))")
    assert cell("bool((dark == light // 2).all())")["text/plain"] == "True"
    cell("def broken(image, rng):\n    return 1 / 0")
    shown = cell("try: described(broken).check()\nexcept infeedd.DaemonError as error: print(error)")
    assert_mentions(shown["stream"], "ZeroDivisionError", "return 1 / 0")


@pytest.fixture(scope="module")
def slow_start(folder):
    """Gives code that waits for a dataset. Sixteen threads read its files, and each read takes 10 ms."""
    library = folder / "slow.so"
    source = Path(__file__).parents[1] / "slow_storage.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    write_tfrecord(folder / "one", [{"label": 1}])
    plain = (folder / "one").read_bytes()
    write_files(folder / "indexing", {f"{i}.tfrecord": plain for i in range(1200)})
    write_files(folder / "unpacking", {f"{i}.tfrecord": gzip.compress(plain) for i in range(500)})
    return lambda doing: (
        f"""
import os, infeedd
from unittest import mock
source = infeedd.sources.tfrecord({str(folder / doing)!r}, index="off")
slow = infeedd.Pipeline(source=source, batch_size=1, fields=dict(label=[]), daemon=dict(io="pread"))
with mock.patch.dict(os.environ, LD_PRELOAD={str(library)!r}, ASAN_OPTIONS="verify_asan_link_order=0"):
    """
    )


def assert_shows_progress_and_wipes_it(text, doing):
    line = rf"\r{doing}: \[[#.]+\] [\d.]+ \w*B of [\d.]+ KiB[^\r\n]*"
    assert re.fullmatch(rf"({line})+\r +\r", text), repr(text)


@pytest.mark.parametrize(
    ("call", "doing"), [("infeedd.load(slow).close()", "indexing"), ("slow.check()", "unpacking")]
)
def test_progress_in_a_notebook(cell, slow_start, call, doing):
    assert_shows_progress_and_wipes_it(cell(slow_start(doing) + call)["stream"], doing)


def test_progress_in_a_terminal_but_not_in_a_log(slow_start):
    command = [sys.executable, "-c", slow_start("indexing") + "infeedd.load(slow).close()"]
    assert subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=True).stderr == b""
    screen, terminal = os.openpty()
    with subprocess.Popen(command, stderr=terminal), open(screen, "rb", buffering=0) as reader:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while more := reader.read(4096):
                shown += more
    assert_shows_progress_and_wipes_it(shown.decode(), "indexing")
