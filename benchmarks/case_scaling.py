"""Reading, de-duplicating and splitting 20,000 cases against 2,000: time and memory, as ratios.

python benchmarks/case_scaling.py
"""

import gc
import json
import random
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import yaml

from evolution.cases.read import read_cases
from evolution.core.dataset_builder import split


def write_cases(path: Path, number: int) -> None:
    """Words follow Zipf's law, and one case in ten is a near-duplicate of another."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(3, 8))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    drawn = iter(rng.choices(words, weights, k=14 * number))
    texts = [" ".join(next(drawn) for _ in range(14)) for _ in range(number)]
    texts[::10] = [f"{text} please" for text in texts[1::10]]
    rows = [{"task_input": text, "expected": "yes"} for text in texts]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    path.write_text(yaml.safe_dump(rows) if path.suffix == ".yaml" else lines)


def seconds_for(path: Path, times: int) -> float:
    gc.collect()
    started = time.process_time()
    for _ in range(times):
        split(read_cases(path, print), {}, print)
    return (time.process_time() - started) / times


def peak_bytes(path: Path) -> int:
    tracemalloc.start()
    split(read_cases(path, print), {}, print)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    print("| Format | CPU seconds for 20,000 | Time ratio | Memory ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("jsonl", "yaml"):
            small, large = (Path(folder) / f"{name}.{suffix}" for name in ("small", "large"))
            write_cases(small, 2000)
            write_cases(large, 20_000)
            # By turns and for equally long, so that a busy machine slows both alike.
            turns = [(seconds_for(small, 10), seconds_for(large, 1)) for _ in range(5)]
            seconds = median(long for _, long in turns)
            ratio = median(long / short for short, long in turns)
            memory = peak_bytes(large) / peak_bytes(small)
            print(f"| {suffix} | {seconds:.1f} | {ratio:.1f} | {memory:.1f} |", flush=True)


if __name__ == "__main__":
    main()
