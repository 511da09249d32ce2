"""The transforms. None stands for a key's default."""

# Written by `make generate` from the program's own descriptions. Do not edit.
# ruff: noqa: A001, A002, E501, RUF100
# fmt: off
from typing import Any, Literal

from infeedd.config import builders as b


def decode_image(
    channels: int | None = None,
    *,
    exif: bool | None = None,
    downscale: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Decodes a JPEG, PNG, WebP, BMP, GIF, TIFF, PPM, PGM or PBM to uint8 HWC.

    Args:
        channels: 3 for RGB, 1 for grey (default 3)
        exif: whether to turn the image as its EXIF orientation says (default false)
        downscale: decodes a JPEG at 1/2, 1/4 or 1/8 where the next resize shrinks it that much; changes
            pixels (default false)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_image", "channels", locals())


def decode_bands(
    dtype: b.DType,
    *,
    channels: int | None = None,
    probability: float | None = None,
) -> b.Step:
    """Decodes the values that a TIFF, PNG, PGM or PPM stores, of any depth and in any number of bands, as
    HWC.

    Args:
        dtype: the files' type, or a wider one; float32 takes any: uint8, uint16, int16, int32, float32
        channels: how many bands each file has, alpha included (default 1)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_bands", "dtype", locals())


def decode_mask(
    dtype: b.DType = None,
    *,
    probability: float | None = None,
) -> b.Step:
    """Decodes the palette indices or grey values of a PNG, TIFF, PGM or PBM, as [H, W, 1].

    Args:
        dtype: the type of the result; 16-bit files need uint16: uint8, uint16 (default uint8)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_mask", "dtype", locals())


def decode_npy(
    array: str | None = None,
    *,
    layout: str | None = None,
    probability: float | None = None,
) -> b.Step:
    """Reads a .npy or .npz file, like numpy.load.

    Args:
        array: the array's name, in an .npz file that holds several
        layout: a letter for each stored axis, by default HW, DHW or DHWC; a C is moved to the end
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_npy", "array", locals())


def decode_raw(
    dtype: b.DType,
    *,
    shape: b.Ints | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes bytes as a tensor, like numpy.frombuffer.

    Args:
        dtype: the little-endian type of the elements: bool, uint8, int8, uint16, int16, int32, int64,
            float16, bfloat16, float32, float64
        shape: the shape of a sample; one size may be -1 (default -1)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_raw", "dtype", locals())


def decode_tensor(
    layout: str | None = None,
    *,
    probability: float | None = None,
) -> b.Step:
    """Reads a serialized tensor of numbers, of one string or of a list of strings, like
    tf.io.parse_tensor. Every sample must have the first one's type and rank.

    Args:
        layout: a letter for each stored axis, by default HW, HWC or DHWC; a C is moved to the end
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_tensor", "layout", locals())


def parse_int(
    *,
    probability: float | None = None,
) -> b.Step:
    """Reads a decimal number from text, as in WebDataset's .cls, and gives an int64.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("parse_int", None, locals())


def class_index(
    classes: Any = None,
    *,
    separator: str | None = None,
    probability: float | None = None,
) -> b.Step:
    """Turns a class's name into its number, as an int64, and a list of names into a list of numbers.

    Args:
        classes: the names in order: a list, or a text file with one on each line; by default the
            dataset's sorted distinct values
        separator: what stands between several names in one text; the result is then a list
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("class_index", "classes", locals())


def multi_hot(
    depth: int,
    *,
    probability: float | None = None,
) -> b.Step:
    """Turns a list of classes into a float32 vector, with 1 for each class in it and 0 elsewhere.

    Args:
        depth: the number of classes
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("multi_hot", "depth", locals())


def parse_json(
    path: str | None = None,
    *,
    type: Literal["auto", "int64", "float32", "bool", "text"] | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes a number, a text or a list of either from JSON, as in WebDataset's .json.

    Args:
        path: the keys and list indices that lead to the value, joined by dots; without it, the whole
            text
        type: the type of the values; auto looks at the first samples (default auto)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("parse_json", "path", locals())


def sample_frames(
    count: int,
    *,
    stride: int | None = None,
    start: Literal["random", "center"] | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes a clip from a list of frames or an array. What follows runs on each frame, with one draw.

    Args:
        count: how many frames the clip has
        stride: the distance between the frames that are taken; 2 takes every second frame (default 1)
        start: where the clip lies in the video (default random)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("sample_frames", "count", locals())


def random_item(
    *,
    probability: float | None = None,
) -> b.Step:
    """Draws one item of a list, such as one of an image's captions.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("random_item", None, locals())


def tokenize(
    tokenizer: Any,
    length: int,
    *,
    lower: bool | None = None,
    eos: Literal["sticky", "yes", "none"] | None = None,
    pad_id: Any = None,
    probability: float | None = None,
) -> b.Step:
    """Turns a text into int32 ids, with Hugging Face's tokenizers or SentencePiece.

    Args:
        tokenizer: a model's name on Hugging Face, a tokenizer.json or its folder, or a SentencePiece
            model
        length: the number of ids; a text is cut or padded to it
        lower: puts the text in lower case first (default false)
        eos: whether to add the end token; `sticky` keeps it even when the text is cut, and `yes` does
            not (default sticky)
        pad_id: the id that pads a short text; by default the tokenizer's own
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("tokenize", None, locals())


def size_of(
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives the sizes before the channels, such as [height, width], the length of a list or of bytes, or
    the number of objects.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("size_of", None, locals())


def pad_to(
    size: b.Ints,
    *,
    value: b.Numbers | None = None,
    truncate: bool | None = None,
    text: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Pads images, masks, volumes, lists or raw bytes at their end. What is already larger is left alone.

    Args:
        size: a size for each axis before the channels, or one for all; [count, length] for a list of
            texts
        value: the value of the new elements, such as a mask's ignore value, or one for each channel
            (default 0)
        truncate: also cuts what is larger, at its end (default false)
        text: with `truncate`: never cuts inside a UTF-8 character (default false)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("pad_to", "size", locals())


def random_crop(
    size: b.Ints,
    *,
    foreground: str | None = None,
    foreground_probability: float | None = None,
    ignore: float | None = None,
    max_size: b.Ints | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes a part of an image, a mask or a volume, at a uniformly random position.

    Args:
        size: a size for each axis before the channels, or one for all
        foreground: a mask field; some crops are then made to hold one of its elements that is not 0
        foreground_probability: with `foreground`: the share of crops that must hold such an element
            (default 0.4)
        ignore: with `foreground`: a value besides 0 that does not count as foreground (default 255)
        max_size: draws each side of the crop from `size` up to this, or up to the sample's side if that
            is less
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("random_crop", "size", locals())


def random_scale(
    range: b.Numbers | None = None,
    *,
    step: float | None = None,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Resizes both sides by one random factor, and rounds the new lengths down.

    Args:
        range: the range of the factor, which is drawn uniformly (default [0.5, 2])
        step: if not 0, only factors this far apart are drawn (default 0)
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default true)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("random_scale", "range", locals())


def resize(
    size: b.Ints | None = None,
    *,
    shorter: b.Ints | None = None,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    longer: int | None = None,
    max_longer: int | None = None,
    rounding: Literal["down", "nearest"] | None = None,
    probability: float | None = None,
) -> b.Step:
    """Resizes an image to `size`, or keeps its aspect with `shorter` or `longer`.

    Args:
        size: [height, width], or one number for both
        shorter: instead of `size`: the length of the shorter side, or a list to draw it from
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default true)
        longer: instead of `size`: the length of the longer side
        max_longer: with `shorter`: the image shrinks further if its longer side would pass this
        rounding: how the other side's length is rounded; torchvision rounds down, and big_vision and
            Model Garden to nearest (default down)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("resize", "size", locals())


