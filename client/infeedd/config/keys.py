"""The keys of a field and of a pipeline. None stands for a key's default."""

# Written by `make generate` from the program's own descriptions. Do not edit.
# ruff: noqa: A001, A002, E501, RUF100
# fmt: off
import dataclasses
from typing import Any, Literal

from infeedd.config import builders as b


def field(
    transforms: Any = None,
    *,
    from_: b.Texts | None = None,
    from_field: str | None = None,
    follows: str | None = None,
    output: bool | None = None,
    independent: bool | None = None,
    views: int | None = None,
    shape: b.Ints | None = None,
    layout: str | None = None,
    mask_of: str | None = None,
    fill: float | None = None,
) -> dict[str, Any]:
    """A field with more keys than transforms.

    Args:
        transforms: the list of transforms, which run in order; a list inside it is spliced in
        from_: the feature to read, by default the field's name; `a;b` takes the first that a sample
            has, and [a, b] stacks them on a new last axis
        from_field: instead of `from`: the field to start from, as its sample transforms leave it
        follows: the field whose crops, flips, resizes, padding and warps this field gets too
        output: false computes the field for other fields to use, and does not send it (default true)
        independent: true gives the field random draws of its own (default false)
        views: how many independent random results of each sample to give, on an axis V after the batch
            axis
        shape: the shape of a feature that is a list of numbers
        layout: a letter for each axis of a sample, such as CHW, for the tensor transforms
        mask_of: the field that this mask must stay aligned with, or `none`; after decode_mask, the
            default is the first image
        fill: what the rows hold where _valid is false, and what shows where the field that it follows
            was padded (default 0)
    """
    return b.given(locals())


@dataclasses.dataclass(kw_only=True)
class PipelineKeys:
    """The keys of a pipeline.

    Args:
        source: the dataset: a mapping with `format` and the keys of that format
        batch_size: the rows of a global batch, over all hosts
        shuffle: true permutes the whole dataset in each epoch; {partitions: P, window: SIZE} suits
            buckets (default false)
        seed: the seed of the shuffle and of the random transforms (default 0)
        epochs: how many times the dataset is read; batches run across the end of an epoch (default 1)
        repeats: how often a sample appears in an epoch, close together and each time with its own draws
            (default 1)
        map: your own function, as 'module:function'; it gets a dict of a sample's fields before their
            tensor transforms
        mix: a mapping that turns on Mixup, CutMix or both
        remainder: what becomes of the stream's last, short batch (default pad)
        on_error: what happens at a bad sample; `mask` marks its row as not valid, and `replace` takes
            another sample (default fail)
        max_bad: with on_error `mask` or `replace`: the share of the dataset that may be bad before the
            stream fails (default 0.01)
        cache: what is kept in memory between epochs: {decoded: SIZE}, {seek: SIZE} or both (default
            off)
        fields: a mapping from each tensor's name to its description
    """

    source: Any
    batch_size: int
    shuffle: Any = None
    seed: int | None = None
    epochs: int | Literal["forever"] | None = None
    repeats: int | None = None
    map: Any = None
    mix: Any = None
    remainder: Literal["pad", "drop"] | None = None
    on_error: Literal["fail", "mask", "replace"] | None = None
    max_bad: float | None = None
    cache: Any = None
    fields: Any
