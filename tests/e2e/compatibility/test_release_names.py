"""Every released key, flag, metric, RPC and Python name is still there. See tests/release."""

import re

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import names
import python_names
from infeedd.v1 import infeed_pb2
from releases import RELEASES
from support import ROOT

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)
CLIENT = ROOT / "client"


def assert_none_lost(released, current):
    assert released
    assert sorted(released - current) == []


@pytest.mark.parametrize("kind", names.OF_THE_PROGRAM)
def test_the_program_keeps_its_names(release, kind):
    assert_none_lost(release.names(kind), names.OF_THE_PROGRAM[kind]())


def test_the_client_keeps_its_api(release):
    assert_none_lost(release.names("python"), python_names.api(CLIENT))


def test_the_client_keeps_its_import_paths(release):
    paths = release.names("import_paths")
    assert_none_lost(paths, {path for path in paths if python_names.find(CLIENT, *path.rsplit(".", 1))})


def test_the_client_keeps_its_messages(release):
    released = {line for line in release.names("proto") if not line.startswith("service ")}
    current = names.proto_facts(FileDescriptorProto.FromString(infeed_pb2.DESCRIPTOR.serialized_pb))
    assert_none_lost(released, set(current))


def step_names(steps):
    for step in steps:
        yield from step_names(step) if isinstance(step, list) else [step] if isinstance(step, str) else step


def test_the_recording_covers_every_transform_format_and_order(release):
    def released(topic):
        return {
            match[1] for line in release.names("yaml") if (match := re.fullmatch(rf"{topic}: (\w+)", line))
        }

    pipelines, recorded = release.config["pipelines"].values(), release.recorded("batches")
    assert list(recorded) == list(release.reads())
    assert list(release.recorded("states")) == release.config["x-states"]
    fields = [field for each in pipelines for field in each["fields"].values()]
    assert {name for field in fields for name in step_names(field.get("transforms", []))} == released(
        "transforms"
    )
    assert {each["source"]["format"] for each in pipelines} == released("sources")

    orders = {
        f"{order}-v1{repeats}"
        for order in ("sequential", "shuffle", "partitions")
        for repeats in ("", "-repeats")
    }
    for streams in (recorded.values(), [saved["state"] for saved in release.recorded("states").values()]):
        assert {re.sub(r"(-window)?-\d+", "", stream["order"]) for stream in streams} >= orders


def test_the_recording_uses_every_key_of_a_pipeline(release):
    pipelines = release.config["pipelines"].values()
    mappings = {
        "a pipeline": pipelines,
        "a field": [field for each in pipelines for field in each["fields"].values()],
        **{
            key: [each[key] for each in pipelines if isinstance(each.get(key), dict)]
            for key in ("shuffle", "cache", "mix")
        },
    }
    used = {
        f"config: {section}: {key}" for section, each in mappings.items() for keys in each for key in keys
    }
    pattern = rf"config: ({'|'.join(mappings)}): \w+"
    assert used == {line for line in release.names("yaml") if re.fullmatch(pattern, line)}
