"""Writes TFRecord files without the slow import of TensorFlow. test_sources.py holds them to its bytes."""

import struct

import google_crc32c


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _feature(value):
    values = value if isinstance(value, list) else [value]
    if not values:
        return b""  # a list of no kind
    if isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, each) for each in values))
    if isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(3, _field(1, b"".join(map(_varint, values))))


def _map(contents):
    return b"".join(_field(1, _field(1, key.encode()) + _field(2, contents[key])) for key in sorted(contents))


def serialized(features, as_lists=()):
    """A tf.Example, or a tf.SequenceExample in which the features named by `as_lists` are feature lists."""
    context = {key: _feature(value) for key, value in features.items() if key not in as_lists}
    lists = {key: b"".join(_field(1, _feature(step)) for step in features[key]) for key in as_lists}
    return _field(1, _map(context)) + (_field(2, _map(lists)) if lists else b"")


def _with_checksum(content):
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def write_tfrecord(path, examples):
    """Takes dicts of bytes, ints, floats or lists of them. Bytes alone are a raw record."""
    with open(path, "wb") as file:
        for features in examples:
            record = features if isinstance(features, bytes) else serialized(features)
            file.write(_with_checksum(struct.pack("<Q", len(record))) + _with_checksum(record))
    return path
