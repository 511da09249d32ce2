"""infeedd.ray on a real cluster of three nodes."""

import importlib.util
import itertools
import os
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import infeedd
from support import (
    PATIENCE_S,
    digest,
    free_port,
    joined,
    pipeline,
    read_all,
    serving,
    synthetic,
    wait_until,
    write_config,
)

PIPELINES = {"p": pipeline(synthetic(400), ["random_flip"], shuffle=True, epochs=4)}
CONFIG = {"pipelines": PIPELINES}


@pytest.fixture(scope="module")
def ray(only_loopback, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata servers where it is, even when it reports nothing.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # On any system, this makes Ray take loopback as its address instead of looking for a route out.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.delenv("RAY_ADDRESS", raising=False)
        yield pytest.importorskip("ray")


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """Two modules that only the driver can import. Ray is told to send the first."""
    folder = tmp_path_factory.mktemp("modules")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("sent", "unsent"):
            (folder / f"{name}.py").write_text("def invert(image, rng):\n    return 255 - image\n")
            spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
            patch.setitem(sys.modules, name, importlib.util.module_from_spec(spec))
            spec.loader.exec_module(sys.modules[name])
        yield sys.modules["sent"], sys.modules["unsent"]


@pytest.fixture(scope="module")
def add_node(ray, modules):
    from ray._private.accelerators import get_all_accelerator_resource_names
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    # A count that is given is not detected.
    no_accelerators = {name: 0 for name in get_all_accelerator_resource_names() if name != "GPU"}

    def add_node(**resources):
        node = cluster.add_node(
            node_ip_address="127.0.0.1",
            num_gpus=0,
            resources={**no_accelerators, **resources},
            include_dashboard=False,
        )
        return node.node_id, lambda: cluster.remove_node(node, allow_graceful=False)

    try:
        add_node()
        add_node(feeder=1)
        ray.init(cluster.address, _node_ip_address="127.0.0.1", runtime_env={"py_modules": [modules[0]]})
        os.remove(modules[0].__file__)  # The nodes share this disk, and must use Ray's copy.
        yield add_node
    finally:
        ray.shutdown()
        cluster.shutdown()


pytestmark = pytest.mark.usefixtures("add_node")


@pytest.fixture(scope="module")
def expected():
    with serving(PIPELINES) as daemon:
        return digest(read_all(daemon, "p"))


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def daemon_and_actor(address):
    """The ids of the process that was told to listen there, and of its parent."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = (process / "ns/net").readlink() == Path("/proc/self/ns/net").readlink()
            if is_ours and f"--listen\0{address}\0".encode() in (process / "cmdline").read_bytes():
                return int(process.name), int((process / "stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    raise AssertionError(f"no daemon was started at {address}")


def test_losing_a_node_loses_and_repeats_nothing(ray, add_node, expected, caplog):
    node_id, kill_node = add_node()
    with infeedd.ray.Daemons(CONFIG, threads=1) as daemons:
        assert len(set(daemons.addresses)) == 3
        lost = daemons.addresses[daemons.node_ids.index(node_id)]
        with infeedd.Iterator("p", daemons.addresses, transport="grpc", timeout=0) as batches:
            taken = list(itertools.islice(batches, 50))
            kill_node()
            wait_until(lambda: not listens(lost))
            assert digest([*taken, *batches]) == expected
        assert f"without infeedd at {lost}" in caplog.text
    assert not any(map(listens, daemons.addresses))

    # Ray lists a killed node as alive until it has missed some heartbeats.
    wait_until(lambda: node_id not in [node["NodeID"] for node in ray.nodes() if node["Alive"]], pause=0.2)
    with infeedd.ray.Daemons(CONFIG, threads=1) as daemons:
        assert len(daemons.addresses) == 2


@pytest.mark.parametrize("victim", [0, 1], ids=["daemon", "actor"])
def test_what_is_killed_comes_back_at_the_same_address(expected, victim):
    with infeedd.ray.Daemons(CONFIG, resource="feeder", num_cpus=1) as daemons:
        (address,) = daemons.addresses
        with infeedd.Iterator("p", daemons.addresses, timeout=PATIENCE_S) as batches:
            taken, before = list(itertools.islice(batches, 50)), daemon_and_actor(address)
            os.kill(before[victim], signal.SIGKILL)
            wait_until(lambda: not Path(f"/proc/{before[0]}/exe").exists())
            assert digest([*taken, *batches]) == expected
        assert daemon_and_actor(address)[victim] != before[victim]


def test_forgotten_daemons_stop():
    address = free_port()
    daemons = infeedd.ray.Daemons(CONFIG, resource="feeder", port=int(address.split(":")[1]))
    assert daemons.addresses == [address]
    assert listens(address)
    del daemons
    wait_until(lambda: not listens(address))


def test_an_open_port_still_needs_tls():
    with pytest.raises(infeedd.DaemonError, match="insecure: true"):
        infeedd.ray.Daemons(CONFIG, resource="feeder", metrics="0.0.0.0:7471")


def test_a_resource_that_no_node_has_is_an_error():
    with pytest.raises(infeedd.DaemonError, match='"nothing"'):
        infeedd.ray.Daemons(CONFIG, resource="nothing")


def with_steps(*steps):
    return infeedd.Pipeline(name="p", source=synthetic(), batch_size=8, fields={"image": list(steps)})


@pytest.mark.parametrize("given_as", ["function", "lambda", "file"])
def test_the_users_functions_run_on_every_node(modules, given_as, tmp_path):
    sent = modules[0]
    if given_as == "file":
        steps = [{"python": "sent:invert"}]
        config = write_config(tmp_path, {"p": pipeline(synthetic(), steps)})
    else:
        config = with_steps(
            sent.invert if given_as == "function" else lambda image, rng: sent.invert(image, None)
        )
    with infeedd.load(with_steps()) as batches:
        images = joined(list(batches), "image")
    with infeedd.ray.Daemons(config, threads=1) as daemons:
        assert len(daemons.addresses) > 1
        # Together, they must also agree on the pipeline's hash.
        for addresses in [*daemons.addresses, daemons.addresses]:
            with infeedd.Iterator("p", addresses) as batches:
                np.testing.assert_array_equal(joined(list(batches), "image"), 255 - images)


def test_a_module_that_was_not_sent_is_named_with_the_remedy(modules):
    with pytest.raises(infeedd.DaemonError, match=r"(?s)'unsent'.*py_modules"):
        infeedd.ray.Daemons(with_steps(modules[1].invert), resource="feeder")
