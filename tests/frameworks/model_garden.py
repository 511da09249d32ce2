"""Model Garden's own input code, without its anchors and without the packages that its models need."""

import importlib
import sys
import types
from pathlib import Path
from unittest import mock

# Where the Makefile installs it, without its dependencies.
FOLDER = Path(sys.prefix, "model-garden")
MAX_OBJECTS = 100
UNUSED = ["tf_keras", "official.vision.configs", "official.vision.ops.augment", "official.vision.ops.anchor"]

if not FOLDER.is_dir():
    raise ImportError(f"{FOLDER} is missing; `make test-frameworks` and `make bench` install it")
sys.path.append(str(FOLDER))
# The real package's __init__.py imports every model.
sys.modules["official.vision"] = types.ModuleType("official.vision")
sys.modules["official.vision"].__path__ = [str(FOLDER / "official/vision")]
sys.modules.update({name: mock.MagicMock() for name in UNUSED})

preprocess_ops = importlib.import_module("official.vision.ops.preprocess_ops")
decoders, retinanet, mask_rcnn = (
    importlib.import_module(f"official.vision.dataloaders.{name}")
    for name in ("tf_example_decoder", "retinanet_input", "maskrcnn_input")
)
del sys.modules["tf_keras"]  # TensorFlow and Keras look for it.


def padded_objects(_anchors, boxes, classes, _attributes):
    """Takes the place of RetinaNet's anchor targets."""
    padded = (preprocess_ops.clip_or_pad_to_fixed_size(x, MAX_OBJECTS, -1) for x in (classes[:, 0], boxes))
    return *padded, {}, None, None


anchor = sys.modules["official.vision.ops.anchor"]
anchor.AnchorLabeler.return_value.label_anchors = padded_objects
anchor.RpnAnchorLabeler.return_value.label_anchors.return_value = None, None


def training_parser(side, scales, *, masks, flip=True, dtype="bfloat16"):
    """RetinaNet's, or with `masks` Mask R-CNN's: a function from a record to its fields."""
    decoder = decoders.TfExampleDecoder(include_mask=masks)
    settings = {
        "output_size": [side, side],
        "min_level": 3,
        "max_level": 7,
        "num_scales": None,
        "aspect_ratios": None,
        "anchor_size": None,
        "aug_rand_hflip": flip,
        "aug_scale_min": scales[0],
        "aug_scale_max": scales[1],
        "dtype": dtype,
    }
    if masks:
        parser = mask_rcnn.Parser(**settings, include_mask=True)
        names = {"boxes": "gt_boxes", "classes": "gt_classes", "masks": "gt_masks"}
    else:
        parser = retinanet.Parser(**settings)
        names = {"boxes": "box_targets", "classes": "cls_targets"}

    def parse(record):
        image, labels = parser.parse_fn(is_training=True)(decoder.decode(record))
        return {"image": image, "image_info": labels["image_info"]} | {k: labels[v] for k, v in names.items()}

    return parse
