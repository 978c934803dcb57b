"""Exact, repeatable token sampling.

>>> sample([1.2, -1.5, 2.1, 1.9], temperature=0.7, top_k=2, seed=42)
2

Every call takes the keys of a `Request`.
"""

from ._native import Admitted, Generation, Model, Sampler, Search, StopStrings, sample
from .fields import Request

__all__ = ["Admitted", "Generation", "Model", "Request", "Sampler", "Search", "StopStrings", "sample"]
