"""`rand_augment` with `flavor: tensorflow`, against the same ops in TensorFlow."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import big_vision
from big_vision import GREY, OPS, WARPS
from comparing import assert_same_columns, assert_same_frequencies, distance, records, results
from support import encoded, picture, tf

pytestmark = pytest.mark.xdist_group("tensorflow")
MAGNITUDES = [0, 7, 10, 15, 28]
# Its levels do not span the range, so that AutoContrast has work to do.
IMAGE = np.asarray(picture(1, 150, 121)) // 4 * 3 + 20


def source_of(directory, image):
    return records(directory, [encoded(Image.fromarray(image), "PNG")])


def augment(**arguments):
    return [{"rand_augment": {"flavor": "tensorflow", **arguments}}]


def alone(directory, cases, **settings):
    chains = [augment(ops=[name], layers=1, magnitude=magnitude) for name, magnitude in cases]
    return zip(cases, results(source_of(directory, IMAGE), chains, **settings), strict=True)


def test_changes_of_colour(tmp_path):
    names = [name for name in OPS if name not in (*WARPS, "Cutout")]
    for (name, magnitude), (ours,) in alone(tmp_path, list(itertools.product(names, MAGNITUDES))):
        # The base of these two may be a level off, and the factor multiplies that.
        blend = max(np.ceil(abs(magnitude * 0.18 - 0.9)), 1)
        allowed = {"AutoContrast": 1, "Color": blend, "Sharpness": blend}.get(name, 0)
        theirs = big_vision.changed(tf.constant(IMAGE), name, magnitude)
        assert distance(ours, theirs).max() <= allowed, (name, magnitude)


def test_contrast_about_the_mean_is_pillows(tmp_path):
    chain = augment(ops=["Contrast"], layers=1, contrast_pivot="mean")
    ((ours,),) = results(source_of(tmp_path, IMAGE), [chain])
    np.testing.assert_array_equal(ours, ImageEnhance.Contrast(Image.fromarray(IMAGE)).enhance(1.9))


def test_warps_go_either_way(tmp_path):
    for (name, magnitude), rows in alone(tmp_path, list(itertools.product(WARPS, [7, 10, 15])), epochs=16):
        theirs = [big_vision.changed(tf.constant(IMAGE), name, magnitude, sign).numpy() for sign in (1, -1)]
        wrong = np.array([[(row != each).any(-1).mean() for each in theirs] for row in rows])
        # A shear puts whole lines halfway between two pixels, where TensorFlow's float32 errors decide.
        allowed = 0 if "Translate" in name else 0.02 if "Shear" in name else 0.005
        assert wrong.min(1).max() <= allowed, (name, magnitude)
        assert set(wrong.argmin(1)) == {0, 1} or (theirs[0] == theirs[1]).all()


def test_cutout_is_a_square_about_any_pixel(tmp_path):
    black = np.zeros((10, 13, 3), np.uint8)
    centers = list(itertools.product(range(10), range(13)))
    theirs = np.stack([big_vision.cut_out(tf.constant(black), 4, center) for center in centers] * 20)
    chain = augment(ops=["Cutout"], layers=1, magnitude=1)
    (ours,) = results(source_of(tmp_path, black), [chain], batch_size=len(theirs), epochs=len(theirs))
    assert set(np.unique(ours)) == {0, GREY}
    assert {row.tobytes() for row in ours} == {row.tobytes() for row in theirs}
    assert_same_frequencies(*(rows[..., 0].reshape(len(rows), -1) for rows in (ours, theirs)))


def test_the_whole_policy_has_tensorflows_distribution(tmp_path):
    def outcomes(image):
        """Of one layer, each with its share of 32."""
        for name in OPS:
            for sign, share in [(1, 1), (-1, 1)] if name in WARPS else [(1, 2)]:
                yield big_vision.changed(image, name, 10, sign), share

    image = np.ascontiguousarray(IMAGE[:48, :112])
    tf.random.set_seed(0)
    theirs = []
    for first, share in outcomes(tf.constant(image)):
        for second, times in outcomes(first):
            theirs += [second.numpy()] * (share * times)
    (ours,) = results(source_of(tmp_path, image), [augment()], batch_size=len(theirs), epochs=len(theirs))

    def measures(rows):
        """Each in a few steps, with a rounding error too small to move many rows across one."""
        rows = rows.astype(np.float32)
        change, is_grey = np.abs(rows - image).mean((1, 2, 3)), (rows == GREY).all(-1)
        sides = [is_grey[:, :24].mean((1, 2)), is_grey[:, :, :56].mean((1, 2))]
        return np.c_[
            rows.mean((1, 2)) // 8, rows.std((1, 2, 3)) // 8, change // 8, np.stack(sides, 1) // 0.07
        ]

    assert_same_columns(measures(ours), measures(np.stack(theirs)))


def test_each_of_the_16_ops_is_as_likely(tmp_path):
    image, magnitude, count = np.ascontiguousarray(IMAGE[:40, :40]), 3, 1600
    chain = augment(layers=1, magnitude=magnitude)
    (rows,) = results(source_of(tmp_path, image), [chain], batch_size=count, epochs=count)
    known = [(name, sign) for name in OPS if name != "Cutout" for sign in (1, -1)]
    theirs = np.stack([big_vision.changed(tf.constant(image), name, magnitude, sign) for name, sign in known])
    frequencies = dict.fromkeys(OPS, 0)
    for row in rows.astype(np.int16):
        wrong = (np.abs(theirs - row) > 1).mean((1, 2, 3))
        frequencies[known[wrong.argmin()][0] if wrong.min() < 0.02 else "Cutout"] += 1
    # Four standard errors.
    assert frequencies == pytest.approx(dict.fromkeys(OPS, count / 16), abs=39)