def center_crop(
    size: b.Ints,
    *,
    rounding: Literal["nearest", "down"] | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes the middle of an image. One that is too small gets a border of zeros.

    Args:
        size: a size for each axis before the channels, or one for all
        rounding: how the offset is rounded; torchvision rounds halves to even, and TensorFlow down
            (default nearest)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("center_crop", "size", locals())


def center_resized_crop(
    size: b.Ints,
    *,
    fraction: float | None = None,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Resizes the central square, as TPU ResNet's evaluation does.

    Args:
        size: [height, width], or one number for both
        fraction: the square's share of the shorter side (default 0.875)
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default true)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("center_resized_crop", "size", locals())


def random_resized_crop(
    size: b.Ints,
    *,
    area: b.Numbers | None = None,
    aspect: b.Numbers | None = None,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    sampler: Literal["torchvision", "tensorflow"] | None = None,
    min_covered: float | None = None,
    boxes: str | None = None,
    tries: int | None = None,
    probability: float | None = None,
) -> b.Step:
    """Resizes a crop of random area and shape, drawn as torchvision or TensorFlow draws it.

    Args:
        size: [height, width], or one number for both
        area: the range of the crop's share of the image (default [0.08, 1])
        aspect: the range of its width over its height (default [0.75, 1.3333333333333333])
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default true)
        sampler: whose distribution the crop has; TensorFlow's favours small crops (default torchvision)
        min_covered: with sampler tensorflow: the share of some box, or without boxes of the image, that
            the crop must hold (default 0.1)
        boxes: with sampler tensorflow: the field of boxes that follows this image
        tries: with sampler tensorflow: the crops that are tried before it takes the whole image
            (default 100)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("random_resized_crop", "size", locals())


def scale_jitter(
    size: b.Ints,
    *,
    range: b.Numbers | None = None,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Fits the image into `size` times a uniform factor, and cuts a window of at most `size`. This is
    Model Garden's resize_and_crop_image without its padding.

    Args:
        size: [height, width], or one number for both
        range: the range of the factor; at 1, the image just fits into `size` (default [0.1, 2])
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default false)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("scale_jitter", "size", locals())


def random_iou_crop(
    boxes: str,
    *,
    scale: b.Numbers | None = None,
    aspect: b.Numbers | None = None,
    overlaps: b.Numbers | None = None,
    tries: int | None = None,
    probability: float | None = None,
) -> b.Step:
    """Takes a part that overlaps some box enough, and drops the boxes whose centre is outside it, as
    torchvision's RandomIoUCrop does. An image stays whole if it has no boxes, or if 100 draws of an
    overlap find no crop.

    Args:
        boxes: the field of boxes that follows this image
        scale: the range of each side's share of the image's (default [0.3, 1])
        aspect: the range of the crop's width over its height (default [0.5, 2])
        overlaps: one is drawn as the IoU that some box must have with the crop; 1 leaves the image
            whole (default [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
        tries: the crops that are tried before another overlap is drawn (default 40)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("random_iou_crop", "boxes", locals())


def random_zoom_out(
    range: b.Numbers | None = None,
    *,
    value: b.Numbers | None = None,
    probability: float | None = None,
    boxes: str | None = None,
) -> b.Step:
    """Puts the image somewhere on a larger canvas, as torchvision's RandomZoomOut does.

    Args:
        range: the range of the factor by which the canvas's sides are longer than the image's (default
            [1, 4])
        value: the canvas's colour: one number, or one for each channel (default 0)
        probability: how often to zoom out (default 0.5)
        boxes: a field of boxes; naming it makes loading check that it follows this image
    """
    return b.step("random_zoom_out", "range", locals())


def random_flip(
    axis: str | None = None,
    *,
    probability: float | None = None,
) -> b.Step:
    """Reverses one axis of a random share of the samples.

    Args:
        axis: D, H or W, or its number in the sample; W is left to right (default W)
        probability: how often to flip (default 0.5)
    """
    return b.step("random_flip", "axis", locals())


def color_jitter(
    brightness: b.Numbers | None = None,
    *,
    contrast: b.Numbers | None = None,
    saturation: b.Numbers | None = None,
    hue: b.Numbers | None = None,
    probability: float | None = None,
) -> b.Step:
    """Changes the colours by random amounts in a random order, as torchvision does.

    Args:
        brightness: the factor's range; x means [1 - x, 1 + x] (default 0)
        contrast: the factor's range; x means [1 - x, 1 + x] (default 0)
        saturation: the factor's range; x means [1 - x, 1 + x] (default 0)
        hue: the range of the turn, in circles; x means [-x, x] (default 0)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("color_jitter", None, locals())


def grayscale(
    *,
    probability: float | None = None,
) -> b.Step:
    """Makes the image grey, and keeps its three channels.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("grayscale", None, locals())


def gaussian_blur(
    kernel: int,
    *,
    sigma: b.Numbers | None = None,
    probability: float | None = None,
) -> b.Step:
    """Blurs the image by a random amount, as torchvision does.

    Args:
        kernel: the odd number of taps along each axis
        sigma: the standard deviation in pixels, or a range to draw it from (default [0.1, 2])
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("gaussian_blur", "kernel", locals())


def solarize(
    threshold: int | None = None,
    *,
    probability: float | None = None,
) -> b.Step:
    """Inverts the bright levels of each channel.

    Args:
        threshold: the lowest level that is inverted, from 0 to 255 (default 128)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("solarize", "threshold", locals())


def rand_augment(
    policy: str | None = None,
    *,
    fill: b.Ints | None = None,
    method: Literal["bicubic", "bilinear", "nearest"] | None = None,
    ops: b.Texts | None = None,
    flavor: Literal["timm", "tensorflow"] | None = None,
    layers: int | None = None,
    magnitude: float | None = None,
    contrast_pivot: Literal["pixel_count", "mean"] | None = None,
    probability: float | None = None,
) -> b.Step:
    """Applies random changes of tone, colour and geometry, as timm or big_vision does.

    Args:
        policy: timm's string, such as rand-m9-mstd0.5-inc1
        fill: with flavor timm: the colour of what a warp uncovers (default [124, 116, 104])
        method: with flavor timm: the warps' filter (default bicubic)
        ops: the only ops to choose among, by the flavor's names for them
        flavor: whose RandAugment to follow; `timm` needs a `policy`, and `tensorflow` is big_vision's
            randaug (default timm)
        layers: with flavor tensorflow: how many ops are applied (default 2)
        magnitude: with flavor tensorflow: the strength of every op (default 10)
        contrast_pivot: with flavor tensorflow: pixel_count keeps big_vision's bug in Contrast, and mean
            corrects it (default pixel_count)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("rand_augment", "policy", locals())


def random_erase(
    probability: float | None = None,
    *,
    area: b.Numbers | None = None,
    aspect: b.Numbers | None = None,
    mode: Literal["auto", "pixel", "const"] | None = None,
    value: b.Ints | None = None,
) -> b.Step:
    """Covers a random box in some images, as timm does.

    Args:
        probability: how often to erase (default 0.5)
        area: the range of the box's share of the image (default [0.02, 0.3333333333333333])
        aspect: the range of its height over its width (default [0.3, 3.3333333333333335])
        mode: `pixel` fills the box with noise, and `const` with one colour; auto is `pixel` unless
            `value` is set (default auto)
        value: the colour for mode `const`; by default ImageNet's mean
    """
    return b.step("random_erase", "probability", locals())


def one_of(
    branches: Any,
    *,
    weights: b.Numbers | None = None,
    probability: float | None = None,
) -> b.Step:
    """Draws one of several lists of sample transforms, and applies it.

    Args:
        branches: a list; each is a transform or a list of them, and [] does nothing
        weights: one for each branch; by default they are all equal
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("one_of", "branches", locals())


def decode_boxes(
    format: Literal["xyxy", "yxyx", "xywh", "cxcywh"],
    unit: Literal["pixels", "fraction"],
    *,
    probability: float | None = None,
) -> b.Step:
    """Reads boxes, and moves them with the image that the field follows. Gives float32 [n, 4], as xyxy in
    that image's pixels.

    Args:
        format: the order of a box's four numbers in the file
        unit: pixels, or fractions of the image's sides
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_boxes", None, locals())


def keep_boxes(
    min_side: float | None = None,
    *,
    min_visible: float | None = None,
    drop_if: str | None = None,
    probability: float | None = None,
) -> b.Step:
    """Drops objects, here and in every field that follows this one.

    Args:
        min_side: the least width and height, in pixels of the final image (default 0)
        min_visible: the least share of a box's area that crops must leave (default 0)
        drop_if: a feature such as iscrowd; an object goes if its entry there is not 0
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("keep_boxes", None, locals())


def encode_boxes(
    format: Literal["xyxy", "yxyx", "xywh", "cxcywh"] | None = None,
    *,
    unit: Literal["pixels", "fraction"] | None = None,
    unpadded: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Writes boxes in the form that the model wants.

    Args:
        format: the order of a box's four numbers (default xyxy)
        unit: pixels, or fractions of the final image's sides (default pixels)
        unpadded: makes them fractions of the part that is not padding, as DETR has them (default false)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("encode_boxes", "format", locals())


def decode_points(
    unit: Literal["pixels", "fraction"],
    *,
    flip_pairs: b.Pairs | None = None,
    format: Literal["xyv", "yxv", "xy", "yx"] | None = None,
    count: int | None = None,
    probability: float | None = None,
) -> b.Step:
    """Reads keypoints, and moves them with the image. Gives float32 [n, k, 3], as x and y in its pixels,
    and visibility.

    Args:
        unit: pixels, or fractions of the image's sides
        flip_pairs: the pairs of points that a flip swaps, such as the left and right eye, counted from
            0
        format: a point's numbers in the file; v is its visibility, and 0 means unlabelled (default xyv)
        count: how many points an object has, if the file lists those of all objects together
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_points", "unit", locals())


def decode_instances(
    *,
    probability: float | None = None,
) -> b.Step:
    """Draws each object's mask from polygons, run lengths or PNGs, and moves it with the image. Gives
    uint8 [n, H, W].

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("decode_instances", None, locals())


def crop_to_boxes(
    size: b.Ints,
    *,
    dtype: b.DType = None,
    probability: float | None = None,
) -> b.Step:
    """Samples each object's mask inside its box, as Mask R-CNN wants it.

    Args:
        size: [height, width], or one number for both
        dtype: float32 keeps the shares at a mask's edge; uint8 rounds them to 0 or 1: float32, uint8
            (default float32)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("crop_to_boxes", "size", locals())


def image_info(
    show_flips: bool | None = None,
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives float32 [4, 2] with the original size, the output size, the scale and the offset, each as (y,
    x).

    Args:
        show_flips: makes the scale of a flipped axis negative; otherwise it describes the flipped
            original (default false)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("image_info", None, locals())


def padding_mask(
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives bool [H, W], which is true where the image is real, and false where it was padded.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("padding_mask", None, locals())


def patchify(
    patch: int,
    max_patches: int,
    *,
    method: Literal["auto", "bilinear", "nearest", "bicubic", "lanczos", "area"] | None = None,
    antialias: bool | None = None,
    value: b.Numbers | None = None,
    flatten: bool | None = None,
    probability: float | None = None,
) -> b.Step:
    """Resizes an image to the largest grid of patches that fits, and lists the patches, as NaFlex does.

    Args:
        patch: the side of a patch, in pixels
        max_patches: the length of the list; the image is resized to fill most of it
        method: the filter; auto is bilinear, or nearest for a mask (default auto)
        antialias: true follows Pillow, false follows tf.image.resize (default true)
        value: the value of the patches that pad the list, or one for each channel (default 0)
        flatten: false keeps a patch's rows, columns and channels as axes (default true)
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("patchify", None, locals())


def patch_rows(
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives int32 [max_patches] with the row of each of patchify's patches in its grid, and 0 for padding.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("patch_rows", None, locals())


def patch_columns(
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives int32 [max_patches] with the column of each of patchify's patches in its grid, and 0 for
    padding.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("patch_columns", None, locals())


def patch_mask(
    *,
    probability: float | None = None,
) -> b.Step:
    """Gives bool [max_patches], which is true for patchify's real patches, and false for padding.

    Args:
        probability: the share of samples that it is applied to (default 1)
    """
    return b.step("patch_mask", None, locals())


python = b.python


def space_to_depth(
    block_size: int,
    *,
    order: Literal["tensorflow", "torch"] | None = None,
    block_frames: int | None = None,
) -> b.Step:
    """Moves each block of pixels into the channels. It takes images, volumes and clips, in any axis order.

    Args:
        block_size: the side of a block
        order: whether the old channel varies fastest (tensorflow) or slowest (torch, as in
            pixel_unshuffle) (default tensorflow)
        block_frames: the length of a block in a clip's time; by default block_size
    """
    return b.step("space_to_depth", "block_size", locals())


def depth_to_space(
    block_size: int,
    *,
    order: Literal["tensorflow", "torch"] | None = None,
    block_frames: int | None = None,
) -> b.Step:
    """Spreads the channels out into blocks of pixels. It takes images, volumes and clips, in any axis
    order.

    Args:
        block_size: the side of a block
        order: whether the old channel varies fastest (tensorflow) or slowest (torch, as in
            pixel_unshuffle) (default tensorflow)
        block_frames: the length of a block in a clip's time; by default block_size
    """
    return b.step("depth_to_space", "block_size", locals())


def space_to_batch(
    block_shape: b.Ints,
    *,
    paddings: b.Pairs | None = None,
) -> b.Step:
    """Moves blocks of pixels into the batch axis, as TensorFlow's SpaceToBatchND does. It works within one
    block of rows.

    Args:
        block_shape: a size for each of the axes that follow the batch axis
        paddings: [before, after] zeros for each of those axes
    """
    return b.step("space_to_batch", "block_shape", locals())


def batch_to_space(
    block_shape: b.Ints,
    *,
    crops: b.Pairs | None = None,
) -> b.Step:
    """Moves rows into blocks of pixels, as TensorFlow's BatchToSpaceND does. It works within one block of
    rows.

    Args:
        block_shape: a size for each of the axes that follow the batch axis
        crops: [before, after] to cut from each of those axes
    """
    return b.step("batch_to_space", "block_shape", locals())


def transpose(
    order: b.Texts,
) -> b.Step:
    """Reorders the axes. The order `auto` is HWCN for blocks of more than 8 rows and HWNC for smaller
    ones, with any V in front.

    Args:
        order: a permutation, a layout such as HWCN, or auto
    """
    return b.step("transpose", "order", locals())


def reshape(
    shape: b.Ints,
) -> b.Step:
    """Gives the block another shape.

    Args:
        shape: the new shape of the block; write -1 for the size that follows from the others, such as
            the rows
    """
    return b.step("reshape", "shape", locals())


def squeeze(
    axis: b.Texts | None = None,
) -> b.Step:
    """Removes axes of size 1.

    Args:
        axis: an axis or a list of them; by default every axis of size 1 but the batch axis
    """
    return b.step("squeeze", "axis", locals())


def expand_dims(
    axis: int,
) -> b.Step:
    """Adds an axis of size 1.

    Args:
        axis: where the new axis goes; -1 is last
    """
    return b.step("expand_dims", "axis", locals())


def flatten(
) -> b.Step:
    """Makes the whole block, rows included, one axis.
    """
    return b.step("flatten", None, locals())


def pad(
    paddings: b.Pairs | None = None,
    *,
    mode: Literal["constant", "reflect", "symmetric"] | None = None,
    value: float | None = None,
    interior: b.Ints | None = None,
) -> b.Step:
    """Pads axes, as TensorFlow's Pad, PadV2 and MirrorPad do, and between elements, as XLA's interior
    padding does.

    Args:
        paddings: [before, after] for each axis, the batch axis included
        mode: where the new elements come from (default constant)
        value: the constant (default 0)
        interior: for each axis, how many constants go between neighbours
    """
    return b.step("pad", "paddings", locals())


def slice(
    begin: b.OpenInts | None = None,
    *,
    end: b.OpenInts | None = None,
    strides: b.OpenInts | None = None,
) -> b.Step:
    """Takes a range of each axis, by the rules of Python's slices. An empty result is refused.

    Args:
        begin: the first index on each leading axis, the batch axis included; null is an open end
        end: the index to stop before on each leading axis; negative numbers count from the end
        strides: the step on each leading axis; a negative one goes backwards
    """
    return b.step("slice", None, locals())


def reverse(
    axes: b.Texts,
) -> b.Step:
    """Reverses axes.

    Args:
        axes: the axes, as numbers or letters; C turns RGB into BGR
    """
    return b.step("reverse", "axes", locals())


def tile(
    multiples: b.Ints,
) -> b.Step:
    """Repeats axes.

    Args:
        multiples: how many copies to make along each axis, the batch axis included
    """
    return b.step("tile", "multiples", locals())


def normalize(
    preset: Literal["none", "imagenet"] | None = None,
    *,
    mean: b.Numbers | None = None,
    std: b.Numbers | None = None,
    scale: float | None = None,
) -> b.Step:
    """Computes `(float32(x) - mean) * (1 / std)` for each channel, in float32.

    Args:
        preset: a known `mean` and `std`, for pixels from 0 to 255 (default none)
        mean: the mean: one for each channel, or one for all
        std: the standard deviation: one for each channel, or one for all
        scale: multiplies `mean` and `std` first; use 255 with torchvision's constants (default 1)
    """
    return b.step("normalize", "preset", locals())


def add(
    value: float,
) -> b.Step:
    """Adds a constant, and keeps the type. Integers wrap, as in NumPy.

    Args:
        value: a number that the type can hold
    """
    return b.step("add", "value", locals())


def multiply(
    value: float,
) -> b.Step:
    """Multiplies by a constant, and keeps the type. Integers wrap, as in NumPy.

    Args:
        value: a number that the type can hold
    """
    return b.step("multiply", "value", locals())


def clip(
    min: float | None = None,
    *,
    max: float | None = None,
) -> b.Step:
    """Limits values to a range, and keeps the type.

    Args:
        min: the least value that is kept (default -.inf)
        max: the greatest value that is kept (default .inf)
    """
    return b.step("clip", None, locals())


def cast(
    dtype: b.DType,
) -> b.Step:
    """Changes the type. Floats round to nearest even and keep subnormals. Float to integer truncates and
    saturates, and NaN gives 0. Integers wrap.

    Args:
        dtype: the new type: bool, uint8, int8, uint16, int16, int32, int64, float16, bfloat16, float32,
            float64
    """
    return b.step("cast", "dtype", locals())


def quantize(
    scale: float,
    *,
    zero_point: int | None = None,
    dtype: b.DType = None,
) -> b.Step:
    """Computes `float32(x) / scale + zero_point`, clamps it to the type's range, and rounds it to nearest
    even.

    Args:
        scale: the size of one level
        zero_point: the level that stands for 0 (default 0)
        dtype: the result's type: uint8, int8, uint16, int16, int32, int64 (default int8)
    """
    return b.step("quantize", "scale", locals())


def one_hot(
    depth: int,
    *,
    on: float | None = None,
    off: float | None = None,
    strict: bool | None = None,
) -> b.Step:
    """Turns each index into a float32 vector along a new last axis.

    Args:
        depth: the number of classes
        on: the value at the index (default 1)
        off: the value elsewhere (default 0)
        strict: true makes an index out of range a bad sample; false gives it a vector of `off` (default
            true)
    """
    return b.step("one_hot", "depth", locals())
