"""Times a call beside the same step in Rust, and beside NumPy's usual samplers, on GPT-2's rows."""

import json
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from logit_sampler import Request, sample

Row = NDArray[np.float32]

DATA = Path(__file__).parents[2] / "data/gpt2.npy"
WORKLOADS: dict[str, Request] = {
    "top-k-top-p": {"temperature": 0.7, "top_k": 50, "top_p": 0.9, "seed": 1},
    "top-p": {"top_p": 0.95, "seed": 1},
}
GENERATOR = np.random.default_rng(1)


def with_numpy(row: Row, request: Request, partitions: bool) -> int:
    k = request.get("top_k") or len(row)
    if partitions and k < len(row):
        best = np.argpartition(-row, k)[:k]
        order = best[np.argsort(-row[best])]
    else:
        order = np.argsort(-row)[:k]
    sums = np.cumsum(np.exp((row[order] - row[order[0]]) / (request.get("temperature") or 1)))
    last = np.searchsorted(sums, (request.get("top_p") or 1) * sums[-1])
    return int(order[np.searchsorted(sums, GENERATOR.random() * sums[last])])


def micros(draw: Callable[[Row], object], rows: Row, laps: int) -> float:
    """The tenth percentile over laps of the mean over rows, each of which a model has just written."""

    def timed(row: Row) -> float:
        row.max()
        start = time.perf_counter()
        draw(row)
        return 1e6 * (time.perf_counter() - start)

    return statistics.quantiles([statistics.mean(map(timed, rows)) for _ in range(laps)], n=10)[0]


def in_rust(workload: str, vocab: int) -> float:
    program = Path(sysconfig.get_path("scripts")) / "logit-sampler"
    case = f"bench --adapter cpu --threads 1 --batch 1 --dtype f32 --json --workload {workload} --vocab {vocab}"
    return float(json.loads(subprocess.check_output([program, *case.split(), "--logits", DATA]))["p10_us"])


def main() -> None:
    print("workload      vocab     Rust   Python  NumPy, by sort  by partition")
    for workload, request in WORKLOADS.items():
        for vocab in [64, 50_257]:
            rows = np.load(DATA)[:, :vocab].copy()
            ours = micros(partial(sample, **request), rows, 1000)
            sort, partition = (
                micros(partial(with_numpy, request=request, partitions=own), rows, 30) for own in (False, True)
            )
            print(f"{workload:12}{vocab:7}{in_rust(workload, vocab):9.1f}{ours:9.1f}{sort:16.1f}{partition:14.1f}")


if __name__ == "__main__":
    main()
