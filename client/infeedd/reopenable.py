"""A stream that frameworks' datasets can read many times, from any position and in any process."""

import time
from collections.abc import Generator, Mapping
from typing import Any

from infeedd import errors
from infeedd.iterator import HANDBACK_S, Iterator, start_daemon
from infeedd.pipeline import Pipeline
from infeedd.program.private_daemons import KeepAlive
from infeedd.resolver import listed
from infeedd.spec import Batch
from infeedd.state import check_belongs, check_same_types, make_state, normalized_on_device, position_of

_HANDBACK_POLL_S = 0.05


class Reopenable:
    """Takes Iterator's arguments and checks them against the daemon. Holds no connection, so it pickles."""

    def __init__(
        self,
        pipeline: str | Pipeline,
        *,
        start_step: int = 0,
        state: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if state is not None and start_step:
            raise errors.InvalidArgumentError("give state or start_step, not both")
        if isinstance(pipeline, Pipeline):
            daemon = start_daemon(pipeline, options.get("address"))
            pipeline, options["address"] = pipeline.name, daemon.address
        if options.get("address") is not None:
            # Every pass reads it again, perhaps after pickling.
            options["address"] = listed(options["address"])
        self._keep_alive = KeepAlive(options.get("address") or ())
        self._pipeline, self._options = pipeline, options
        with self._open(None) as probe:
            self.opened = probe.opened
            options["normalize_on_device"] = bool(normalized_on_device(probe.opened))
            self.element_spec, self.classes = probe.element_spec, probe.classes
            if state is not None or start_step:
                probe.set_state(probe.get_state(start_step) if state is None else state)
            self.start: int = probe.get_state()["position"]
            self.steps_from_start = max(probe.opened.step_count - probe.step, 0)
            """Means nothing for an endless stream."""

    def state_at(self, position: int) -> dict[str, Any]:
        end = self.opened.epochs * self.opened.epoch_size
        return make_state(self.opened, min(position, end) if end else position)

    def position_in(self, state: Mapping[str, Any]) -> int:
        position = position_of(state)
        check_belongs(state, self.opened)
        return position

    def read(self, position: int) -> Generator[Batch, None, None]:
        """The batches from there to the end, on a stream of their own."""
        with self._open(self.state_at(position)) as batches:
            if batches.opened.pipeline_hash != self.opened.pipeline_hash:
                raise errors.PipelineChangedError(
                    f'pipeline "{self._pipeline}" has changed since this dataset was made. '
                    "To accept that, make a new one"
                )
            check_same_types(self.opened, batches.opened, self._pipeline, "its daemon")
            yield from batches

    def _open(self, state: Mapping[str, Any] | None) -> Iterator:
        deadline = time.monotonic() + HANDBACK_S
        while True:
            try:
                return Iterator(self._pipeline, state=state, **self._options)
            except errors.ResourceExhaustedError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(_HANDBACK_POLL_S)
