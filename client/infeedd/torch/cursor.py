"""Where a dataset stands, as seen alike by its own process and by a DataLoader's workers."""

from typing import Any

import torch


class _Cell:
    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, cursor: "Cursor", owner: type) -> int:
        return int(cursor.cells[self._index])

    def __set__(self, cursor: "Cursor", value: int) -> None:
        cursor.cells[self._index] = value


class Cursor:
    """Lives in shared memory, because a persistent worker never gets another copy of the dataset."""

    start = _Cell(0)
    """The position at which the latest loop began, or at which the next will if `pending`."""
    pending = _Cell(1)
    reached = _Cell(2)
    """Apart from `start`, since an abandoned loop's worker may still be prefetching."""
    finished = _Cell(3)
    read_by_worker = _Cell(4)

    def __init__(self, start: int) -> None:
        self.cells = torch.zeros(5, dtype=torch.int64, device="cpu").share_memory_()
        self.move_to(start)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An ordinary pickle gives a private copy, which workers of its own must be able to share.
        self.cells = state["cells"].share_memory_()

    def move_to(self, position: int) -> None:
        self.start = position
        self.pending = True
