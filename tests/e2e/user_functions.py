"""The functions that tests put into pipelines."""

import io
import os
import random
import signal
import time
from pathlib import Path

import numpy as np

import infeedd

CALLS = []
OWN_GENERATOR = np.random.default_rng()
PROCESS_NUMBER = OWN_GENERATOR.integers(2**62)


def same(value, rng):
    return value


def invert(image, rng):
    return 255 - image


def mirror(image, rng):
    return image[:, ::-1]


def add(image, rng, amount):
    image += amount
    return image


def add_noise(image, rng):
    return image ^ rng.integers(0, 8, image.shape, np.uint8)


def flatten_in_place(image, rng):
    image.resize(image.size)
    return image


def halve(image, rng):
    return image[::2, ::2]


def channels_first(image, rng):
    return image.transpose(2, 0, 1) / np.float32(255)


def decode(content, rng):
    from PIL import Image

    assert type(content) is bytes
    return Image.open(io.BytesIO(content)).convert("RGB")


def decode_or_reject(content, rng):
    try:
        return decode(content, rng)
    except OSError as error:
        raise infeedd.BadSample("Pillow cannot decode it") from error


def reject_some(value, rng):
    if rng.random() < 0.05:
        raise infeedd.BadSample("it drew a low number")
    return value


def backwards(content, rng):
    return content[::-1]


def draws(value, rng):
    spawned = rng.spawn(1)[0]
    return np.array([rng.random(), spawned.random(), random.random(), np.random.random()], np.float32)


def describe(value, rng, **arguments):
    return repr(arguments).encode()


def thread_settings(value, rng):
    np.ones((300, 300)) @ np.ones((300, 300))
    return len(os.listdir("/proc/self/task"))


def pid(value, rng):
    return os.getpid()


def unseeded(value, rng):
    return OWN_GENERATOR.integers(2**62)


def counts(value, rng):
    CALLS.append(1)
    return len(CALLS)


def differs_by_process(value, rng):
    return PROCESS_NUMBER


def nothing(value, rng):
    pass


def divide(by):
    return 1 // by


def misbehave(number, rng, how, mark=None, on=9):
    """Only on one sample. Loading does not try sample 9."""
    if number != on:
        return np.full(2, number)
    if how == "bad":
        raise infeedd.BadSample("too blurry")
    if how == "raise":
        divide(0)
    if how == "hang":
        if mark:
            Path(mark).write_text(str(os.getpid()))
        sum(range(10**11))  # It keeps the GIL, for a bounded time.
    if how == "crash" or (how == "crash once" and not os.path.exists(mark)):
        if mark:
            Path(mark).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "garble":
        os.write(3, b"nonsense")
    return np.full(3 if how == "size" else 2, number, np.int32 if how == "type" else np.int64)


def slow(value, rng, seconds):
    time.sleep(seconds)
    return value


def company(value, rng, folder):
    """How many calls are under way, this one included."""
    mark = Path(folder, str(os.getpid()))
    mark.touch()
    time.sleep(0.01)
    count = len(os.listdir(folder))
    mark.unlink()
    return count


def swell(number, rng):
    return np.zeros(40 << 20 if number == 9 else 4, np.uint8)


def flip_both(sample, rng):
    step = rng.choice([1, -1])
    return {
        "image": sample["image"][:8, :8][:, ::step],
        "mask": sample["mask"][:8, :8][:, ::step],
        "label": step,
    }


def reverse_some(sample, rng, sent):
    return {name: np.flip(sample[name]) if rng.random() < 0.5 else sample[name] for name in sent}


def swap_views(sample, rng):
    return {"image": sample["image"][::-1]}


def rename(sample, rng):
    return {"picture": sample["image"]}


def grow_at_nine(sample, rng):
    return {"image": np.zeros(2 + (sample["image"] == 9), np.int32)}
