"""The client's modules still answer to their released names."""

import importlib
import pickle

import pytest

import infeedd
import support
from infeedd.reopenable import Reopenable

RELEASED = {
    "handover": ["Handover"],
    "passes": ["Passes"],
    "roster": ["Addresses", "LOOKUP_INTERVAL_S", "Roster", "listed"],
    "sharing": ["Backlog", "share"],
}

# Version 0.1.0's pickle.dumps(Roster("unix:/a,unix:/b"), 0).
RELEASED_PICKLE = (
    b"ccopy_reg\n_reconstructor\np0\n(cinfeedd.roster\nRoster\np1\nc__builtin__\nobject\np2\nNt"
    b"p3\nRp4\n(dp5\nV_given\np6\n(lp7\nVunix:/a\np8\naVunix:/b\np9\nasV_known\np10\n(dp11\nsV_next"
    b"_lookup\np12\nFinf\nsb."
)


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_path_can_be_the_first_import(module):
    script = f"from infeedd.{module} import {', '.join(RELEASED[module])}; print('imported')"
    with support.python(script) as process:
        assert process.communicate(timeout=support.PATIENCE_S)[0].strip() == "imported"


def test_a_setting_changed_through_a_released_path_takes_effect(monkeypatch):
    monkeypatch.setattr(infeedd.roster, "LOOKUP_INTERVAL_S", 123)
    assert importlib.import_module("infeedd.resolver").LOOKUP_INTERVAL_S == 123


def test_a_released_pickle_opens():
    resolver = pickle.loads(RELEASED_PICKLE)
    assert [address.socket_path for address in resolver.look_up()] == ["/a", "/b"]


def test_a_stream_pickled_under_its_released_name_reads_on():
    with support.serving({"p": support.pipeline(support.synthetic())}) as daemon:
        today = pickle.dumps(Reopenable("p", address=daemon.address), 0)
        released = today.replace(b"infeedd.reopenable\nReopenable", b"infeedd.passes\nPasses")
        assert released != today
        assert [int(batch["_id"][0]) for batch in pickle.loads(released).read(16)] == [16, 24, 32]
