"""Each YAML block of the manual loads without a warning, and gives a batch."""

import pytest

from block_kinds import is_run_here, of_kind
from store import Store
from support import connect, run, running
from yaml_blocks import whole_config, write_config


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Store(tmp_path) as store:
        store.token = "token"
        store.stand_in_for_the_clouds(monkeypatch)
        yield


@pytest.mark.parametrize("block", list(filter(is_run_here, of_kind("yaml"))), ids=str)
def test_it_loads_and_gives_a_batch(block, tmp_path):
    config = whole_config(block)
    path = write_config(tmp_path, block.page, config)
    checked = run("check", "-c", path)
    assert (checked.returncode, checked.stderr) == (0, "")
    if "listen" in config:  # Its addresses are not this test's to take.
        return
    with running(path, threads=1) as daemon:
        for name, pipeline in config["pipelines"].items():
            # `check` has taken the page's batch size, which can need gigabytes.
            rows = pipeline["shuffle"]["partitions"] if isinstance(pipeline.get("shuffle"), dict) else 2
            with connect(daemon, name, batch_size=rows) as batches:
                batch = next(batches)
            sent = {name for name, field in pipeline["fields"].items() if field.get("output", True)}
            assert set(batch) == sent | {"_id", "_valid"}
            assert batch["_valid"].all()
