"""Asks the program for the names that users depend on.

Each list is a set of lines with one fact each. A compatible build may add lines, but loses none.
"""

import re

import grpc
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from support import connect, free_port, http_get, pipeline, run, serving, synthetic

PIPELINES = {"any": pipeline(synthetic())}
# Their values depend on the configuration, the build or the machine.
OPEN_LABELS = ("pipeline", "version", "cpu", "io")


def output_of(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def key_facts(key, description):
    yield key
    if not description.endswith("(required)"):
        yield f"{key} is optional"
    description, _, default = description.removesuffix(" (required)").partition(" (default ")
    if default:
        yield f"{key} defaults to {default.removesuffix(')')}"
    if choices := re.search(r": (\w+(?:, \w+)+)$", description):
        yield from (f"{key} can be {choice}" for choice in choices[1].split(", "))


def yaml_keys():
    found = set()
    for topic in ("config", "sources", "transforms"):
        for paragraph in output_of("help", topic).strip().split("\n\n"):
            title, *rows = paragraph.splitlines()
            section = f"{topic}: {title.partition(':')[0]}"
            found.add(section)
            for key, _, description in (row.strip().partition(" ") for row in rows):
                found.update(key_facts(f"{section}: {key}", description))
    return found


def flags():
    found = set()
    for command in re.findall(r"^  (\w+)", output_of("--help"), re.MULTILINE):
        found.add(command)
        rows = re.findall(r"^  (?:(-\w), )?(--\S+)( \S)?", output_of(command, "--help"), re.MULTILINE)
        for letter, flag, value in rows:
            found.update(f"{command} {name}{' VALUE' * bool(value)}" for name in (letter, flag) if name)
    return found


def metrics():
    address = free_port()
    with serving(PIPELINES, metrics=address) as daemon, connect(daemon, "any") as batches:
        next(batches)
        page = http_get(address, "/metrics")
    found = {f"{name} is a {kind}" for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", page, re.MULTILINE)}
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", page, re.MULTILINE):
        for label, value in re.findall(r'(\w+)="([^"]*)"', labels):
            found.add(f"{name} has {label}" + ("" if label in OPEN_LABELS else f"={value}"))
    return found


def proto_facts(file: FileDescriptorProto):
    for message in file.message_type:
        yield f"{file.package}.{message.name}"
        for field in message.field:
            kind = field.type_name or FieldDescriptorProto.Type.Name(field.type)
            label = FieldDescriptorProto.Label.Name(field.label)
            oneof = (
                f" in {message.oneof_decl[field.oneof_index].name}" if field.HasField("oneof_index") else ""
            )
            yield f"{file.package}.{message.name}.{field.name} = {field.number}: {label} {kind}{oneof}"
    for service in file.service:
        for call in service.method:
            request = "stream " * call.client_streaming + call.input_type
            reply = "stream " * call.server_streaming + call.output_type
            yield f"{file.package}.{service.name}.{call.name}({request}) returns ({reply})"


def proto():
    with serving(PIPELINES) as daemon, grpc.insecure_channel(daemon.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        services = {f"service {name}" for name in database.get_services()}
        return services | set(proto_facts(database.FindFileContainingSymbol("infeedd.v1.Infeed")))


OF_THE_PROGRAM = {"yaml": yaml_keys, "flags": flags, "metrics": metrics, "proto": proto}
