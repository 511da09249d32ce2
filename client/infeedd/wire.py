"""Parses a reply without copying its tensor data, which protobuf would copy twice."""

from collections.abc import Iterator

from infeedd.v1 import infeed_pb2

_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_BATCH_TAG = infeed_pb2.Reply.BATCH_FIELD_NUMBER << 3 | _LENGTH_DELIMITED
_DATA_TAG = infeed_pb2.Batch.DATA_FIELD_NUMBER << 3 | _LENGTH_DELIMITED


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 0x80:
        value |= (message[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | message[at] << shift, at + 1


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field's tag, its whole encoding, and its payload."""
    end = 0
    while end < len(message):
        start = end
        tag, payload = _varint(message, start)
        if tag & 7 in _FIXED_SIZES:
            end = payload + _FIXED_SIZES[tag & 7]
        else:
            number, end = _varint(message, payload)
            if tag & 7 == _LENGTH_DELIMITED:
                payload, end = end, end + number
        yield tag, message[start:end], message[payload:end]


def split_batch(reply: bytes) -> tuple[infeed_pb2.Batch, memoryview]:
    """A serialized Reply's Batch without its `data`, and that data as a view into `reply`."""
    header, data = bytearray(), memoryview(b"")
    for reply_tag, _, batch in _fields(memoryview(reply)):
        if reply_tag != _BATCH_TAG:
            continue
        for tag, encoding, payload in _fields(batch):
            if tag == _DATA_TAG:
                data = payload
            else:
                header += encoding
    return infeed_pb2.Batch.FromString(bytes(header)), data
