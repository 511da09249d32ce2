"""The dataset beside stand-ins that behave as torch_xla 2.9's runtime and ParallelLoader do."""

import queue
import sys
import threading
import warnings
from types import SimpleNamespace

import pytest
from torch.utils.data import DataLoader

import infeedd
from infeedd.torch import Dataset
from support import PATIENCE_S, encoded, folder, picture, pipeline, serving, synthetic, write_files

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


class ParallelLoader:
    """Its thread signals a failure just as it signals the end."""

    def __init__(self, batches):
        self._batches, self._ready, self._exception_queue = batches, queue.Queue(), queue.Queue()

    def _loader_worker(self):
        try:
            for batch in self._batches:
                self._ready.put(batch)
        finally:
            self._ready.put(None)

    def __iter__(self):
        thread = threading.Thread(target=self._loader_worker)
        thread.start()
        yield from iter(lambda: self._ready.get(timeout=PATIENCE_S), None)
        thread.join()
        if not self._exception_queue.empty():
            raise self._exception_queue.get()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    photos = tmp_path_factory.mktemp("photos")
    files = {f"a/{i:02}.png": encoded(picture(i, 8, 8), "PNG") for i in range(24)}
    write_files(photos, files | {"a/20.png": b"damaged"})
    pipelines = {
        "plain": pipeline(synthetic(24), batch_size=8),
        "hwcn": pipeline(synthetic(24), [{"transpose": "HWCN"}], batch_size=8),
        "flat": pipeline(synthetic(24), ["flatten"], batch_size=8),
        "damaged": pipeline(folder(photos), ["decode_image"], batch_size=8, on_error="fail"),
    }
    with serving(pipelines) as running:
        yield running


def pretend(monkeypatch, local=None, spmd=False, **counts):
    """A count that is not given must not be asked for."""
    calls = {name: (lambda count=count: count) for name, count in counts.items()}
    monkeypatch.setitem(sys.modules, "torch_xla.runtime", SimpleNamespace(is_spmd=lambda: spmd, **calls))
    if local:
        monkeypatch.setenv("PJRT_LOCAL_PROCESS_COUNT", local)


@pytest.mark.parametrize("wrap", [lambda dataset: dataset, lambda dataset: DataLoader(dataset, None)])
def test_an_error_in_the_loaders_thread_reaches_the_training_loop(daemon, wrap):
    batches = iter(ParallelLoader(wrap(Dataset("damaged", daemon.address))))
    assert [int(next(batches)["_id"][0]) for _ in range(2)] == [0, 8]
    with pytest.raises(infeedd.Error, match=r"20\.png"):
        next(batches)


def test_check_finished_tells_a_workers_failure_from_the_end(daemon):
    whole, damaged = Dataset("plain", daemon.address), Dataset("damaged", daemon.address)
    for dataset, steps in [(whole, 3), (damaged, 2)]:
        assert sum(1 for _ in ParallelLoader(DataLoader(dataset, None, num_workers=1))) == steps
    whole.check_finished()
    with pytest.raises(infeedd.Error, match="at step 2"):
        damaged.check_finished()


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        ({"local": "4"}, "global_ordinal"),
        ({"local": "1", "world_size": 2}, "global_ordinal"),
        ({"spmd": True, "process_count": 2}, "process_index"),
    ],
)
def test_several_ranks_need_a_shard(daemon, monkeypatch, job, advice):
    pretend(monkeypatch, **job)
    with pytest.raises(infeedd.InvalidArgumentError, match=advice):
        Dataset("plain", daemon.address)
    assert next(iter(Dataset("plain", daemon.address, shard=(1, 2))))["_id"].tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("job", [{}, {"local": "1", "world_size": 1}, {"spmd": True, "process_count": 1}])
def test_one_rank_needs_none(daemon, monkeypatch, job):
    pretend(monkeypatch, **job)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*minibatch")
        assert len(next(iter(Dataset("plain", daemon.address)))["_id"]) == 8


@pytest.mark.parametrize("name", ["hwcn", "flat"])
def test_spmd_warns_of_a_batch_axis_that_is_not_first(daemon, monkeypatch, name):
    pretend(monkeypatch, spmd=True)
    with pytest.warns(UserWarning, match="minibatch.*image is"):
        Dataset(name, daemon.address, shard=(0, 2))
