import array
import ctypes

import ml_dtypes
import numpy as np
import pytest

from logit_sampler import sample

# Each is exact in f16 and in bf16.
LOGITS = (np.random.default_rng(0).integers(-64, 64, (5, 3, 333)) / 16).astype(np.float32)
SETTINGS = {"temperature": 0.7, "top_p": 0.9, "seed": 1}
EXPECTED = sample(LOGITS[:, -1].copy(), **SETTINGS).tolist()


class Tensor:
    """Offers only DLPack, as PyTorch does."""

    def __init__(self, values, device=1, is_bf16=False):
        self.values, self.device, self.is_bf16 = values, device, is_bf16

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self):
        capsule = self.values.__dlpack__()
        if self.is_bf16:
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_uint8.from_address(tensor + 20).value = 4
        return capsule


def unaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


FORMS = {
    "strided": lambda x: x[:, -1],
    "three dimensions": lambda x: x,
    "f16": lambda x: x.astype(np.float16)[:, -1],
    "bf16": lambda x: x.astype(ml_dtypes.bfloat16)[:, -1],
    "f64": lambda x: x.astype(np.float64),
    "big-endian": lambda x: x.astype(">f4"),
    "fortran": np.asfortranarray,
    "fortran bf16": lambda x: np.asfortranarray(x.astype(ml_dtypes.bfloat16)),
    "reversed": lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "unaligned": unaligned,
    "list": lambda x: x.tolist(),
    "memoryview": memoryview,
    "dlpack": lambda x: Tensor(x[:, -1]),
    "dlpack f16": lambda x: Tensor(x.astype(np.float16)),
    "dlpack bf16": lambda x: Tensor(x.astype(ml_dtypes.bfloat16).view(np.uint16), is_bf16=True),
}


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tokens(form, device):
    assert sample(FORMS[form](LOGITS), device=device, **SETTINGS).tolist() == EXPECTED


def test_one_row_gives_one_id():
    for row in [[1, 3, 2], (1.0, 3.0, 2.0), array.array("f", [1, 3, 2]), np.array([1, 3, 2], np.int32)]:
        token = sample(row, temperature=0)
        assert (type(token), token) == (int, 1)
    assert sample([1e300, np.inf, 0], seed=3) == 1
    assert sample(np.zeros((0, 4))).shape == (0,)
    assert sample([[0, 1], [0, 5]], row=0, guidance_row=1, guidance_scale=3, temperature=0) == 0


def test_rows_that_share_a_seed_draw_independently():
    counts = np.bincount(sample(np.broadcast_to(np.log([1, 3]), (4000, 2)), seed=5))
    assert abs(counts[0] - 1000) < 120
    assert len({sample(np.zeros(1000)) for _ in range(8)}) > 1


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("logits", "keys", "kind", "words"),
    [
        (Tensor(LOGITS, device=2), {}, TypeError, r"\.cpu\(\)"),
        (np.zeros(3, complex), {}, TypeError, "real numbers"),
        (None, {}, TypeError, "real numbers"),
        ("abc", {}, TypeError, "real numbers"),
        (1.0, {}, ValueError, "shape of logits"),
        ([], {}, ValueError, "shape of logits"),
        (np.zeros((2, 0, 3)), {}, ValueError, "shape of logits"),
        (np.zeros((1, 1, 1, 1)), {}, ValueError, "shape of logits"),
        (np.broadcast_to(np.float32(0), (2**20 + 1,)), {}, ValueError, "1048576 columns"),
        (np.broadcast_to(np.float32(0), (2**20, 2**20)), {}, MemoryError, "copy"),
        ([[0, 1], [0, np.nan]], {}, ValueError, "row 1 .* NaN"),
        ([0, 1], {"top_p": 1.5}, ValueError, "^top_p is 1.5"),
        ([0, 1], {"temperature": np.nan}, ValueError, "temperature"),
        ([0, 1], {"topp": 0.5}, TypeError, "topp"),
        ([0, 1], {"top_k": object()}, TypeError, "top_k"),
        ([0, 1], {"seed": 10**5000}, ValueError, "seed"),
        ([0, 1], {"prompt": endless()}, ValueError, "prompt"),
        ([0, 1], {"logit_bias": {1: 2, "1": 3}}, ValueError, "logit_bias has 1 twice"),
        ([0, 1], {"prompt": range(10**12)}, ValueError, "prompt"),
        ([0, 1], {"order": ["x" * 10**6] * 100}, ValueError, "order is too long"),
        ([0, 1], {"order": [{"x" * 10**6: 0}] * 100}, ValueError, "order is too long"),
        ([0, 1], {"logit_bias": {7: 1}}, ValueError, "logit_bias"),
        ([0, 1], {"top_logprobs": 1}, ValueError, "Sampler"),
        ([0, 1], {"row": 1}, ValueError, "row"),
        ([0, 1], {"device": "cuda"}, ValueError, "device"),
    ],
)
def test_bad_input_is_named(logits, keys, kind, words):
    with pytest.raises(kind, match=words):
        sample(logits, **keys)


def test_settings_may_be_numpy_values():
    keys = {"top_k": np.int64(2), "temperature": np.float32(0), "logit_bias": {np.int32(3): -np.inf}, "seed": None}
    assert sample([0, 1, 2, 3], prompt=np.array([2]), allowed={1, 2, 3}, repetition_penalty=9, **keys) == 1
