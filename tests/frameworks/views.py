"""Fields with views in several layouts, for each framework's `restore`."""

import infeedd
import support

# Three views and three channels, so that no size tells the axes apart.
CROPS = [{"random_crop": [4, 6]}]
ADVICE = infeedd.recommend_layout(
    kernel_size=3, stride=1, input_size=(4, 6), channels=3, rows_per_device=16, has_views=True
)
LAYOUTS = {
    "plain": [],
    "rows last": [{"transpose": "HWCVN"}],
    "views first": [{"transpose": "VCNHW"}],
    "auto": [{"transpose": "auto"}],
    "recommended": ADVICE.transforms,
    "flat": [{"transpose": "HWVCN"}, "flatten"],
}
PIPELINES = {
    f"views {name}": support.pipeline(
        support.synthetic(32, (8, 12)),
        batch_size=16,
        fields={"image": {"views": 3, "transforms": [*CROPS, *steps]}},
    )
    for name, steps in LAYOUTS.items()
}


def plain_images(daemon):
    """The first batch as NVHWC, which the daemon has not transposed."""
    images = support.read_all(daemon, "views plain")[0]["image"]
    assert images.shape == (16, 3, 4, 6, 3)
    assert (images[:, 0] != images[:, 1]).any()
    return images
