"""infeedd for TensorFlow."""

import atexit
import contextlib
import functools
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from infeedd import lifetime
from infeedd.errors import InvalidArgumentError
from infeedd.pipeline import Pipeline
from infeedd.reopenable import Reopenable
from infeedd.resolver import Addresses
from infeedd.spec import Batch, TensorSpec

__all__ = ["dataset"]

_EXIT_POLL_S = 0.2
_EXIT_POLLS = 50
_generators: weakref.WeakSet[Any] = weakref.WeakSet()


@atexit.register
def _let_prefetchers_leave_python() -> None:
    # Shutdown kills a thread that is running Python, and TensorFlow would then wait for it for ever.
    # Closing the streams wakes those that wait for a daemon.
    lifetime.process.close()
    for _ in range(_EXIT_POLLS):
        busy = [generator.gi_running for generator in _generators]
        if busy:
            # Also when all look idle: TensorFlow's own Python runs before and after a generator's.
            time.sleep(_EXIT_POLL_S)
        if not any(busy):
            return


def _until_exit(elements: Iterator[Batch]) -> Iterator[Batch]:
    def guarded() -> Iterator[Batch]:
        with contextlib.suppress(SystemExit):
            while not lifetime.process.closed.is_set() and (element := next(elements, None)) is not None:
                yield element

    generator = guarded()
    _generators.add(generator)
    return generator


def _replica_blocks(context: tf.distribute.InputContext) -> tuple[range, int]:
    replicas, pipelines = context.num_replicas_in_sync, context.num_input_pipelines
    if replicas % pipelines:
        raise InvalidArgumentError(
            f"{replicas} replicas cannot be shared evenly among {pipelines} input pipelines; "
            "pass shard instead of input_context"
        )
    local = replicas // pipelines
    return range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local), replicas


def _restore(
    specs: Mapping[str, TensorSpec], signature: Mapping[str, tf.TensorSpec], batch: Mapping[str, Any]
) -> dict[str, Any]:
    restored = dict(batch)
    for name, spec in specs.items():
        if name in batch:
            # A block of another size might reshape too, and its rows would be scrambled.
            tensor = tf.ensure_shape(batch[name], signature[name].shape)
            blocks = tf.reshape(tensor, [-1, *spec.restore_shape])
            blocks = tf.transpose(blocks, [0, *(axis + 1 for axis in spec.restore_permutation)])
            restored[name] = tf.reshape(blocks, [-1, *blocks.shape[2:]])
    return restored


def dataset(
    pipeline: str | Pipeline,
    input_context: tf.distribute.InputContext | None = None,
    *,
    address: Addresses | None = None,
    **options: Any,
) -> tf.data.Dataset:
    """A dataset of whole batches, as dicts of tensors with static shapes. Every loop reads the same ones.

    With `input_context`, each step gives one element for each of this worker's replicas, which is what
    `distribute_datasets_from_function` expects. The keywords are those of `infeedd.Iterator`.

    The dataset's `restore(batch)` undoes the host's transposes and flattening, on whichever device the
    batch is. Rows come first, then views. Stacked blocks are joined, and SpaceToDepth is kept.
    """
    if options.get("normalize_on_device"):
        raise InvalidArgumentError("normalize_on_device is only for JAX and PyTorch; leave it out")
    elements_per_step = 1
    if input_context is not None:
        if "shard" in options:
            raise InvalidArgumentError("give input_context or shard, not both")
        options["shard"] = _replica_blocks(input_context)
        elements_per_step = len(options["shard"][0])
    reopenable = Reopenable(pipeline, address=address, **options)

    def elements() -> Iterator[Batch]:
        for batch in reopenable.read(reopenable.start):
            if input_context is None:
                yield batch
            else:
                for block in range(elements_per_step):
                    yield {name: array[block] for name, array in batch.items()}

    signature = {
        name: tf.TensorSpec(spec.shape if input_context is None else spec.shape[1:], tf.as_dtype(spec.dtype))
        for name, spec in reopenable.element_spec.items()
    }
    count = (
        reopenable.steps_from_start * elements_per_step
        if reopenable.opened.epochs
        else tf.data.INFINITE_CARDINALITY
    )
    batches = tf.data.Dataset.from_generator(lambda: _until_exit(elements()), output_signature=signature)
    batches = batches.apply(tf.data.experimental.assert_cardinality(count))
    batches.restore = functools.partial(_restore, reopenable.element_spec, signature)
    return batches
