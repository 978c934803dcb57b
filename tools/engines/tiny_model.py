"""A GGUF model whose logits are known: after each token they are that token's row of a table."""

import json
import string
from pathlib import Path

import gguf
import numpy as np

TOKENS = ["<unk>", "<s>", "</s>", *(string.ascii_letters + string.digits)[:61]]
VOCAB = len(TOKENS)
FIRST_LETTER = 3

# Some rows are peaked and some are flat.
LOGITS = (np.random.default_rng(1).normal(size=(VOCAB, VOCAB)) * np.linspace(0.5, 4, VOCAB)[:, None]).astype(np.float32)
LOGITS[:, :FIRST_LETTER] = LOGITS.min(axis=1, keepdims=True) - [9, 10, 11]


def write_model(path: Path) -> None:
    """The embedding is one-hot and the only layer adds nothing, so the head picks out a row."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(VOCAB)
    writer.add_feed_forward_length(VOCAB)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-12)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * VOCAB)
    kinds = [gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.CONTROL]
    writer.add_token_types(kinds + [gguf.TokenType.NORMAL] * (VOCAB - FIRST_LETTER))
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)

    writer.add_tensor("token_embd.weight", np.eye(VOCAB, dtype=np.float32))
    # The last norm multiplies a one-hot vector by the root of its length.
    writer.add_tensor("output.weight", np.ascontiguousarray(LOGITS.T / np.float32(VOCAB**0.5)))
    for norm in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]:
        writer.add_tensor(f"{norm}.weight", np.ones(VOCAB, np.float32))
    for matrix in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]:
        writer.add_tensor(f"blk.0.{matrix}.weight", np.zeros((VOCAB, VOCAB), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_for_the_program(folder: Path) -> None:
    np.save(folder / "logits.npy", LOGITS)
    vocab = {token: index for index, token in enumerate(TOKENS)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocab}}))
