import contextlib
import copy
import gc
import itertools
import json
import warnings

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import infeedd
import normalizing
import support
import views
from infeedd.torch import Dataset

SOURCE = support.synthetic(count=44, size=(8, 12))
FOLD = [{"cast": "bfloat16"}, {"space_to_depth": 2}]
PIPELINES = {
    "eval": support.pipeline(SOURCE, FOLD),
    "train": support.pipeline(SOURCE, FOLD, shuffle=True, epochs="forever"),
    "hwcn": support.pipeline(SOURCE, [*FOLD, {"transpose": "HWCN"}]),
    "flat": support.pipeline(SOURCE, [*FOLD, {"transpose": "HWNC"}, "flatten"]),
    **views.PIPELINES,
    **normalizing.PIPELINES,
    "views of one channel": support.pipeline(
        SOURCE,
        fields={
            "image": {
                "views": 2,
                "transforms": [
                    "random_flip",
                    {"slice": {"end": [None, None, None, None, 1]}},
                    {"squeeze": "C"},
                ],
            }
        },
    ),
}
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}
SPAWN = {"num_workers": 2, "multiprocessing_context": "spawn"}


@pytest.fixture(scope="module")
def daemon():
    with support.serving(PIPELINES) as daemon:
        yield daemon


@pytest.fixture(autouse=True)
def no_stale_loaders():
    """A loader that raised lives on in a cycle, and its destructor fails if a forked worker collects it."""
    gc.collect()


def contents(batches, count=None):
    """Arrays and tensors alike as lists, which compare with ==."""
    return [{name: value.tolist() for name, value in b.items()} for b in itertools.islice(batches, count)]


def expected(daemon, name, count=None, **options):
    with support.connect(daemon, name, **options) as batches:
        return contents(batches, count)


def test_every_loop_over_one_epoch_is_whole(daemon, transport):
    dataset = Dataset("eval", daemon.address, transport=transport)
    first = next(iter(dataset))
    assert [first[name].dtype for name in ("image", "_id", "_valid")] == [
        torch.bfloat16,
        torch.int64,
        torch.bool,
    ]
    assert contents(dataset) == contents(dataset) == expected(daemon, "eval")
    assert (len(dataset), dataset.num_samples, dataset.batch_size) == (6, 44, 8)


def test_an_endless_pipeline_goes_on_from_loop_to_loop(daemon):
    dataset = Dataset("train", daemon.address, seed=3, start_step=2)
    assert contents(dataset, 6) + contents(dataset, 6) == expected(daemon, "train", 14, seed=3)[2:]
    with pytest.raises(TypeError, match="endless"):
        len(dataset)


@pytest.mark.parametrize("shuffle", [True, {"partitions": 1, "window": "1MiB"}])
def test_repeating_a_shuffled_stream_warns(shuffle):
    with support.serving({"p": support.pipeline(support.synthetic(), shuffle=shuffle)}) as daemon:
        dataset = Dataset("p", daemon.address, epochs=2)
        first = contents(dataset)
        with pytest.warns(UserWarning, match="repeats"):
            assert contents(dataset) == first


def test_tensors_lie_in_the_daemons_memory(daemon):
    batch = next(iter(Dataset("eval", daemon.address, transport="shm")))
    with open("/proc/self/maps") as maps:
        shared = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if "memfd:" in line]
    lent = [name for name in batch if any(low <= batch[name].data_ptr() < high for low, high in shared)]
    assert lent == ["image"]  # Small fields are copied, so that keeping them holds no slot.


@pytest.mark.parametrize("workers", [{}, FORK], ids=["direct", "fork"])
def test_held_views_never_change(daemon, workers):
    loader = DataLoader(Dataset("train", daemon.address), batch_size=None, **workers)
    held = [batch["image"][1:] for batch in itertools.islice(loader, 0, 60, 3)]
    assert [view.tolist() for view in held] == [b["image"][1:] for b in expected(daemon, "train", 60)[::3]]


