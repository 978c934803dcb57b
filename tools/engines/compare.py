"""Sends seeded random bodies to a real server, and compares what it keeps with what the program makes of each."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import servers
from servers import Json, Server
from tiny_model import FIRST_LETTER, TOKENS, VOCAB, write_for_the_program, write_model

Distribution = dict[int, float]

STEPS = 3
OLLAMA_DRAWS = 24
FILTERS = ["top_n_sigma", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"]


@dataclass
class Program:
    path: str
    adapter: str
    engine: str
    folder: Path

    def run(self, command: list[str], body: Json, request: Json) -> Json:
        (self.folder / "body.json").write_text(json.dumps(body))
        files = ["logits.npy", "--tokenizer", "tokenizer.json", "--config", "body.json", "--requests", "-"]
        arguments = [self.path, *command, *files, "--engine", self.engine, "--adapter", self.adapter, "--json"]
        done = subprocess.run(arguments, cwd=self.folder, input=json.dumps(request), capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{json.dumps(body)}: {done.stderr}")
        line: Json = json.loads(done.stdout)
        return line

    def distribution(self, body: Json, request: Json) -> Distribution:
        tokens = self.run(["explain", "--top", str(VOCAB)], body, request)["tokens"]
        return {own["token"]: own["after"] for own in tokens if own["after"] > 0}


def mismatch(body: Json, history: list[int], theirs: Distribution, ours: Distribution) -> str:
    return f"{json.dumps(body)} after {history}:\n  theirs {sorted(theirs.items())}\n  ours {sorted(ours.items())}"


def random_prompt(chance: random.Random) -> list[int]:
    words = chance.sample(range(FIRST_LETTER, VOCAB), chance.randint(2, 20))
    return chance.choices(words, k=chance.randint(1, 30))


def some_of(chance: random.Random, options: Json) -> Json:
    return {key: value for key, value in options.items() if chance.random() < 0.4}


def common_options(chance: random.Random) -> Json:
    return {
        "temperature": chance.choice([0, 0.5, 1, 1.7, 4]),
        "top_k": chance.choice([0, 1, 3, 10, 100]),
        "top_p": chance.choice([1, chance.random()]),
        "min_p": chance.choice([0, chance.random() ** 3]),
        "typical_p": chance.random(),
        "repeat_penalty": chance.uniform(0.8, 2),
        "repeat_last_n": chance.choice([0, 4, 64]),
        "presence_penalty": chance.uniform(-2, 2),
        "frequency_penalty": chance.uniform(-1, 1),
    }


def llama_cpp_body(chance: random.Random, prompt: list[int]) -> Json:
    chain = ["penalties", "dry", *chance.sample(FILTERS, chance.randint(1, 7)), *["adaptive_p"] * chance.randint(0, 1)]
    own = {
        "top_n_sigma": chance.uniform(0.3, 3),
        "dynatemp_range": chance.random(),
        "dynatemp_exponent": chance.uniform(0.5, 2),
        "xtc_probability": 1,
        "xtc_threshold": chance.uniform(0.01, 0.3),
        "min_keep": chance.randint(0, 8),
        "dry_multiplier": chance.uniform(0.5, 2),
        "dry_allowed_length": chance.randint(1, 3),
        "logit_bias": [[chance.choice(prompt), chance.uniform(-3, 3)], [chance.randrange(VOCAB), False]],
        "samplers": chain,
        "mirostat": chance.choice([0, 0, 2]),
        "temperature_last": True,
    }
    body = some_of(chance, common_options(chance) | own)
    if "typical_p" in body:
        # After a token at -inf its entropy is NaN, and what it keeps is an accident.
        body.pop("top_n_sigma", None)
        body["logit_bias"] = body.get("logit_bias", [])[:1]
    if "adaptive_p" in body.get("samplers", []):
        body |= {"adaptive_target": chance.random(), "adaptive_decay": chance.random()}
    return body | {"prompt": prompt, "n_predict": STEPS, "dry_sequence_breakers": [TOKENS[chance.choice(prompt)]]}


def llama_cpp_mismatches(server: Server, program: Program, chance: random.Random) -> Iterator[str]:
    """It reports each step's final distribution. We follow its tokens, and carry our own state along."""
    prompt = random_prompt(chance)
    body = llama_cpp_body(chance, prompt)
    reporting = {"n_probs": VOCAB, "post_sampling_probs": True, "cache_prompt": False, "seed": chance.randrange(999)}
    request: Json = {"row": prompt[-1], "output": []}
    for step in server.ask("/completion", body | reporting)["completion_probabilities"]:
        theirs = {own["id"]: own["prob"] for own in step["top_probs"]}
        ours = program.distribution(body, request)
        is_kept_alike = all(
            token in other or p < 1e-30 for own, other in [(ours, theirs), (theirs, ours)] for token, p in own.items()
        )
        if not is_kept_alike or any(abs(ours.get(token, 0) - p) > 2e-4 + 2e-3 * p for token, p in theirs.items()):
            yield mismatch(body, request["output"], theirs, ours)
            return
        token = step["id"]
        uniform = min(sum(p for other, p in ours.items() if other < token) + ours[token] / 2, 1 - 1e-9)
        state = program.run(["sample"], body, request | {"uniform": uniform}).get("state")
        request = {"row": token, "output": [*request["output"], token], "state": state}


def ollama_mismatches(server: Server, program: Program, chance: random.Random) -> Iterator[str]:
    """It reports no final distribution, so it draws: each token must be kept, and about as often as we expect."""
    prompt = random_prompt(chance)
    # The default penalty depends on its version.
    options = {"repeat_penalty": 1} | some_of(chance, common_options(chance)) | {"num_predict": 1}
    ours = program.distribution({"context": prompt, "options": options}, {"row": prompt[-1]})
    body = {"model": "tiny", "prompt": "".join(TOKENS[token] for token in prompt), "raw": True, "stream": False}
    replies = [
        server.ask("/api/generate", body | {"options": options | {"seed": seed}}) for seed in range(OLLAMA_DRAWS)
    ]
    drawn = [TOKENS.index(reply["response"] or "</s>") for reply in replies]
    theirs = {token: drawn.count(token) / OLLAMA_DRAWS for token in drawn}
    if not set(theirs) <= set(ours) or any(abs(theirs.get(token, 0) - p) > 0.42 for token, p in ours.items()):
        yield mismatch(options, prompt, theirs, ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["llama.cpp", "ollama"])
    parser.add_argument("server", help="llama-server or ollama")
    parser.add_argument("program", type=Path, help="logit-sampler")
    parser.add_argument("--adapter", default="cpu")
    parser.add_argument("--bodies", type=int, default=300)
    given = parser.parse_args()
    start, compare = (
        (servers.ollama, ollama_mismatches) if given.engine == "ollama" else (servers.llama_cpp, llama_cpp_mismatches)
    )
    with tempfile.TemporaryDirectory() as name:
        program = Program(str(given.program.resolve()), given.adapter, given.engine, Path(name))
        write_model(program.folder / "tiny.gguf")
        write_for_the_program(program.folder)
        with start(given.server, program.folder / "tiny.gguf") as server:
            found = [own for seed in range(given.bodies) for own in compare(server, program, random.Random(seed))]
    print(*found, f"{given.engine}: {len(found)} of {given.bodies} bodies differ", sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
