"""Each case has a process of its own, since a clash of native libraries aborts it."""

import os
import signal

import pytest

import infeedd
import support

STREAMS = {
    "jax": "(jax.device_put(batch) for batch in infeedd.Iterator('p', sys.argv[1]))",
    "tensorflow": "infeedd.tensorflow.dataset('p', address=sys.argv[1]).prefetch(2)",
    "torch": "infeedd.torch.Dataset('p', sys.argv[1])",
}


@pytest.fixture(scope="module")
def daemon():
    with support.serving({"p": support.pipeline(support.synthetic(), epochs="forever")}) as daemon:
        yield daemon


def output_of(script, *arguments):
    with support.python(script, *arguments) as process:
        output, _ = process.communicate(timeout=support.PATIENCE_S)
    assert process.returncode == 0
    return output.strip()


@pytest.mark.parametrize("imports", ["infeedd, {}", "{}, infeedd"])
@pytest.mark.parametrize("framework", STREAMS)
def test_streams_beside_a_framework_and_exits_in_mid_stream(daemon, framework, imports, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    script = f"""
import sys, {imports.format(framework)}, infeedd.{framework}
batches = iter({STREAMS[framework]})
print([int(next(batches)["_id"][0]) for _ in range(3)])
"""
    assert output_of(script, daemon.address) == "[0, 8, 16]"


def test_the_client_imports_no_framework_by_itself():
    script = f"""
import sys, numpy, infeedd.convolution
infeedd.convolution.space_to_depth_convolution(
    numpy.ones((3, 3, 1, 1)), stride=2, padding=1, input_size=8, block_size=2
)
print([name for name in {list(STREAMS)} if name in sys.modules])
"""
    assert output_of(script) == "[]"


@pytest.mark.parametrize(
    "batches",
    [
        "infeedd.jax.Iterator('p', address=sys.argv[1:])",
        "infeedd.tensorflow.dataset('p', address=sys.argv[1:]).prefetch(2)",
        "infeedd.torch.Dataset('p', sys.argv[1:])",
        "torch.utils.data.DataLoader(infeedd.torch.Dataset('p', sys.argv[1:]), None, num_workers=1)",
    ],
    ids=["jax", "tensorflow", "torch", "torch-worker"],
)
def test_a_framework_reads_from_several_daemons(daemon, batches, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    script = f"""
import sys, infeedd{", torch" if "torch" in batches else ""}
batches = iter({batches})
print([int(next(batches)["_id"][0]) for _ in range(20)])
"""
    with support.serving({"p": support.pipeline(support.synthetic(), epochs="forever")}) as second:
        assert output_of(script, daemon.address, second.address) == str([0, 8, 16, 24, 32] * 4)


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_tensorflow_exits_while_its_prefetcher_waits_for_a_lost_daemon(fate):
    script = f"""
import os, signal, sys, time, infeedd.tensorflow
batches = iter(infeedd.tensorflow.dataset("p", address=sys.argv[1]).prefetch(100_000))
print(int(next(batches)["_id"][0]))
os.kill(int(sys.argv[2]), signal.{fate})
time.sleep(0.5)
"""
    with infeedd.Daemon(
        {"pipelines": {"p": support.pipeline(support.synthetic(), epochs="forever")}}
    ) as lost:
        try:
            assert output_of(script, lost.address, lost.pid) == "0"
        finally:
            os.kill(lost.pid, signal.SIGKILL)
