"""The manual's Python that needs no framework. The rest is in tests/frameworks and tests/cluster."""

import contextlib

import pytest

import infeedd
from block_kinds import is_run_here, python_for
from manual import Block
from python_blocks import check_and_run, check_names, run_block


@contextlib.contextmanager
def given():
    with infeedd.Iterator("train", batch_size=8, epochs="forever", start_step=384) as batches:
        yield {"batches": batches, "state": batches.get_state()}


@pytest.mark.parametrize("block", python_for(None), ids=str)
def test_it_runs_and_prints_what_it_shows(block, tmp_path):
    check_and_run(block, tmp_path, given)


def made_up(text):
    return Block("docs/none.md", 1, "python", text)


@pytest.mark.parametrize(
    "text",
    [
        "infeedd.Iterater('train')",
        "from infeedd import opps",
        "ops.resize(224, filter='area')",
        "f(x=[infeedd.Tls(authority='ca.pem')])",
        "with infeedd.load(p) as batches:\n    batches.state()",
        "batches = infeedd.Iterator('train')\nbatches.set_state()",
    ],
)
def test_a_wrong_name_or_argument_is_found(text):
    with pytest.raises((AttributeError, TypeError, AssertionError)):
        check_names(made_up(text))


@pytest.mark.parametrize("text", ["print(1 + 1)  # 3", ">>> 1 + 1\n3"])
def test_a_wrong_result_is_found(text):
    with pytest.raises(AssertionError):
        run_block(made_up(text), {})


@pytest.mark.parametrize("address", ["feed-1:7470", "unix:/run/infeedd/infeedd.sock", "gs://bucket/a"])
def test_a_block_that_names_an_address_is_not_run(address):
    assert not is_run_here(made_up(f'connect("{address}")'))
