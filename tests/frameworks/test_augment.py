"""The pixel augmentations against timm and torchvision."""

import collections
import random

import numpy as np
import pytest
import torch
from PIL import Image
from timm.data.auto_augment import rand_augment_choices, rand_augment_transform
from timm.data.random_erasing import RandomErasing
from torchvision.transforms import ColorJitter, GaussianBlur, functional

import support
from comparing import assert_same_columns

FILL = (124, 116, 104)
WARPS = ["Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel"]
TONES = [name for name in rand_augment_choices("", increasing=False) if name not in WARPS]
DRAWS = 3000
NOISE = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8)
PICTURES = [
    support.picture(1, 80, 64),
    Image.fromarray(NOISE),
    Image.fromarray(NOISE // 3 + 40),
    Image.new("RGB", (80, 64), (9, 200, 77)),
]


@pytest.fixture(autouse=True)
def seeded_references():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # On busy cores, its threads wait for each other in every small convolution.


def augmented(directory, pictures, transforms, showings):
    """For each transform, an array of [showing, picture, H, W, C]."""
    source = support.write_pictures(directory, pictures)
    size = {"center_crop": {"size": [pictures[0].height, pictures[0].width]}}
    pipelines = {
        f"p{i}": support.pipeline(
            source,
            ["decode_image", size, transform],
            batch_size=len(pictures),
            epochs=showings,
            shuffle=False,
        )
        for i, transform in enumerate(transforms)
    }
    with support.serving(pipelines) as daemon:
        rows = [support.valid_rows(support.read_all(daemon, name)) for name in pipelines]
    return [images.reshape(showings, len(pictures), *images.shape[1:]) for images in rows]


def drawn(directory, picture, transform):
    copies = 50
    (images,) = augmented(directory, [picture] * copies, [transform], DRAWS // copies)
    return images.reshape(DRAWS, *images.shape[2:])


def outcomes(reference, picture, tries=16):
    """Every result of a reference whose only draws are a sign or an order."""
    results = (np.asarray(reference(picture)) for _ in range(tries))
    return np.array(list({result.tobytes(): result for result in results}.values()), int)


def timm_augment(policy, names=None, method="bicubic", fill=FILL):
    if names and "inc1" in policy:
        names = [name + "Increasing" * (name + "Increasing" in rand_augment_choices("")) for name in names]
    settings = {"img_mean": fill, "interpolation": Image.Resampling[method.upper()]}
    return rand_augment_transform(policy, settings, names)


def errors_against_timm(directory, pictures, policy, names, **options):
    """Each output's distance from the closer of timm's results, which differ in a sign."""
    policy = f"rand-n1-p1-{policy}"
    transforms = [{"rand_augment": {"policy": policy, "ops": [name], **options}} for name in names]
    for name, images in zip(names, augmented(directory, pictures, transforms, 4), strict=True):
        for i, picture in enumerate(pictures):
            expected = outcomes(timm_augment(policy, [name], **options), picture)
            for image in images[:, i]:
                yield name, min(np.abs(expected - image), key=np.sum)


@pytest.mark.parametrize("policy", ["m0", "m3", "m9", "m3-inc1", "m9-inc1", "m15-inc1", "m25-mmax30-inc1"])
def test_tone_and_colour_ops_equal_timm(tmp_path, policy):
    for name, error in errors_against_timm(tmp_path, PICTURES, policy, TONES):
        assert error.max() == 0, name


@pytest.mark.parametrize("method", ["bicubic", "bilinear"])
@pytest.mark.parametrize("policy", ["m0", "m9", "m23-mmax30"])
def test_warps_are_within_one_level_of_timm(tmp_path, policy, method):
    for name, error in errors_against_timm(tmp_path, PICTURES, policy, WARPS, method=method):
        assert error.max() <= 1, name
        assert error.mean() < 0.15, name


def test_nearest_warps_pick_the_pixels_that_timm_picks(tmp_path):
    for name, error in errors_against_timm(tmp_path, PICTURES, "m9", WARPS, method="nearest", fill=(1, 2, 3)):
        assert error.any(axis=-1).mean() < 0.005, name


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (9, 1)])
def test_tiny_images_follow_timm(tmp_path, size):
    for name, error in errors_against_timm(tmp_path, [support.picture(2, *size)], "m7", TONES + WARPS):
        assert error.max() <= (name in WARPS), name


