"""Downloads all-MiniLM-L6-v2, and writes it with its pooling and its tokenizer. It needs huggingface_hub.

python export_embedder.py embedder.onnx
"""

import sys
from pathlib import Path

import onnx
import onnx.version_converter

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
OPSET = 17

# The mean of the tokens that are not padding, at unit length. A row that is all padding gives zeros.
POOL = """
pool (float[batch_size, sequence_length, width] last_hidden_state, int64[batch_size, sequence_length] attention_mask)
    => (float[batch_size, width] embedding)
<int64[1] token_axis = {1}, int64[1] feature_axis = {2}, float tiny = {1e-9}>
{
    is_token = Cast<to = 1>(attention_mask)
    weight = Unsqueeze(is_token, feature_axis)
    weighted = Mul(last_hidden_state, weight)
    total = ReduceSum<keepdims = 0>(weighted, token_axis)
    tokens = ReduceSum<keepdims = 0>(weight, token_axis)
    safe_tokens = Max(tokens, tiny)
    mean = Div(total, safe_tokens)
    length = ReduceL2<axes = [1]>(mean)
    safe_length = Max(length, tiny)
    embedding = Div(mean, safe_length)
}"""


def as_embedder(encoder: onnx.ModelProto, tokenizer: str) -> onnx.ModelProto:
    embedder = onnx.version_converter.convert_version(encoder, OPSET)
    graph, pool = embedder.graph, onnx.parser.parse_graph(POOL)
    graph.node.extend(pool.node)
    graph.initializer.extend(pool.initializer)
    del graph.output[:]
    graph.output.extend(pool.output)
    onnx.helper.set_model_props(embedder, {"tokenizer": tokenizer})
    return embedder


def export(path: str) -> None:
    from huggingface_hub import hf_hub_download

    encoder = onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_text(encoding="utf-8")
    onnx.save(as_embedder(encoder, tokenizer), path)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    export(sys.argv[1])
