"""Checks the FP16 embedder against ONNX Runtime's FP32, whatever the padding, and times it on mixed lengths."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from embed import LONGEST, MOST_TOKENS, as_inputs, load

import stoker

LENGTHS = (1, 7, 128, 511)
LEAST_COSINE = 0.999
TEXT = Path(__file__).parents[2] / "LICENSE"


def is_refused(model: stoker.Model, rows: list[list[int]]) -> bool:
    try:
        model(**as_inputs(rows))
    except ValueError:
        return True
    return False


def milliseconds_of(model: stoker.Model, tokens: list[int], requests: int) -> list[float]:
    """Most requests are short, and nearly each has a length that the one before did not."""
    times = []
    for length in np.random.default_rng(0).lognormal(np.log(40), 1, requests).clip(1, LONGEST):
        inputs = as_inputs([tokens[: int(length)]])
        start = time.perf_counter()
        model(**inputs)
        times.append(1e3 * (time.perf_counter() - start))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--requests", type=int, default=1000, help="how many to time")
    args = parser.parse_args()

    model, tokenizer = load(args.model)
    tokens = tokenizer.encode(TEXT.read_text(encoding="utf-8")).ids
    rows = [tokens[:length] for length in LENGTHS]
    marks = {
        "a request that is too long fails alone": is_refused(model, [[*tokens, *tokens]]),
        f"so does one of over {MOST_TOKENS} tokens": is_refused(model, [tokens] * (MOST_TOKENS // len(tokens) + 1)),
    }
    reference = onnxruntime.InferenceSession(args.model)
    *padded, blank = model(**as_inputs([*rows, []]))["embedding"]
    marks["a row that is all padding gives zeros"] = not blank.any()
    for row, among_others in zip(rows, padded, strict=True):
        [[wanted]] = reference.run(None, as_inputs([row]))
        [alone] = model(**as_inputs([row]))["embedding"]
        cosines = [ours @ wanted / np.linalg.norm(ours) for ours in (alone, among_others)]
        mark = f"length {len(row)}: cosine {cosines[0]:.7f} alone, and {cosines[1]:.7f} padded among others"
        marks[mark] = all(cosine >= LEAST_COSINE for cosine in cosines)
    for mark, is_met in marks.items():
        print("pass" if is_met else "FAIL", mark)
    median, tail = np.percentile(milliseconds_of(model, tokens, args.requests), [50, 99])
    print(f"{args.requests} requests of mixed lengths on {model.device}: p50 {median:.3f} ms, p99 {tail:.3f} ms")
    return 0 if all(marks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