@pytest.mark.parametrize(
    ("policy", "names"),
    [
        ("rand-m9-mstd0.5-inc1", None),
        ("rand-m5-n3-p0.8", None),
        ("rand-m7-mstd2-n1-p1-inc1", ["Brightness"]),
        ("rand-m12-mstd101-mmax11-n1-p1", ["SolarizeAdd"]),
        ("rand-m5-mstd1-n1-p1", ["TranslateXRel", "Rotate"]),
    ],
)
def test_rand_augment_draws_as_timm_does(tmp_path, policy, names):
    picture = support.picture(3, 24, 20)

    def traits(images):
        change = np.abs(images.astype(int) - np.asarray(picture))
        means = [part.mean(axis=(1, 2, 3)) for part in (images, images[:, :8, :8], images == FILL, change)]
        # Rounded, since a warp's last bit would split what is one value in timm.
        return np.round(np.stack(means, axis=1) * [0.5, 0.5, 20, 0.5])

    ours = drawn(tmp_path, picture, {"rand_augment": {"policy": policy, **({"ops": names} if names else {})}})
    reference = timm_augment(policy, names)
    assert_same_columns(traits(ours), traits(np.stack([reference(picture) for _ in range(DRAWS)])))


def test_color_jitter_equals_torchvision(tmp_path):
    settings = [{name: [x, x]} for name in ("brightness", "contrast", "saturation") for x in (0, 0.6, 1.37)]
    settings += [{"hue": [x, x]} for x in (-0.5, -0.1, 0, 0.001, 0.23)]
    results = augmented(tmp_path, PICTURES, [{"color_jitter": each} for each in settings], 1)
    for each, images in zip(settings, results, strict=True):
        expected = np.stack([ColorJitter(**each)(picture) for picture in PICTURES])
        np.testing.assert_array_equal(images[0], expected, str(each))


def test_color_jitter_takes_every_order_equally_often(tmp_path):
    picture = support.picture(4, 12, 12)
    settings = {"brightness": [1.3] * 2, "contrast": [0.7] * 2, "saturation": [1.4] * 2, "hue": [0.1] * 2}
    counts = collections.Counter(map(bytes, drawn(tmp_path, picture, {"color_jitter": settings})))
    assert set(counts) == set(map(bytes, outcomes(ColorJitter(**settings), picture, 400).astype(np.uint8)))
    assert len(counts) == 24
    assert all(abs(count - DRAWS / 24) < 4 * np.sqrt(DRAWS / 24) for count in counts.values())


@pytest.mark.parametrize(
    "settings", [{"brightness": 1.5}, {"contrast": 0.4}, {"saturation": [0.2, 0.9]}, {"hue": 0.2}]
)
def test_color_jitter_draws_as_torchvision_does(tmp_path, settings):
    picture = support.picture(5, 6, 6)
    reference = ColorJitter(**settings)
    theirs = np.stack([reference(picture) for _ in range(DRAWS)])
    assert_same_columns(drawn(tmp_path, picture, {"color_jitter": settings})[:, 0, 0], theirs[:, 0, 0])


def test_the_hue_and_grey_of_every_colour_equal_torchvision(tmp_path):
    picture = Image.frombytes("RGB", (4096, 4096), np.arange(1 << 24, dtype="<u4").tobytes(), "raw", "RGBX")
    expected = {"hue": functional.adjust_hue(picture, 0.23), "grey": functional.to_grayscale(picture, 3)}
    source = support.folder(support.write_files(tmp_path, {"class/all.bmp": support.encoded(picture, "BMP")}))
    steps = {"hue": {"color_jitter": {"hue": [0.23, 0.23]}}, "grey": "grayscale"}
    fields = {name: {"from": "image", "transforms": ["decode_image", step]} for name, step in steps.items()}
    (batch,) = support.served_batches(support.pipeline(source, fields=fields, batch_size=1))
    for name in steps:
        assert np.array_equal(batch[name][0], expected[name]), name


def test_solarize_equals_torchvision(tmp_path):
    thresholds = [0, 1, 128, 200, 255]
    results = augmented(tmp_path, PICTURES, [{"solarize": each} for each in thresholds], 1)
    for threshold, images in zip(thresholds, results, strict=True):
        expected = np.stack([functional.solarize(picture, threshold) for picture in PICTURES])
        np.testing.assert_array_equal(images[0], expected, str(threshold))


