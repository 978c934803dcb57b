#!/usr/bin/env python3
"""Times logit-sampler, a sort-based PyTorch sampler and FlashInfer from the same logits, and prints one table.

Each contender runs in a process of its own and prints the JSON lines of `logit-sampler bench`. One that is missing,
crashes or hangs costs only the cases that it had not finished.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

ROOT = Path(__file__).resolve().parents[2]

Rows = NDArray[np.float32]
Sampler = Callable[["Tensor"], "Tensor"]
Line = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


# As in src/bench/workload.rs.
WORKLOADS = {
    "greedy": Workload(temperature=0.0),
    "temperature": Workload(temperature=0.8),
    "top-k-top-p": Workload(temperature=0.7, top_k=50, top_p=0.9),
    "min-p": Workload(min_p=0.05),
    "top-p": Workload(top_p=0.95),
    "wide-top-p": Workload(temperature=1.5, top_p=0.95),
}


# Inputs


def read_bf16_tensor(path: Path) -> Rows:
    """The only tensor of a .safetensors file."""
    contents = path.read_bytes()
    data_start = 8 + int.from_bytes(contents[:8], "little")
    (tensor,) = json.loads(contents[8:data_start]).values()
    upper_halves = np.frombuffer(contents, "<u2", offset=data_start).astype(np.uint32)
    return (upper_halves << 16).view(np.float32).reshape(tensor["shape"])


def stretch(row: Rows, vocab: int) -> Rows:
    """Cuts the row, or fills it up with rotated copies of itself, as src/bench/inputs.rs does."""
    golden_section = 0x9E3779B9
    turns = [(copy * golden_section % 2**32 * len(row)) >> 32 for copy in range(-(-vocab // len(row)))]
    return np.concatenate([np.roll(row, -turned) for turned in turns])[:vocab]


def real_rows(vocab: int) -> Rows:
    """Rows of GPT-2 and SmolLM2 in turn."""
    pairs = zip(np.load(ROOT / "data/gpt2.npy"), read_bf16_tensor(ROOT / "data/smollm2.safetensors"), strict=True)
    return np.stack([stretch(row, vocab) for pair in pairs for row in pair])


# Samplers. Each function gives the ways in which a peer can run a workload, and the fastest counts.


def scaled(logits: Tensor, workload: Workload) -> Tensor:
    return logits if workload.temperature == 1 else logits / workload.temperature


def pytorch_samplers(workload: Workload) -> list[Sampler]:
    import torch

    def draw(weights: Tensor) -> Tensor:
        # A race of exponentials needs no normalising, and none of the checks that `multinomial` runs.
        return (weights / torch.empty_like(weights).exponential_()).argmax(-1, keepdim=True)

    def without_sort(logits: Tensor) -> Tensor:
        probs = scaled(logits, workload).softmax(-1)
        if workload.min_p:
            probs.masked_fill_(probs < workload.min_p * probs.amax(-1, keepdim=True), 0)
        return draw(probs)

    def with_sort(logits: Tensor) -> Tensor:
        ranked, ids = logits.sort(dim=-1, descending=True)
        probs = scaled(ranked[:, : workload.top_k or None], workload).softmax(-1)
        probs.masked_fill_(probs.cumsum(-1) - probs >= workload.top_p, 0)
        return ids.gather(-1, draw(probs))

    if workload.temperature == 0:
        return [lambda logits: logits.argmax(-1)]
    return [with_sort if workload.top_k or workload.top_p < 1 else without_sort]


def flashinfer_samplers(workload: Workload) -> list[Sampler]:
    from flashinfer import sampling

    def from_probs(probs: Tensor) -> Tensor:
        if workload.top_k:
            return sampling.top_k_top_p_sampling_from_probs(probs, workload.top_k, workload.top_p)
        if workload.min_p:
            return sampling.min_p_sampling_from_probs(probs, workload.min_p)
        if workload.top_p < 1:
            return sampling.top_p_sampling_from_probs(probs, workload.top_p)
        return sampling.sampling_from_probs(probs)

    def top_k_from_logits(logits: Tensor) -> Tensor:
        return sampling.top_k_top_p_sampling_from_logits(scaled(logits, workload), workload.top_k, workload.top_p)

    if workload.temperature == 0:
        return []
    samplers: list[Sampler] = [
        lambda logits: from_probs(sampling.softmax(logits, temperature=workload.temperature)),
        lambda logits: from_probs(scaled(logits, workload).softmax(-1)),
    ]
    if workload.top_k:
        samplers.append(top_k_from_logits)
    elif workload.top_p == 1 and not workload.min_p:
        samplers.append(lambda logits: sampling.sampling_from_logits(scaled(logits, workload)))
    return samplers


@dataclass(frozen=True)
class Peer:
    module: str
    samplers: Callable[[Workload], list[Sampler]]
    goal: int
    """How many times as fast as this peer we aim to be."""


PEERS = {"PyTorch": Peer("torch", pytorch_samplers, 10), "FlashInfer": Peer("flashinfer", flashinfer_samplers, 2)}


# Checking, by the rules and with the allowances of src/plausibility.rs

CHECKED_DRAWS = 256
CUTOFF_SLACK = 2e-3
STANDARD_DEVIATIONS = 5
ONE_RARE_DRAW = 10


class Expectation:
    """What the logit of a token that is drawn from each row should be."""

    def __init__(self, rows: Rows, workload: Workload) -> None:
        greedy = workload.temperature == 0
        ranked = -np.sort(-rows.astype(np.float64))[:, : 1 if greedy else workload.top_k or None]
        weights = np.exp((ranked - ranked[:, :1]) / (workload.temperature or 1))
        mass_before = (weights.cumsum(1) - weights) / weights.sum(1, keepdims=True)
        kept = (mass_before < workload.top_p + CUTOFF_SLACK) & (weights >= workload.min_p * (1 - CUTOFF_SLACK))
        self.rows = rows
        self.lowest_kept = np.where(kept, ranked, np.inf).min(1)
        self.mean = np.average(ranked, axis=1, weights=weights * kept)
        self.variance = np.average((ranked - self.mean[:, None]) ** 2, axis=1, weights=weights * kept)

    def check(self, row_numbers: list[int], tokens: list[int]) -> None:
        if not all(0 <= token < self.rows.shape[1] for token in tokens):
            raise ValueError("it drew a token outside the vocabulary")
        drawn = self.rows[row_numbers, tokens]
        if (drawn < self.lowest_kept[row_numbers]).any():
            raise ValueError("it drew a token that the filters drop")
        excess = (drawn - self.mean[row_numbers]).sum()
        allowed = STANDARD_DEVIATIONS * math.sqrt(self.variance[row_numbers].sum()) + ONE_RARE_DRAW
        if abs(excess) > allowed:
            raise ValueError(f"the sum of the drawn logits is off by {excess:.0f}, and may be by {allowed:.0f}")


# Timing a peer, in its own process

ROTATION_BYTES = 384 << 20
MOST_WINDOWS = 8192
STEPS = 64
HEAD_START_CYCLES = 4_000_000  # about 2 ms


class Rotation:
    """Enough windows of `batch` rows that no cache holds the next step's."""

    def __init__(self, rows: Rows, batch: int) -> None:
        import torch

        windows = min(max(2, ROTATION_BYTES // (batch * rows[0].nbytes)), MOST_WINDOWS)
        row_numbers = np.arange(windows * batch).reshape(windows, batch) % len(rows)
        on_gpu = torch.from_numpy(rows).cuda()
        self.windows = itertools.cycle([(numbers, on_gpu[numbers]) for numbers in row_numbers.tolist()])

    def take(self, count: int) -> Iterator[tuple[list[int], Tensor]]:
        """The next windows: which rows each holds, and its logits."""
        return itertools.islice(self.windows, count)


def gpu_micros(sample: Sampler, logits: Tensor) -> float:
    import torch

    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # The GPU spins while Python queues the kernels, so the events do not count Python's time.
    torch.cuda._sleep(HEAD_START_CYCLES)
    start.record()
    sample(logits)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def host_micros(sample: Sampler, logits: Tensor) -> float:
    start = time.perf_counter()
    sample(logits).cpu()
    return (time.perf_counter() - start) * 1e6


def measure(samplers: list[Sampler], rotation: Rotation, batch: int, expectation: Expectation) -> Line:
    # The check also compiles the kernels and warms the allocator.
    for sample in samplers:
        row_numbers, tokens = [], []
        for numbers, logits in rotation.take(math.ceil(CHECKED_DRAWS / batch)):
            row_numbers += numbers
            tokens += sample(logits).flatten().tolist()
        expectation.check(row_numbers, tokens)

    line: Line = {}
    for micros, keys in ((gpu_micros, CLOCKS["GPU"]), (host_micros, CLOCKS["to host"])):
        times = [[micros(sample, logits) for _, logits in rotation.take(STEPS)] for sample in samplers]
        fastest = min(times, key=lambda steps: float(np.median(steps)))
        line.update(zip(keys, np.percentile(fastest, [50, 10, 90]).tolist(), strict=True))
    return line


def time_peer(peer: Peer, rows: Rows, batches: list[int]) -> None:
    # This file would hide the package `nvidia`, which holds the CUDA libraries that the peers load.
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != ROOT / "tools" / "peers"]
    version = importlib.import_module(peer.module).__version__
    import torch

    adapter = f"{torch.cuda.get_device_name()}, {peer.module} {version}, CUDA {torch.version.cuda}"
    torch.manual_seed(0)
    rotations = {batch: Rotation(rows, batch) for batch in batches}
    # FlashInfer compiles a second module for top-k. If that runs out of time, the rest is already done.
    for name, workload in sorted(WORKLOADS.items(), key=lambda item: item[1].top_k):
        samplers, expectation = peer.samplers(workload), Expectation(rows, workload)
        for batch, rotation in rotations.items():
            line: Line = {"workload": name, "batch": batch, "adapter": adapter}
            try:
                line |= measure(samplers, rotation, batch, expectation) if samplers else {"absent": "not offered"}
            except Exception as error:
                print(f"{name} at batch {batch}: {error!r}", file=sys.stderr)
                line |= {"absent": "failed", "error": f"{name}: {last_line(str(error)) or repr(error)}"}
            print(json.dumps(line), flush=True)


# Running the contenders, and the table

# The keys of each clock's median, 10th and 90th percentile.
CLOCKS = {"GPU": ("median_us", "p10_us", "p90_us"), "to host": ("host_us", "host_p10_us", "host_p90_us")}


@dataclass
class Outcome:
    lines: dict[tuple[str, int], Line] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def run_contender(name: str, command: list[str], timeout: float) -> Outcome:
    print(f"Timing {name}...", file=sys.stderr, flush=True)
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdout=pipe, stderr=pipe, errors="replace", start_new_session=True)
    except OSError as error:
        return Outcome(problems=[f"cannot run {command[0]}: {error.strerror}"])
    timed_out = False
    try:
        process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        timed_out = True
    finally:
        # Its group includes any compilers that it started.
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    output, errors = process.communicate()
    sys.stderr.write(errors)

    # Libraries print to the same stream, and a line may have been cut short.
    lines = [json.loads(text) for text in output.splitlines() if text.startswith('{"workload"') and text.endswith("}")]
    problems = list(dict.fromkeys(line["error"] for line in lines if "error" in line))
    if timed_out:
        problems.append(f"stopped after {timeout:g} s")
    elif process.returncode:
        problems.append(f"exit status {process.returncode}: {last_line(errors)}")
    return Outcome({(line["workload"], line["batch"]): line for line in lines}, problems)


