"""Pipelines for each framework's test of `normalize_on_device`. Their last batches end in padding."""

import support

NORMALIZE = {"normalize": "imagenet"}
USUAL = [NORMALIZE, {"cast": "bfloat16"}, {"space_to_depth": 2}]
PADDINGS = [[0, 0], [1, 1], [2, 0], [0, 0]]
SENT_AS_BYTES = {
    "nhwc": {"transforms": USUAL},
    "in place": {"transforms": [NORMALIZE], "fill": -0.0},
    "hwcn": {"transforms": [*USUAL, {"transpose": "HWCN"}], "fill": -1.7},
    "hwnc": {"transforms": [{"transpose": "HWNC"}, NORMALIZE, {"cast": "float16"}], "fill": -0.1},
    "nchw": {
        "transforms": [
            NORMALIZE,
            {"space_to_depth": {"block_size": 2, "order": "torch"}},
            {"transpose": "NCHW"},
        ]
    },
    "flat": {"transforms": [*USUAL, {"transpose": "HWCN"}, "flatten"], "fill": 1000},
    "flat rows": {"transforms": [*USUAL, {"reshape": [-1, 8 * 12 * 3]}]},
    "only a cast": {"transforms": [{"cast": "bfloat16"}], "fill": 0.3},
    "padded first": {
        "transforms": [{"pad": {"paddings": PADDINGS, "value": 7}}, *USUAL, {"transpose": "HWCN"}]
    },
    "reflected": {
        "transforms": [*USUAL, {"pad": {"paddings": PADDINGS, "mode": "reflect"}}, {"reverse": ["C"]}]
    },
    "views": {"views": 3, "transforms": [{"random_crop": [4, 6]}, *USUAL, {"transpose": "VCNHW"}], "fill": 2},
    "flat views": {
        "views": 3,
        "transforms": [{"random_crop": [4, 6]}, *USUAL, {"transpose": "HWVCN"}, "flatten"],
    },
}
SENT_FINISHED = {
    "padded last": {"transforms": [*USUAL, {"pad": {"paddings": PADDINGS}}]},
    "more arithmetic": {"transforms": [NORMALIZE, {"add": 0.1}]},
    "more rows": {"transforms": [NORMALIZE, {"space_to_batch": {"block_shape": [2, 2]}}]},
    "subnormal": {"transforms": [{"normalize": {"mean": 1e-10, "std": 1e30}}]},
}
PIPELINES = {
    f"normalizing {name}": support.pipeline(
        support.synthetic(27, (8, 12)), batch_size=16, fields={"image": field}
    )
    for name, field in (SENT_AS_BYTES | SENT_FINISHED).items()
}
