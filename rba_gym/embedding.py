"""Sentence-BERT embeddings of short texts."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.extras import require

_DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def embed(texts: Sequence[str]) -> Array:
    """[len(texts), E] unit vectors. RBA_GYM_LANGUAGE_MODEL names another model, or a folder."""
    encoder = _encoder(os.environ.get("RBA_GYM_LANGUAGE_MODEL", _DEFAULT_MODEL))
    return np.asarray(
        encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    )


@cache
def _encoder(name: str) -> Any:
    return require("sentence_transformers", "language").SentenceTransformer(name, device="cpu")