def time_cell(line: Line, clock: str) -> str:
    if CLOCKS[clock][0] not in line:
        return str(line.get("absent", "-"))
    median, low, high = (line[key] for key in CLOCKS[clock])
    return f"{median:.1f} ({low:.0f}-{high:.0f})"


def ratio_cell(theirs: Line, ours: Line, clock: str) -> str:
    median = CLOCKS[clock][0]
    return f"{theirs[median] / ours[median]:.2f}x" if median in theirs and median in ours else "-"


def print_report(ours: Outcome, peers: dict[str, Outcome], vocab: int, batches: list[int]) -> None:
    for name, outcome in {"Ours": ours, **peers}.items():
        first = next(iter(outcome.lines.values()), {})
        facts = [first[key] for key in ("adapter", "backend", "driver") if key in first]
        if first.get("software"):
            facts.append("a SOFTWARE adapter, so the ratios say nothing about the GPU")
        if any(line.get("clock") == "host" for line in outcome.lines.values()):
            facts.append("without timestamps, so its GPU times are the host's")
        print(f"- {name}: {'; '.join([', '.join(facts) or 'no results', *outcome.problems])}")
    print(f"\nMicroseconds from f32 logits, vocabulary {vocab}: median (p10-p90). A ratio is their median over ours.\n")

    table = [["workload", "batch", "clock", "ours"]]
    for name in peers:
        table[0] += [name, f"ratio (goal {PEERS[name].goal}x)"]
    for clock, batch, workload in itertools.product(CLOCKS, batches, WORKLOADS):
        our_line = ours.lines.get((workload, batch), {})
        table.append([workload, str(batch), clock, time_cell(our_line, clock)])
        for outcome in peers.values():
            line = outcome.lines.get((workload, batch), {})
            table[-1] += [time_cell(line, clock), ratio_cell(line, our_line, clock)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * (width - 1) + ":" for width in widths])
    for cells in table:
        print("|", " | ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)), "|")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def positive_list(text: str) -> list[int]:
    return [positive(part) for part in text.split(",")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--binary", default=str(ROOT / "target/release/logit-sampler"), help="our program")
    parser.add_argument("--batch", type=positive_list, default="1,64,256", help="rows in a step")
    parser.add_argument("--vocab", type=positive, default=151_936, help="rows are cut or stretched to this length")
    parser.add_argument("--timeout", type=positive, default=540, help="seconds for the whole run")
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    rows = real_rows(arguments.vocab)
    if arguments.peer:
        time_peer(PEERS[arguments.peer], rows, arguments.batch)
        return 0

    deadline = time.monotonic() + arguments.timeout
    sizes = ["--batch", ",".join(map(str, arguments.batch)), "--vocab", str(arguments.vocab)]
    with tempfile.TemporaryDirectory() as folder:
        logits = str(Path(folder, "logits.npy"))
        np.save(logits, rows)
        bench = [arguments.binary, "bench", "--json", "--logits", logits, "--workload", ",".join(WORKLOADS)]
        commands = {"ours": bench} | {name: [sys.executable, __file__, "--peer", name] for name in PEERS}
        outcomes: dict[str, Outcome] = {}
        for name, command in commands.items():
            # Each gets an equal share of the time that is left. FlashInfer is last, since it compiles for minutes.
            share = (deadline - time.monotonic()) / (len(commands) - len(outcomes))
            outcomes[name] = run_contender(name, command + sizes, max(1, round(share)))

    ours = outcomes.pop("ours")
    print_report(ours, outcomes, arguments.vocab, arguments.batch)
    return 1 if ours.problems else 0


if __name__ == "__main__":
    sys.exit(main())
