"""Makes seeds for the libFuzzer targets, and runs each of them. docs/reliability.md says how to build them."""

import argparse
import io
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

TESTS = Path(__file__).parents[2]
sys.path += [str(TESTS), str(TESTS / "models")]
MOST_BYTES = 6000
EDGES = (0, -1, 2**31, 2**62, 2**63 - 1, -(2**63))
# A run of the sanitized code is some 20 times slower than a plain one, and libFuzzer's timeout is by the clock.
LIMITS = ("-timeout=90", "-rss_limit_mb=3000", f"-max_len={MOST_BYTES}", "-print_final_stats=1", "-print_funcs=0")


def models():
    """ONNX's node tests, a few of each operator, and Stoker's own cases."""
    from node_cases import CASES, named

    seen = {}
    for case in CASES:
        graph = case.model.graph
        kind = (frozenset(node.op_type for node in graph.node), tuple(item.name for item in graph.node[0].attribute))
        seen[kind] = seen.get(kind, 0) + 1
        if seen[kind] > 1 or len(graph.node) > 20:
            continue
        yield case.model.SerializeToString()
        # As constants, sizes and axes are open to mutation, and are folded.
        constants = {name: a for name, a in named(graph.input, case.data_sets[0][0]).items() if a.size <= 8}
        graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in constants.items())
        yield case.model.SerializeToString()
    yield from (path.read_bytes() for path in (TESTS / "models/cases").glob("*/model.onnx"))


def at_the_edges(folder):
    """Each small model, with one of its extents, integer attributes or integer constants at an extreme."""
    tried = set()
    for path in sorted((folder / "onnx").glob("seed*"), key=lambda path: -path.stat().st_size):
        model = onnx.load_from_string(path.read_bytes())
        for place, assign, own in integers_of(model.graph) if len(model.graph.node) == 1 else []:
            if place not in tried:
                tried.add(place)
                for edge in EDGES:
                    assign(edge)
                    yield model.SerializeToString()
                assign(own)


def integers_of(graph):
    """For each: what it is to its operator, a function that sets it, and its value."""
    node = graph.node[0]
    for number, port in enumerate(graph.input):
        for axis, extent in enumerate(port.type.tensor_type.shape.dim):
            yield (node.op_type, "extent", number, axis), partial(setattr, extent, "dim_value"), extent.dim_value
    for item in node.attribute:
        if item.type == item.INT:
            yield (node.op_type, item.name), partial(setattr, item, "i"), item.i
        for position, value in list(enumerate(item.ints))[::2]:
            yield (node.op_type, item.name, position), partial(item.ints.__setitem__, position), value
    for tensor in graph.initializer:
        if tensor.data_type == tensor.INT64 and len(tensor.raw_data) >= 8:
            value = int.from_bytes(tensor.raw_data[-8:], "little", signed=True)
            yield (node.op_type, tensor.name), partial(set_last, tensor), value


def set_last(tensor, value):
    tensor.raw_data = tensor.raw_data[:-8] + value.to_bytes(8, "little", signed=True)


def engines(command, folder):
    from batch import Batch

    yield from (path.read_bytes() for path in (TESTS / "engine/fixtures").glob("*.engine"))
    batch = Batch(command)
    engine = folder / "seed.engine"
    for number, model in enumerate(sorted((folder / "onnx").glob("seed*"))[::3]):
        flags = ["--device=cpu", "--skipInference", "--builderOptimizationLevel=0", *(["--fp16"] * (number % 2))]
        for port in onnx.load(model, "protobuf", load_external_data=False).graph.input[:1]:
            if any(not axis.dim_value for axis in port.type.tensor_type.shape.dim):
                shape = "x".join(str(axis.dim_value or 4) for axis in port.type.tensor_type.shape.dim)
                flags.append(f"--shapes='{port.name}':{shape}")
        if batch.call(f"--onnx={model}", f"--saveEngine={engine}", *flags)[0] == 0:
            yield engine.read_bytes()
    batch.close()


def arrays():
    for dtype in ("<f4", ">f8", "<f2", "?", ">i8", "u1"):
        array = np.asfortranarray(np.arange(24).reshape(2, 3, 4).astype(dtype))
        for version in (1, 2, 3):
            np.lib.format.write_array(file := io.BytesIO(), array[:, : version + 1], (version, 0))
            yield file.getvalue()
        for save in (np.savez, np.savez_compressed):
            save(file := io.BytesIO(), first=array, second=array[0, 0, 0])
            yield file.getvalue()


def caches():
    text = "TRT-101600-EntropyCalibration2\ninput: 3c010a14\n/conv:0, a: 3d8f1a2b\nunused: 0\n"
    return [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")]


def flags():
    return [b"a:1x3x224x224,b:8", b"'x:0,y':2x0, *:scalar", b"in*put:0:4x4", b"workspace:1.5GiB,workspace2:512"]


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(words, seconds):
    """Whether the fuzzer finds nothing in that much CPU time, which a busy machine does not shorten."""
    environment = {"OMP_NUM_THREADS": "1", "ASAN_OPTIONS": "intercept_tls_get_addr=0", **os.environ}
    with subprocess.Popen(words, env=environment) as fuzzer:
        used = 0
        while fuzzer.poll() is None and (used := cpu_seconds(fuzzer)) < seconds:
            time.sleep(1)
        fuzzer.send_signal(signal.SIGUSR1)  # libFuzzer ends after its current input
    print(f"{words[0].name}: {used:.0f} s of CPU time", flush=True)
    return fuzzer.returncode == 0


def main():
    makers = {"onnx": models, "engine": engines, "numpy": arrays, "calibration_cache": caches, "flags": flags}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with STOKER_FUZZ; corpora and findings go there")
    parser.add_argument("--seconds", type=int, default=900, help="of CPU time, for each target; 0 only makes the seeds")
    parser.add_argument("--only", nargs="+", choices=makers, default=list(makers))
    parser.add_argument("--stoker", type=Path, help="the command that builds the seed engines")
    options = parser.parse_args()

    folder = options.build / "corpus"
    makers["engine"] = lambda: engines(options.stoker or options.build / "bin/stoker", folder)
    for name, make in (makers | {"onnx_edges": lambda: at_the_edges(folder)}).items():
        if not (folder / name).exists():
            seeds = sorted({seed for seed in make() if len(seed) <= MOST_BYTES})
            (folder / name).mkdir(parents=True)
            for number, seed in enumerate(seeds):
                (folder / name / f"seed{number}").write_bytes(seed)

    failed = []
    for name in options.only if options.seconds else []:
        words = [options.build / f"bin/fuzz_{name}", folder / name, f"-artifact_prefix={folder}/{name}-", *LIMITS]
        words += [folder / "onnx_edges"] if name == "onnx" else []
        if not fuzz(words, options.seconds):
            failed.append(name)
    sys.exit(f"Findings in {folder}: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
