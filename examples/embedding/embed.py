"""Ranks sentences by how near they are to a query. One engine serves every batch and length.

python embed.py embedder.onnx QUERY SENTENCE...
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from tokenizers import Tokenizer

import stoker

SHORT, LONGEST = 128, 512
MOST_TOKENS = 4096  # in one run, with padding. Memory is sized for these, and not for many rows that are all long.
DIMS = [
    {"batch_size": (1, 8, MOST_TOKENS // SHORT), "sequence_length": (1, 64, SHORT)},
    {"batch_size": (1, 2, MOST_TOKENS // LONGEST), "sequence_length": (SHORT + 1, 256, LONGEST)},
]


def load(path: Path) -> tuple[stoker.Model, Tokenizer]:
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    model = stoker.load(path, fp16=True, dims=DIMS, metadata=metadata)
    tokenizer = Tokenizer.from_str(model.metadata["tokenizer"])
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST)
    return model, tokenizer


def as_inputs(rows: list[list[int]]) -> dict[str, NDArray[np.int64]]:
    """Pads the rows of tokens to the longest."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def main(path: str, query: str, *sentences: str) -> None:
    model, tokenizer = load(Path(path))
    rows = [encoding.ids for encoding in tokenizer.encode_batch([query, *sentences])]
    size = MOST_TOKENS // (SHORT if max(map(len, rows)) <= SHORT else LONGEST)
    batches = [rows[first : first + size] for first in range(0, len(rows), size)]
    embeddings = np.concatenate([model(**as_inputs(batch))["embedding"] for batch in batches])
    for cosine, sentence in sorted(zip(embeddings[1:] @ embeddings[0], sentences, strict=True), reverse=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
