"""`normalize_on_device` without a framework: the wire's contract, `check`, and daemons that ignore it."""

import numpy as np
import pytest

import infeedd
from infeedd.reopenable import Reopenable
from infeedd.stream import Stream
from support import assert_mentions, digest, pipeline, read_all, run_check, serving, synthetic

USUAL = [{"normalize": "imagenet"}, {"cast": "bfloat16"}, {"space_to_depth": 2}, {"transpose": "HWCN"}]
PIPELINES = {
    "usual": pipeline(synthetic(96), USUAL),
    "clipped": pipeline(synthetic(), [*USUAL, {"clip": {"min": 0}}]),
}
ASKING = {"normalize_on_device": True, "timeout": 0}


@pytest.fixture(scope="module")
def daemons():
    with serving(PIPELINES) as first, serving(PIPELINES) as second:
        yield first, second


@pytest.fixture
def old(monkeypatch):
    """A set of the addresses whose daemons do not see the request, as a release before it would not."""
    addresses, really_open = set(), Stream.open

    def open_stream(address, request, *arguments, **options):
        request = type(request).FromString(request.SerializeToString())
        request.normalize_on_device &= address.text not in addresses
        return really_open(address, request, *arguments, **options)

    monkeypatch.setattr(Stream, "open", open_stream)
    return addresses


def test_a_fleets_bytes_and_the_protos_formula_give_the_pipelines_values(daemons):
    with infeedd.Iterator("usual", [each.address for each in daemons], transport="grpc", **ASKING) as batches:
        sent = batches.element_spec["image"].normalization
        k = np.arange(4 * 4 * 12 * 8) // sent.repeat % len(sent.mean)
        for batch, expected in zip(batches, read_all(daemons[0], "usual"), strict=True):
            assert (batch["image"].dtype, batch["image"].shape) == (np.uint8, (4, 4, 12, 8))
            values = (batch["image"].ravel() - np.float32(sent.mean)[k]) * np.float32(sent.scale)[k]
            assert values.astype(sent.dtype).tobytes() == expected["image"].tobytes()


def test_an_iterator_that_began_with_an_old_daemon_keeps_its_types(daemons, old):
    old.add(daemons[0].address)
    with infeedd.Iterator("usual", daemons[0].address, **ASKING) as batches:
        assert batches.element_spec["image"].normalization is None
        reopenable = Reopenable("usual", address=daemons[0].address, **ASKING)
        old.clear()
        batches.reset()
        assert digest(batches) == digest(reopenable.read(0)) == digest(read_all(daemons[0], "usual"))


def test_an_iterator_that_began_with_bytes_refuses_an_old_daemon(daemons, old):
    with infeedd.Iterator("usual", daemons[0].address, **ASKING) as batches:
        reopenable = Reopenable("usual", address=daemons[0].address, **ASKING)
        old.add(daemons[0].address)
        for reopen in (batches.reset, lambda: next(reopenable.read(0))):
            with pytest.raises(infeedd.PipelineChangedError, match="normalize_on_device"):
                reopen()


def test_a_mixed_fleet_never_mixes_types(daemons, old):
    old.add(daemons[0].address)
    try:
        batches = infeedd.Iterator("usual", [each.address for each in daemons], **ASKING)
    except infeedd.PipelineChangedError as error:
        assert_mentions(error, "disagree", "normalize_on_device")
        return
    # The old one answered before the other was asked.
    with batches:
        assert digest(batches) == digest(read_all(daemons[0], "usual"))


def test_check_says_how_each_field_would_be_sent(tmp_path):
    assert_mentions(
        run_check(tmp_path, PIPELINES).stdout,
        "with normalize_on_device: sent as uint8",
        "with normalize_on_device: still sent as bfloat16, since it has arithmetic other than",
    )