def test_gaussian_blur_is_within_one_level_of_torchvision(tmp_path):
    settings = [(1, 1), (3, 0.1), (3, 50), (9, 0.3), (9, 0.7), (9, 2), (23, 2), (23, 9), (127, 30)]
    pictures = [*PICTURES, Image.fromarray(NOISE // 128 * 255)]
    steps = [{"gaussian_blur": {"kernel": kernel, "sigma": sigma}} for kernel, sigma in settings]
    for each, images in zip(settings, augmented(tmp_path, pictures, steps, 1), strict=True):
        if each[0] < 100:
            expected = np.stack([GaussianBlur(*each)(picture) for picture in pictures])
        else:  # torchvision's square kernel would take seconds.
            columns = [GaussianBlur((1, each[0]), each[1])(functional.to_tensor(x)) for x in pictures]
            both = GaussianBlur((each[0], 1), each[1])(torch.stack(columns))
            expected = np.rint(both.permute(0, 2, 3, 1).numpy() * 255)
        error = np.abs(images[0].astype(int) - expected)
        assert error.max() <= 1, each
        assert error.mean() < 0.02, each


def test_gaussian_blur_draws_sigma_as_torchvision_does(tmp_path):
    """How a white square spreads tells the sigma. Both axes must have the same."""
    pixels = np.zeros((11, 11, 3), np.uint8)
    pixels[4:7, 4:7] = 255
    picture, reference = Image.fromarray(pixels), GaussianBlur(9)
    ours = drawn(tmp_path, picture, {"gaussian_blur": 9})[..., 0]
    theirs = np.stack([reference(picture) for _ in range(DRAWS // 3)])[..., 0]
    assert_same_columns(ours[:, 5, 2:6], theirs[:, 5, 2:6])
    assert np.abs(ours.astype(int) - ours.transpose(0, 2, 1)).max() <= 1


def boxes(erased):
    rows, columns = erased.any(axis=2), erased.any(axis=1)
    assert (erased == rows[:, :, None] & columns[:, None, :]).all()
    return np.stack([rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1), erased.sum((1, 2))], 1)


@pytest.mark.parametrize(
    ("ours", "theirs", "colour"),
    [
        ({"mode": "const"}, {}, FILL),
        (
            {"probability": 0.9, "area": [0.3, 0.8], "aspect": [0.5, 1], "value": [1, 2, 3]},
            {"probability": 0.9, "min_area": 0.3, "max_area": 0.8, "min_aspect": 0.5, "max_aspect": 1},
            (1, 2, 3),
        ),
    ],
)
def test_random_erase_draws_the_boxes_of_timm(tmp_path, ours, theirs, colour):
    images = drawn(tmp_path, Image.new("RGB", (40, 24)), {"random_erase": ours})
    erased = images.any(axis=-1)
    assert (images[erased] == colour).all()
    expected = RandomErasing(**theirs, device="cpu")(torch.ones(DRAWS, 1, 24, 40))[:, 0].numpy() == 0
    assert_same_columns(boxes(erased), boxes(expected))


def test_random_erase_noise_is_clipped_unit_normal_after_normalizing(tmp_path):
    images = drawn(
        tmp_path, Image.new("RGB", (20, 20)), {"random_erase": {"probability": 1, "mode": "pixel"}}
    )
    noise = images[images.any(axis=-1)]
    normal = np.random.default_rng(0).normal(support.MEAN, support.STD, noise.shape)
    assert_same_columns(noise, np.clip(np.round(normal), 0, 255))
    with_neighbours = np.corrcoef(np.hstack([noise[1:], noise[:-1]]).T)
    assert np.abs(with_neighbours - np.eye(6)).max() < 0.015


def test_the_digest_is_the_same_across_threads_and_cpu_levels(tmp_path):
    transforms = [
        "decode_image",
        {"random_resized_crop": {"size": 61}},
        {"color_jitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}},
        {"rand_augment": "rand-m9-n4-mstd0.5-inc1"},
        {"random_erase": 0.5},
    ]
    pipelines = {"train": support.pipeline(support.write_pictures(tmp_path, PICTURES), transforms, epochs=60)}
    digests = set()
    for threads, cpu in [(1, "scalar"), (4, "scalar"), (3, "auto")]:
        with support.serving(pipelines, threads=threads, cpu=cpu) as daemon:
            digests.add(support.digest(support.read_all(daemon, "train")))
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("transforms", "fact"),
    [
        (["decode_image", {"rand_augment": "rand-m9-w0"}], '"w0" is not supported'),
        (["decode_image", {"rand_augment": "rand-tweights"}], '"tweights" is not supported'),
        (["decode_image", {"rand_augment": "augmix-m3"}], "augmix-m3"),
        (["decode_image", {"rand_augment": "rand-m-3"}], "whole number"),
        (["decode_image", {"rand_augment": "rand-p2"}], "from 0 to 1"),
        (["decode_image", {"rand_augment": {"policy": "rand", "ops": ["Rotat"]}}], "Rotate"),
        (["decode_image", {"rand_augment": {"policy": "rand", "fill": [1, 2]}}], "[red, green, blue]"),
        (["decode_image", {"color_jitter": {"hue": -0.1}}], "at least 0"),
        (["decode_image", {"color_jitter": {"contrast": [2, 1]}}], "[low, high]"),
        (["decode_image", {"random_erase": {"mode": "pixel", "value": 0}}], "takes no value"),
        ([{"decode_image": {"channels": 1}}, "random_erase"], "RGB"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, transforms, fact):
    train = support.pipeline(support.write_pictures(tmp_path, PICTURES[:1]), [*transforms, {"resize": 8}])
    result = support.run_check(tmp_path, {"train": train})
    assert result.returncode != 0
    support.assert_mentions(result.stderr, fact)
