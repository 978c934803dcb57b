import copy
import math
import pickle
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest

import logit_sampler
from logit_sampler import Generation, Model, Sampler, Search

TABLE = np.random.default_rng(1).normal(size=(40, 40)).astype(np.float32)
on_each_device = pytest.mark.parametrize("device", ["cpu", "gpu"])


def run_out(generation):
    while not generation.finish:
        generation.sample(TABLE[generation.output[-1] if generation.output else 0])
    return generation.output


@on_each_device
def test_a_batch_has_masks_logprobs_and_failed_rows(device):
    logits = [np.log([1, 2, 5]), [9, 0, 1], [0, np.nan, 0], [0, -np.inf, 0]]
    requests = [{"uniform": 0.2, "top_logprobs": 1}, {"temperature": 0}, {}, {"score": [1]}]
    masks = np.array([[-1], [0b110], [-1], [-1]], np.int32)
    drawn, masked, failed, scored = Sampler(device).run(logits, requests, masks=masks)
    assert (drawn.token, drawn.kept, drawn.logprobs.rank, drawn.logprobs.top[0].token) == (1, 3, 2, 2)
    assert drawn.logprobs.logprob == pytest.approx(math.log(0.25), abs=1e-4)
    assert (masked.token, failed.status, failed.token, scored.scores[0].logprob) == (2, "nan", None, -math.inf)
    with pytest.raises(ValueError, match=r"^request 1: top_k"):
        Sampler(device).run(logits, [{}, {"top_k": "many"}])
    with pytest.raises(ValueError, match="masks"):
        Sampler(device).run(logits, requests[:2], masks=masks)


@on_each_device
def test_drafts_take_the_next_rows(device):
    logits, drafts = 50 * np.eye(3)[[1, 2, 0, 2, 1]], 50 * np.eye(3)[[1, 2, 0]]
    requests = [{"draft_tokens": [1, 2], "seed": 1}, {"draft_tokens": [0], "seed": 1}]
    samples = Sampler(device).run(logits, requests, draft_logits=drafts)
    assert [[own.token for own in [*sample.accepted, sample]] for sample in samples] == [[1, 2, 0], [2]]


@on_each_device
def test_a_generation_resumes_from_a_copy_or_a_pickle(device):
    generation = Generation(device=device, prompt=[3], seed=2**63 + 1, mirostat_tau=3, max_tokens=12)
    generation.sample(TABLE[0])
    assert 0 < generation.latest.prob <= 1
    copies = [copy.copy(generation), pickle.loads(pickle.dumps(generation))]
    whole = run_out(generation)
    assert len(set(whole)) > 3 and [run_out(own) for own in copies] == [whole, whole]
    with pytest.raises(ValueError, match="finished"):
        generation.sample(TABLE[0])
    generation.reset()
    assert run_out(generation) == whole


def test_a_generation_retries_under_a_mask_and_takes_forced_tokens():
    generation = Generation(temperature=0, stop_tokens=[0])
    assert generation.sample([0, 1, 2]) == 2
    generation.take_back()
    assert generation.sample([0, 1, 2], mask=[0b011]) == 1
    assert (generation.force(np.array([2, 0, 1])), generation.output, generation.finish) == (2, [1, 2, 0], "stop")
    with pytest.raises(ValueError, match="rows"):
        Generation().sample(TABLE)


@on_each_device
def test_a_search_finds_what_greedy_misses(device):
    rows = np.log([[0.01, 0.55, 0.44], [0.34, 0.33, 0.33], [0.98, 0.01, 0.01]])
    search, last = Search(device=device, prompt=[0], beams=2, max_tokens=2), [0, 0]
    while not (step := search.step(rows[last])).finish:
        for beam in step.beams:
            last[beam.index] = beam.token
    best = search.hypotheses()[0]
    assert (best.tokens, best.score) == ([2, 0], pytest.approx(math.log(0.44 * 0.98) / 2, abs=1e-3))


def test_a_model_admits_a_body():
    model = Model("vllm", {"eos_token_id": 2, "top_p": 0.8}, [b"a", b"b", b"</s>"])
    admitted = model.admit({"n": 2, "stop": ["ab"], "seed": 2**60, "temperture": 1}, [0, 1])
    first, second = admitted.requests
    assert (first["prompt"], first["stop_tokens"], first["seed"], second["stream"]) == ([0, 1], [2], 2**60, 1)
    assert "temperature" in admitted.warnings[0]
    generation = Generation(**first)
    assert (generation.sample([0, 0, 30]), generation.finish) == (2, "stop")
    stops = admitted.stop_strings()
    assert [stops.push(b"ba"), stops.push(b"b")] == [("b", None), ("", 0)]
    for body in ['{"top_p": 7}', "[" * 100_000]:
        with pytest.raises(ValueError):
            model.admit(body, [0])


def test_other_threads_run_during_a_call():
    logits, started, seen = np.zeros(100_000, np.float16), threading.Event(), []
    thread = threading.Thread(target=lambda: started.wait() and seen.append(True))
    thread.start()
    # Then the other thread gets a turn only where this one gives up the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        started.set()
        assert any(logit_sampler.sample(logits) >= 0 and seen for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_the_stubs_name_each_field_of_a_sample():
    stubs = (Path(logit_sampler.__file__).parent / "_native.pyi").read_text()
    declared = stubs.split("class Sample:\n")[1].split("\n\n")[0].splitlines()
    assert {line.split(":")[0].strip() for line in declared} == set(vars(Sampler().run([0], [{}])[0]))


def test_the_program_comes_with_the_wheel():
    program = Path(sysconfig.get_path("scripts")) / "logit-sampler"
    assert b'"token":1,' in subprocess.check_output([program, "sample", "1,3,2", "-t0", "--json", "--adapter=cpu"])


def test_the_readme_runs():
    blocks = (Path(__file__).parent.parent / "README.md").read_text().split("```python\n")[1:]
    scope = {}
    for block in blocks:
        exec(block.split("```")[0], scope)
    assert scope["tokens"].shape == (4,) and len(scope["generation"].output) == 20
