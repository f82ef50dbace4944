#!/usr/bin/env python3
"""Holds pretrained models from Hugging Face against ONNX Runtime, exported as their users export them.

    python hub_models.py export FOLDER [NAME ...]         needs torch, transformers, timm and onnxscript
    python hub_models.py check FOLDER STOKER [FLAG ...]   needs numpy and onnxruntime

Exporting downloads the weights. The check takes every model in the folder, with --device=cpu unless flags are given,
and exits 0 if each output is within 0.1% of its largest magnitude, and the language model picks the same 32 tokens.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

TOLERANCE = 1e-3
NEW_TOKENS = 32
SENTENCES = ["The stoker fed the furnace all night, and the ship", "A short one."]


def save(path: Path, model: Any, run: Callable[..., Any], inputs: dict[str, Any], dynamic: Any = None) -> None:
    """Exports `run`, which calls the model, and saves the inputs beside it."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, tensors: list[Any]) -> Any:
            return run(*tensors)

    shapes = dynamic and ([dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic],)
    with torch.no_grad():
        torch.onnx.export(
            Wrapper().eval(), (list(inputs.values()),), path, input_names=list(inputs), dynamic_shapes=shapes
        )
    np.savez(path.with_suffix(".npz"), **{name: tensor.numpy() for name, tensor in inputs.items()})


def tokenized(repository: str, kind: str = "pt") -> dict[str, Any]:
    from transformers import AutoTokenizer

    return dict(AutoTokenizer.from_pretrained(repository)(SENTENCES, padding=True, return_tensors=kind))


def pixels(*shape: int) -> Any:
    import torch

    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def export_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    np.savez(path.with_suffix(".npz"), **tokenized("sentence-transformers/all-MiniLM-L6-v2", "np"))


def export_dinov2(path: Path) -> None:
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small")
    save(path, model, lambda x: model(x).to_tuple(), {"pixel_values": pixels(1, 3, 224, 224)})


def export_detr(path: Path) -> None:
    from transformers import AutoModelForObjectDetection

    model = AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    save(path, model, lambda x: model(x).to_tuple()[:2], {"pixel_values": pixels(1, 3, 320, 416)})


def export_whisper(path: Path) -> None:
    import torch
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    encoder, features = model.model.encoder, pixels(1, 80, 3000)
    save(path.with_stem("whisper_encoder"), encoder, lambda x: encoder(x)[0], {"input_features": features})

    def decode(ids: Any, states: Any) -> Any:
        return model.proj_out(model.model.decoder(ids, encoder_hidden_states=states, use_cache=False)[0])

    inputs = {"input_ids": torch.tensor([[50258, 50259, 50359, 50363]]), "states": encoder(features)[0].detach()}
    save(path.with_stem("whisper_decoder"), model, decode, inputs, [[1], []])


def export_t5(path: Path) -> None:
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    inputs = tokenized("google-t5/t5-small")
    inputs["decoder_input_ids"] = inputs["input_ids"][:, :5].clone()
    save(path, model, lambda *tensors: model(*tensors, use_cache=False).logits, inputs, [[0, 1]] * 3)


def export_distilgpt2(path: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    config = model.config

    def step(ids: Any, *past: Any) -> Any:
        cache = DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(ids, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    inputs = {
        "input_ids": AutoTokenizer.from_pretrained("distilbert/distilgpt2")(SENTENCES[0], return_tensors="pt").input_ids
    }
    for number in range(2 * config.n_layer):
        inputs[f"past_{number}"] = torch.zeros(1, config.n_head, 3, config.n_embd // config.n_head)
    save(path, model, step, inputs, [[1]] + [[2]] * (2 * config.n_layer))


EXPORTS = {
    "minilm": export_minilm,
    "dinov2": export_dinov2,
    "whisper": export_whisper,
    "distilgpt2": export_distilgpt2,
    "t5": export_t5,
    "detr": export_detr,
}


def run_stoker(command: list[str], inputs: Tensors) -> list[NDArray[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in inputs.items():
            np.save(f"{folder}/{name}.npy", array)
        files = [
            "--loadInputs=" + ",".join(f"{name}:{folder}/{name}.npy" for name in inputs),
            f"--saveOutputs={folder}/outputs.npz",
        ]
        once = ["--iterations=1", "--warmUp=0", "--duration=0"]
        subprocess.run([*command, *files, *once], check=True, stdout=subprocess.DEVNULL)
        return list(np.load(f"{folder}/outputs.npz").values())


def generate(run: Callable[[Tensors], list[NDArray[Any]]], prompt: Tensors) -> list[int]:
    """Greedy decoding. Each runtime feeds itself its own cache."""
    inputs = {name: array[:, :, :0] if name.startswith("past") else array for name, array in prompt.items()}
    tokens = []
    for _ in range(NEW_TOKENS):
        logits, *cache = run(inputs)
        tokens.append(int(logits[0, -1].argmax()))
        inputs = dict(zip(inputs, [np.array([tokens[-1:]]), *cache], strict=True))
    return tokens


def generate_with_stoker(path: Path, prompt: Tensors, stoker: str, flags: list[str]) -> list[int]:
    _, heads, _, size = prompt["past_0"].shape
    length = prompt["input_ids"].shape[1]
    bounds = {"min": (1, 0), "opt": (1, length), "max": (length, length + NEW_TOKENS)}
    shapes = [
        f"--{which}Shapes=input_ids:1x{tokens},"
        + ",".join(f"{name}:1x{heads}x{past}x{size}" for name in list(prompt)[1:])
        for which, (tokens, past) in bounds.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        build = [stoker, f"--onnx={path}", f"--saveEngine={folder}/engine", "--skipInference", *shapes, *flags]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        return generate(lambda inputs: run_stoker([stoker, f"--loadEngine={folder}/engine"], inputs), prompt)


def check(path: Path, stoker: str, flags: list[str]) -> bool:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(path)
    inputs = dict(np.load(path.with_suffix(".npz")))
    pairs = zip(run_stoker([stoker, f"--onnx={path}", *flags], inputs), session.run(None, inputs), strict=True)
    error = np.max([np.abs(got - want).max() / np.abs(want).max() for got, want in pairs])
    print(f"{path.stem:16} differs by {error:.1e} of the largest output", flush=True)
    if "past_0" not in inputs:
        return bool(error <= TOLERANCE)
    ours, theirs = generate_with_stoker(path, inputs, stoker, flags), generate(lambda x: session.run(None, x), inputs)
    print(f"{path.stem:16} picks {np.equal(ours, theirs).sum()} of {NEW_TOKENS} tokens as ONNX Runtime does")
    return bool(error <= TOLERANCE) and ours == theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    exporting, checking = steps.add_parser("export"), steps.add_parser("check")
    exporting.add_argument("folder", type=Path)
    exporting.add_argument("names", nargs="*", help=", ".join(EXPORTS))
    checking.add_argument("folder", type=Path)
    checking.add_argument("stoker")
    checking.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if args.step == "export":
        args.folder.mkdir(parents=True, exist_ok=True)
        for name in args.names or EXPORTS:
            EXPORTS[name](args.folder / f"{name}.onnx")
        return 0
    results = [check(path, args.stoker, args.flags or ["--device=cpu"]) for path in sorted(args.folder.glob("*.onnx"))]
    print(f"{sum(results)} of {len(results)} models match ONNX Runtime")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
