"""The benchmark's photos as each writer of Parquet or Arrow lays them out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from workloads import Data

Writer = Callable[[Any, str], object]
MIB = 1 << 20


def with_pyarrow(**options: Any) -> Writer:
    def write(dataset: Any, path: str) -> None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(dataset.data.table, path, **options)

    return write


def with_polars(dataset: Any, path: str) -> None:
    import polars

    polars.from_arrow(dataset.data.table).write_parquet(path)


def with_duckdb(dataset: Any, path: str) -> None:
    import duckdb

    duckdb.from_arrow(dataset.data.table).write_parquet(path)


def one_dictionary(rows: int) -> Writer:
    return with_pyarrow(row_group_size=rows, dictionary_pagesize_limit=1024 * MIB, data_page_version="1.0")


# Older releases of `datasets` cannot be installed beside the newest, so pyarrow writes their layouts.
WRITERS: dict[str, Writer] = {
    "datasets": lambda dataset, path: dataset.to_parquet(path),
    "datasets-4.1": with_pyarrow(dictionary_pagesize_limit=MIB, data_page_size=MIB, write_batch_size=1),
    "datasets-2.13": one_dictionary(100),
    "datasets-2.12": one_dictionary(1000),
    "pyarrow": with_pyarrow(),
    "polars": with_polars,
    "duckdb": with_duckdb,
    "arrow": lambda dataset, path: dataset.save_to_disk(path),
}


def source(data: Data, writer: str) -> dict[str, Any]:
    return {"format": "arrow" if writer == "arrow" else "parquet", "path": path_of(data, writer)}


def path_of(data: Data, writer: str) -> Path:
    return data.folder / (writer if writer == "arrow" else f"{writer}.parquet")


def write(data: Data, writer: str) -> None:
    import datasets  # Here, so that only the process that writes pays for the import.

    datasets.disable_progress_bars()
    files = data.files
    dataset = datasets.Dataset.from_dict(
        {
            "image": [{"bytes": path.read_bytes(), "path": path.name} for path in files],
            "label": [number % 1000 for number in range(len(files))],
        },
        datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(num_classes=1000)}),
    )
    WRITERS[writer](dataset, str(path_of(data, writer)))
