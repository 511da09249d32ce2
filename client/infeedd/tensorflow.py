"""infeedd for TensorFlow."""

import atexit
import contextlib
import time
import weakref
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from infeedd import lifetime
from infeedd.errors import InvalidArgumentError
from infeedd.passes import Passes
from infeedd.roster import Addresses
from infeedd.spec import Batch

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


def dataset(
    pipeline: str,
    input_context: tf.distribute.InputContext | None = None,
    *,
    address: Addresses | None = None,
    **options: Any,
) -> tf.data.Dataset:
    """A dataset of whole batches, as dicts of tensors with static shapes. Every loop reads the same ones.

    With `input_context`, each step gives one element for each of this worker's replicas, which is what
    `distribute_datasets_from_function` expects. The keywords are those of `infeedd.Iterator`.
    """
    elements_per_step = 1
    if input_context is not None:
        if "shard" in options:
            raise InvalidArgumentError("give input_context or shard, not both")
        options["shard"] = _replica_blocks(input_context)
        elements_per_step = len(options["shard"][0])
    passes = Passes(pipeline, address=address, **options)

    def elements() -> Iterator[Batch]:
        for batch in passes.read(passes.start):
            if input_context is None:
                yield batch
            else:
                for block in range(elements_per_step):
                    yield {name: array[block] for name, array in batch.items()}

    signature = {
        name: tf.TensorSpec(spec.shape if input_context is None else spec.shape[1:], tf.as_dtype(spec.dtype))
        for name, spec in passes.element_spec.items()
    }
    count = (
        passes.steps_from_start * elements_per_step if passes.opened.epochs else tf.data.INFINITE_CARDINALITY
    )
    batches = tf.data.Dataset.from_generator(lambda: _until_exit(elements()), output_signature=signature)
    return batches.apply(tf.data.experimental.assert_cardinality(count))
