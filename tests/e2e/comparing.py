"""Running many chains in one daemon, and comparing samples of two distributions."""

import numpy as np

from support import pipeline, read_all, serving, tfrecord, valid_rows, write_tfrecord


def records(directory, files):
    return tfrecord(write_tfrecord(directory / "records", [{"image": file} for file in files]))


def results(source, chains, **settings):
    """The rows that each chain makes, after decode_image."""
    pipelines = {
        str(i): pipeline(source, ["decode_image", *each], **settings) for i, each in enumerate(chains)
    }
    with serving(pipelines) as daemon:
        return [valid_rows(read_all(daemon, name)) for name in pipelines]


def distance(ours, theirs):
    return np.abs(np.asarray(ours, np.float64) - np.asarray(theirs, np.float64))


def assert_same_frequencies(ours, theirs):
    """A chi-squared test of equally many rows, each distinct row being a class. It allows four deviations."""
    assert len(ours) == len(theirs)
    _, classes = np.unique(np.concatenate([ours, theirs]), axis=0, return_inverse=True)
    a, b = (np.bincount(half, minlength=classes.max() + 1) for half in np.split(classes.ravel(), 2))
    assert np.sum((a - b) ** 2 / (a + b)) < len(a) + 4 * np.sqrt(2 * len(a))


def assert_same_columns(ours, theirs):
    """A Kolmogorov-Smirnov test of each column, at a level of 1 in 10,000."""
    for column, (a, b) in enumerate(zip(np.sort(ours.T), np.sort(theirs.T), strict=True)):
        both = np.concatenate([a, b])
        gap = np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(b)
        assert np.abs(gap).max() < 2.23 * np.sqrt(1 / len(a) + 1 / len(b)), column
