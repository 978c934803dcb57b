"""Answers a question with SmolLM2 on onnxruntime. It needs onnxruntime, huggingface_hub and tokenizers 1."""

import argparse
import json
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from logit_sampler import Generation

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("--folder", help="of the model's files [default: a download]")
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    folder = Path(given.folder or snapshot_download(MODEL, allow_patterns=["*.json", "onnx/model.onnx"]))
    config = json.loads((folder / "config.json").read_bytes())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")

    prompt = tokenizer.encode(f"<|im_start|>user\n{given.question}<|im_end|>\n<|im_start|>assistant\n").ids
    generation = Generation(
        prompt=prompt, temperature=0.3, top_p=0.9, max_tokens=100, stop_tokens=[config["eos_token_id"]], seed=given.seed
    )

    names = [own.name for own in session.get_inputs() if own.name.startswith("past_key_values")]
    shape = (1, config["num_key_value_heads"], 0, config["hidden_size"] // config["num_attention_heads"])
    cache = [np.zeros(shape, np.float32)] * len(names)
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in names)]
    new, length, text = prompt, 0, tokenizer.decode_stream(skip_special_tokens=True)
    while not generation.finish:
        length += len(new)
        inputs = {"input_ids": new, "attention_mask": [1] * length, "position_ids": range(length - len(new), length)}
        feeds = {name: np.array([ids], np.int64) for name, ids in inputs.items()}
        logits, *cache = session.run(outputs, feeds | dict(zip(names, cache, strict=True)))
        new = [generation.sample(logits[:, -1])]
        print(text.step(new[0]) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
