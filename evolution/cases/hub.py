"""Parquet files and sets on the Hugging Face hub, through the `datasets` package."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError
from evolution.system.folders import scratch_folder

PREFIX = "hf:"
MAX_ROWS = 200_000


def parquet_rows(path: Path) -> list[tuple[str, Any]]:
    with _library(str(path)) as datasets, scratch_folder() as cache:
        # The library takes a path for a pattern, so a name such as cases[1] would match nothing.
        (link := cache / "cases.parquet").symlink_to(path.resolve())
        return _rows(str(path), datasets.Dataset.from_parquet(str(link), cache_dir=str(cache)))


def hub_rows(place: str) -> dict[str, list[tuple[str, Any]]]:
    """Each split of hf:OWNER/NAME or hf:OWNER/NAME:CONFIGURATION."""
    name, _, configuration = place.removeprefix(PREFIX).removeprefix("//datasets/").partition(":")
    with _library(place) as datasets:
        splits = datasets.load_dataset(name, configuration or None, streaming=True)
        return {str(split): _rows(f"{place} ({split})", rows) for split, rows in splits.items()}


@contextmanager
def _library(what: str) -> Iterator[Any]:
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")  # Otherwise each load is reported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import datasets
    except ImportError:
        datasets = None
    if not hasattr(datasets, "load_dataset"):  # Any folder named datasets can be imported.
        raise InputError(f"Reading {what} needs an extra: pip install 'evolution[hub]'")
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    try:
        yield datasets
    except InputError:
        raise
    except Exception as error:  # The library, Arrow and the network have no error class in common.
        raise InputError(
            f"Cannot read {what}: {error.__cause__ or error}\nCheck that it exists and is whole."
        ) from error


def _rows(what: str, dataset: Any) -> list[tuple[str, Any]]:
    rows = [(f"{what}, row {n}", _plain(r)) for n, r in enumerate(islice(dataset, MAX_ROWS + 1), 1)]
    if len(rows) > MAX_ROWS:
        raise too_many(what)
    return rows


def _plain(value: Any) -> Any:
    """Arrow gives every row each key that any row has, and pandas writes NaN for a blank."""
    if isinstance(value, dict):
        plain = {name: _plain(item) for name, item in value.items()}
        return {name: item for name, item in plain.items() if item is not None}
    if isinstance(value, float) and value != value:
        return None
    return json.loads(json.dumps(value, default=str))


def too_many(place: object) -> InputError:
    return InputError(f"{place} holds over {MAX_ROWS:,} cases, the limit. Use a sample.")
