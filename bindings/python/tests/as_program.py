"""Answers `sample` and `search` as the program would, so that files of cases can run through the module."""

import argparse
import json
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401 (it teaches NumPy bf16)
import numpy as np
from safetensors.numpy import load_file

from logit_sampler import Sampler, Search


def searched(rows, request, device):
    first = request.pop("row", 0)
    search, next_rows, length = Search(device=device, **request), [first] * request["beams"], 0
    while not (step := search.step(rows[next_rows])).finish:
        length += 1
        for beam in step.beams:
            next_rows[beam.index] = (beam.token + length) % len(rows)
    return {"status": step.status, "beams": search.hypotheses()}


def flattened(sample):
    logprobs = vars(sample.logprobs) | {"top_logprobs": sample.logprobs.top} if sample.logprobs else {}
    return vars(sample) | logprobs


parser = argparse.ArgumentParser()
parser.add_argument("command")
parser.add_argument("logits", type=Path)
parser.add_argument("--requests", type=Path)
parser.add_argument("--vocab", type=int)
parser.add_argument("--device", default="cpu")
parser.add_argument("--json", action="store_true")
given = parser.parse_args()
tensor = np.load(given.logits) if given.logits.suffix == ".npy" else next(iter(load_file(given.logits).values()))
rows = np.atleast_2d(tensor)[:, : given.vocab]
requests = [{"row": 0} | json.loads(line) for line in given.requests.read_text().splitlines()]
if given.command == "search":
    lines = [searched(rows, request, given.device) for request in requests]
else:
    lines = [flattened(sample) for sample in Sampler(given.device).run(rows, requests)]
print(*(json.dumps(line, default=vars) for line in lines), sep="\n")
sys.exit(any(line["status"] != "ok" for line in lines))