@pytest.mark.parametrize(
    "workers",
    [FORK, FORK | {"persistent_workers": True}, SPAWN | {"persistent_workers": True}],
    ids=["fork", "persistent fork", "persistent spawn"],
)
def test_workers_change_nothing(daemon, workers):
    whole = expected(daemon, "eval")
    dataset = copy.deepcopy(Dataset("eval", daemon.address, start_step=4))
    loader = DataLoader(dataset, batch_size=None, **workers)
    # gRPC is busy in this process while the workers start, as when a job evaluates and trains.
    with support.connect(daemon, "train") as beside:
        before = contents(beside, 2)
        assert contents(loader) == whole[4:]
        assert contents(loader) == whole
        assert before + contents(beside, 30) == expected(daemon, "train", 32)

    assert len(loader) == 6
    with pytest.raises(infeedd.StateError, match="step="):
        dataset.state_dict()
    dataset.load_state_dict(dataset.state_dict(step=2))
    assert contents(loader) == whole[2:]


def test_a_state_is_the_iterators_and_restores_at_another_batch_size(daemon, tmp_path):
    dataset = Dataset("train", daemon.address)
    contents(dataset, 7)
    torch.save(dataset.state_dict(), tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt")

    resumed = Dataset("train", daemon.address, batch_size=5)
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    with support.connect(daemon, "train", batch_size=5, state=state) as reference:
        assert contents(resumed, 3) == contents(reference, 3)
        assert resumed.state_dict() == resumed.state_dict(step=reference.step) == reference.get_state()

    with pytest.raises(infeedd.StateError, match="seed"):
        Dataset("train", daemon.address, seed=9).load_state_dict(state)


def test_a_dataset_pickled_with_its_released_attributes_reads_on(daemon):
    state = dict(vars(Dataset("eval", daemon.address)))
    state["_passes"] = state.pop("_reopenable")
    dataset = Dataset.__new__(Dataset)
    dataset.__setstate__(state)
    assert contents(dataset) == expected(daemon, "eval")


def test_a_state_at_the_end_restores_to_nothing(daemon):
    dataset = Dataset("eval", daemon.address)
    contents(dataset)
    assert dataset.state_dict()["position"] == 44
    assert contents(Dataset("eval", daemon.address, state=dataset.state_dict())) == []


@pytest.mark.parametrize("workers", [{}, FORK], ids=["direct", "fork"])
def test_stateful_data_loader_resumes_exactly(daemon, workers):
    state, seen = None, []
    for count in (3, 1, 5):
        loader = StatefulDataLoader(Dataset("train", daemon.address), batch_size=None, **workers)
        if state:
            loader.load_state_dict(state)
        seen += contents(loader, count)
        state = loader.state_dict()
    assert seen == expected(daemon, "train", 9)


@pytest.mark.parametrize("workers", [{}, FORK], ids=["direct", "fork"])
def test_errors_keep_their_type(tmp_path, workers):
    support.write_files(tmp_path, {"a/broken.jpg": b"not an image"})
    transforms = ["decode_image", {"resize": 8}]
    with support.serving({"p": support.pipeline(support.folder(tmp_path), transforms)}) as daemon:
        with pytest.raises(infeedd.NotFoundError):
            Dataset("other", daemon.address)
        loader = DataLoader(Dataset("p", daemon.address), batch_size=None, **workers)
        with pytest.raises(infeedd.DataLossError, match=r"broken\.jpg"):
            list(loader)


def test_a_forked_worker_passes_warnings_on(tmp_path):
    support.write_files(tmp_path, {"a/broken.jpg": b"not an image"})
    masked = support.pipeline(
        support.folder(tmp_path), ["decode_image", {"resize": 8}], on_error="mask", max_bad=1
    )
    with support.serving({"p": masked}) as daemon, warnings.catch_warnings():
        warnings.simplefilter("error", infeedd.StreamWarning)
        with pytest.raises(infeedd.StreamWarning, match=r"broken\.jpg"):
            list(DataLoader(Dataset("p", daemon.address), batch_size=None, **FORK))


def test_a_pipeline_that_changed_between_loops_is_refused(socket_path):
    with support.serving({"p": PIPELINES["eval"]}, listen=[f"unix:{socket_path}"]):
        dataset = Dataset("p", socket_path)
    with (
        support.serving({"p": PIPELINES["hwcn"]}, listen=[f"unix:{socket_path}"]),
        pytest.raises(infeedd.PipelineChangedError),
    ):
        contents(dataset)


@pytest.mark.parametrize("shard", [(0, 1), ([0, 1], 2)], ids=["one block", "stacked"])
@pytest.mark.parametrize("name", ["eval", "hwcn", "flat"])
def test_restore_undoes_the_layout(daemon, name, shard):
    plain = next(iter(Dataset("eval", daemon.address)))
    dataset = Dataset(name, daemon.address, shard=shard)
    batch = next(iter(dataset))
    assert contents([dataset.restore(batch, channels_first=False)]) == contents([plain])
    assert torch.equal(dataset.restore(batch)["image"], plain["image"].permute(0, 3, 1, 2))


@pytest.mark.parametrize("shard", [(0, 1), ([0, 1], 2)], ids=["one block", "stacked"])
@pytest.mark.parametrize("name", views.PIPELINES)
def test_restore_puts_channels_after_the_views(daemon, name, shard):
    dataset, plain = Dataset(name, daemon.address, shard=shard), views.plain_images(daemon)
    batch = next(iter(dataset))
    np.testing.assert_array_equal(dataset.restore(batch, channels_first=False)["image"], plain)
    np.testing.assert_array_equal(dataset.restore(batch)["image"], plain.transpose(0, 1, 4, 2, 3))


def test_restore_takes_no_axis_of_a_mask_with_views_for_channels(daemon):
    dataset = Dataset("views of one channel", daemon.address)
    assert dataset.restore(next(iter(dataset)))["image"].shape == (8, 2, 8, 12)


def test_ranks_without_a_process_group_are_refused(daemon, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(infeedd.InvalidArgumentError, match="init_process_group"):
        Dataset("eval", daemon.address)
    assert contents(Dataset("eval", daemon.address, shard=(1, 2))) == expected(daemon, "eval", shard=(1, 2))


RANK = """
import json, sys, torch, torch.distributed as dist, infeedd.torch
address, store, rank = sys.argv[1:]
dist.init_process_group("gloo", init_method=f"file://{store}", rank=int(rank), world_size=2)
dataset = infeedd.torch.Dataset("eval", address)
ids, counted = [], 0
for batch in dataset:
    rows = [torch.empty_like(batch["_id"]) for _ in range(2)]
    dist.all_gather(rows, batch["_id"])
    ids.append(torch.cat(rows).tolist())
    valid = batch["_valid"].sum()
    dist.all_reduce(valid)
    counted += int(valid)
print(json.dumps([ids, counted, dataset.state_dict()]))
dist.destroy_process_group()
"""


def test_two_ranks_share_each_global_batch(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(support.python(RANK, daemon.address, tmp_path / "s", r)) for r in (0, 1)]
        outputs = [rank.communicate(timeout=support.PATIENCE_S)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0]
    first, second = (json.loads(output.splitlines()[-1]) for output in outputs)
    assert first == second
    np.testing.assert_array_equal(first[0], [batch["_id"] for batch in expected(daemon, "eval")])
    assert first[1] == 44


@pytest.mark.parametrize("shard", [(0, 1), ([3, 1, 2], 4)])
@pytest.mark.parametrize("name", normalizing.SENT_AS_BYTES | normalizing.SENT_FINISHED)
def test_normalizing_on_the_device_gives_the_daemons_bits(daemon, name, shard):
    plain, asking = (
        Dataset(f"normalizing {name}", daemon.address, shard=shard, timeout=0, normalize_on_device=asks)
        for asks in (False, True)
    )
    for finished, batch in zip(plain, asking, strict=True):
        assert (batch["image"].dtype == torch.uint8) == (name in normalizing.SENT_AS_BYTES)
        image, expected = asking.restore(batch)["image"], plain.restore(finished)["image"]
        assert (image.dtype, image.shape) == (expected.dtype, expected.shape)
        assert torch.equal(image.flatten().view(torch.uint8), expected.flatten().view(torch.uint8))
    assert not batch["_valid"].all()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_pipeline_with_a_torch_type(workers):
    built = infeedd.Pipeline(source=SOURCE, batch_size=8, fields={"image": [infeedd.ops.cast(torch.half)]})
    dataset = Dataset(built)
    gc.collect()
    with infeedd.load(built) as expected:
        loader = DataLoader(dataset, batch_size=None, num_workers=workers)
        for batch, on_host in zip(loader, expected, strict=True):
            assert batch["image"].dtype == torch.float16
            np.testing.assert_array_equal(batch["image"], on_host["image"])
