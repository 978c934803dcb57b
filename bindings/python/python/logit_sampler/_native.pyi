from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias, Unpack, final, type_check_only

from numpy.typing import ArrayLike

from .fields import Engine, Ids, Request

__all__ = ["Admitted", "Generation", "Model", "Sampler", "Search", "StopStrings", "sample"]

@type_check_only
class Tensor(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

_Array: TypeAlias = ArrayLike | Tensor
_Device: TypeAlias = Literal["cpu", "gpu"]
_Finish: TypeAlias = Literal["stop", "length", "full", "nan", "empty"]

@type_check_only
class Logprob:
    token: int
    logprob: float

@type_check_only
class Score(Logprob):
    rank: int

@type_check_only
class Logprobs:
    logprob: float
    rank: int
    top: list[Logprob]

@type_check_only
class Beam:
    index: int
    parent: int
    token: int
    score: float

@type_check_only
class Hypothesis:
    tokens: list[int]
    score: float
    finish: _Finish

@type_check_only
class Sample:
    status: Literal["ok", "nan", "empty", "finished"]
    token: int | None
    prob: float
    kept: int
    finish: _Finish | None
    logprobs: Logprobs | None
    scores: list[Score]
    mirostat_mu: float | None
    state: list[float | None] | None
    accepted: list[Sample]
    path: list[int]
    beams: list[Beam]

def sample(logits: _Array, *, device: _Device = "cpu", **request: Unpack[Request]) -> Any: ...

@final
class Sampler:
    def __new__(cls, device: _Device = "cpu", *, parallel: bool = False) -> Self: ...
    def run(
        self,
        logits: _Array,
        requests: Iterable[Request],
        *,
        masks: _Array | None = None,
        draft_logits: _Array | None = None,
        draft_probabilities: _Array | None = None,
    ) -> list[Sample]: ...

@final
class Generation:
    def __new__(cls, *, device: _Device = "cpu", **request: Unpack[Request]) -> Self: ...
    def sample(self, logits: _Array, mask: _Array | None = None) -> int: ...
    def force(self, tokens: Ids) -> int: ...
    def take_back(self) -> None: ...
    def reset(self) -> None: ...
    @property
    def output(self) -> list[int]: ...
    @property
    def finish(self) -> _Finish | None: ...
    @property
    def latest(self) -> Sample | None: ...

@final
class Search:
    def __new__(cls, *, device: _Device = "cpu", **request: Unpack[Request]) -> Self: ...
    def step(self, logits: _Array) -> Sample: ...
    def hypotheses(self) -> list[Hypothesis]: ...

@final
class StopStrings:
    def __new__(cls, strings: Sequence[str]) -> Self: ...
    def push(self, token: bytes) -> tuple[str, int | None]: ...
    def flush(self) -> str: ...

@final
class Admitted:
    @property
    def requests(self) -> list[Request]: ...
    @property
    def echoes(self) -> bool: ...
    @property
    def warnings(self) -> list[str]: ...
    def stop_strings(self) -> StopStrings: ...

@final
class Model:
    def __new__(
        cls,
        engine: Engine,
        generation_config: str | Mapping[str, Any],
        tokens: Sequence[bytes],
        *,
        handling: Sequence[str] = ...,
    ) -> Self: ...
    def admit(self, body: str | Mapping[str, Any], prompt: Ids) -> Admitted: ...
    @property
    def warnings(self) -> list[str]: ...
