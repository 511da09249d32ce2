"""The wire contract, seen without the client's Iterator."""

import json
import socket
import subprocess
import sys
import zlib

import grpc
import pytest
from google.protobuf import descriptor_pb2
from grpc_tools import protoc

from infeedd import errors
from infeedd.address import Address
from infeedd.stream import Stream
from infeedd.v1 import infeed_pb2
from infeedd.wire import split_batch
from support import PATIENCE_S, ROOT, pipeline, read_all, serving, synthetic

PROTO = [f"-I{ROOT / 'proto'}", "infeedd/v1/infeed.proto"]
STOCK_CLIENT = """
import collections, json, sys, zlib
import grpc
from infeedd.v1 import infeed_pb2, infeed_pb2_grpc

request = infeed_pb2.ReadRequest(open={"pipeline": "large"}, start_step=1, step_count=int(sys.argv[2]))
with grpc.insecure_channel(sys.argv[1]) as channel:
    first, *rest = infeed_pb2_grpc.InfeedStub(channel).Read(request)
steps = collections.defaultdict(bytes)
for reply in rest:
    steps[reply.batch.step] += reply.batch.data
assert all(len(data) == first.opened.batch_bytes for data in steps.values())
start = first.opened.fields[0].offset
end = start + 8 * 512 * 512 * 3
print(json.dumps([[step, zlib.crc32(data[start:end])] for step, data in steps.items()]))
"""


@pytest.fixture(scope="module")
def daemon():
    # A large batch is over gRPC's default limit on a message.
    with serving({"large": pipeline(synthetic(32, (512, 512))), "small": pipeline(synthetic(80))}) as daemon:
        yield daemon


@pytest.fixture
def call(daemon):
    """Sends requests on Infeed.Stream, closes that side, and returns the replies."""
    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        method = channel.stream_stream("/infeedd.v1.Infeed/Stream", None, infeed_pb2.Reply.FromString)

        def call(*requests):
            raw = [
                r if isinstance(r, bytes) else infeed_pb2.StreamRequest(**r).SerializeToString()
                for r in requests
            ]
            return list(method(iter(raw), timeout=PATIENCE_S))

        yield call


def test_committed_messages_are_current(tmp_path):
    assert protoc.main(["protoc", f"--descriptor_set_out={tmp_path / 'set'}", *PROTO]) == 0
    (current,) = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in current.message_type:
        for field in message.field:
            field.ClearField("json_name")
    committed = descriptor_pb2.FileDescriptorProto.FromString(infeed_pb2.DESCRIPTOR.serialized_pb)
    assert committed == current, "run: protoc -Iproto --python_out=client --pyi_out=client " + PROTO[1]


def test_tensor_data_is_split_off_wherever_it_stands():
    header = infeed_pb2.Batch(step=2**40, offset=300, warnings=["one", "two"])
    data = bytes(range(256)) * 3
    parts = [infeed_pb2.Reply(batch=part).SerializeToString() for part in (header, {"data": data})]
    whole = infeed_pb2.Reply.FromString(b"".join(parts)).SerializeToString()
    unknown_fixed_size_fields = b"\x79" + bytes(8) + b"\x7d" + bytes(4)
    for encoding in (whole, parts[0] + parts[1], parts[1] + unknown_fixed_size_fields + parts[0]):
        assert split_batch(encoding) == (header, data)


@pytest.mark.parametrize(("step_count", "steps"), [(2, [1, 2]), (0, [1, 2, 3])])
def test_stock_client_with_default_settings(daemon, tmp_path, step_count, steps):
    assert protoc.main(["protoc", f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}", *PROTO]) == 0
    (tmp_path / "infeedd" / "__init__.py").touch()
    command = [sys.executable, "-c", STOCK_CLIENT, daemon.address, str(step_count)]
    output = subprocess.check_output(command, cwd=tmp_path, timeout=PATIENCE_S)
    batches = read_all(daemon, "large")
    assert json.loads(output) == [[step, zlib.crc32(batches[step]["image"])] for step in steps]


def test_steps_are_answered_in_the_order_asked(call):
    _, *replies = call({"open": {"pipeline": "small"}, "steps": [7, 2]}, {"steps": [7, 0, 9, 1]})
    assert [reply.batch.step for reply in replies] == [7, 2, 7, 0, 9, 1]


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param([b"\x0a\x7f"], id="not-a-message"),
        pytest.param([{"steps": [0]}], id="no-open"),
        pytest.param([{"open": {"pipeline": "small"}}] * 2, id="two-opens"),
        pytest.param([{"open": {"pipeline": "small"}, "steps": [10]}], id="step-past-the-end"),
        pytest.param([{"open": {"pipeline": "small"}, "steps": [0] * 2000}], id="too-many-steps"),
        pytest.param([{"open": {"pipeline": "small", "block_count": 2, "blocks": [2]}}], id="no-such-block"),
        pytest.param([{"open": {"pipeline": "small", "slot_count": 65}}], id="too-many-slots"),
        pytest.param(
            [{"open": {"pipeline": "small", "shared_memory": True}}, {"release_slots": [0]}],
            id="slot-not-held",
        ),
    ],
)
def test_bad_request_is_refused(call, requests):
    with pytest.raises(grpc.RpcError) as refusal:
        call(*requests)
    assert isinstance(errors.from_rpc(refusal.value), errors.InvalidArgumentError), refusal.value


def test_token_works_once(daemon):
    address = Address.parse(daemon.address)
    stream = Stream.open(address, infeed_pb2.Open(pipeline="small"), "shm", None)
    with socket.socket(socket.AF_UNIX) as handover:
        handover.settimeout(PATIENCE_S)
        handover.connect(f"{address.socket_path}.shm")
        handover.sendall(stream.opened.shared_memory.token)
        assert socket.recv_fds(handover, 1, 1)[1] == []
    stream.close()
