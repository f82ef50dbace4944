"""Checks the FP16 detector against ONNX Runtime's FP32 on photographs, and that it neither allocates nor grows."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from detect import HEIGHT, LARGEST_BATCH, WIDTH, Tensors, as_inputs, load
from export_detector import LEAST_SCORE

import stoker

LEAST_OVERLAP = 0.95
SCORE_TOLERANCE = 0.02
MOST_GROWTH = 4 << 20


class CountingAllocator(stoker.IGpuAllocator):
    def __init__(self, device: stoker.IDevice) -> None:
        super().__init__()
        self.device = device
        self.buffers: dict[int, stoker.IBuffer] = {}
        self.calls = 0

    def allocate(self, size: int, alignment: int, flags: int) -> int:
        buffer = self.device.allocate(size)
        assert buffer is not None
        self.buffers[buffer.data()] = buffer
        self.calls += 1
        return buffer.data()

    def deallocate(self, memory: int) -> bool:
        return self.buffers.pop(memory, None) is not None


def unmatched(these: Tensors, those: Tensors) -> int:
    """How many of these detections have no twin among those. One at the very threshold needs none."""
    ours, theirs = these["boxes"][:, None], those["boxes"][None]
    common = (np.minimum(ours, theirs)[..., 2:] - np.maximum(ours, theirs)[..., :2]).clip(0).prod(-1)
    areas = sum((boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (ours, theirs))
    twins = common >= LEAST_OVERLAP * (areas - common)
    for name, tolerance in ("image", 0), ("labels", 0), ("scores", SCORE_TOLERANCE):
        twins &= abs(these[name][:, None] - those[name]) <= tolerance
    return int(np.sum(~twins.any(1) & (these["scores"] > LEAST_SCORE + SCORE_TOLERANCE)))


def rows_of(found: Tensors, image: int) -> list[object]:
    return [found[name][found["image"] == image].tolist() for name in ("labels", "scores", "boxes")]


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def soak(model: stoker.Model, inputs: Tensors, frames: int) -> tuple[int, int]:
    """Runs batches of every size. Returns the allocations and the growth of the process after one round of them."""
    runtime = stoker.Runtime(stoker.Logger())
    runtime.gpu_allocator = allocator = CountingAllocator(model.engine.open_device())
    counted = stoker.Model(runtime.deserialize_cuda_engine(model.engine.serialize()))
    sizes = range(1, len(inputs["images"]) + 1)

    def run_each_size() -> None:
        for size in sizes:
            counted(**{name: array[:size] for name, array in inputs.items()})

    run_each_size()
    calls, resident = allocator.calls, resident_bytes()
    assert calls > 0
    for _ in range(0, frames, sum(sizes)):
        run_each_size()
    return allocator.calls - calls, resident_bytes() - resident


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photographs", type=Path, nargs="+")
    parser.add_argument("--size", type=int, nargs=2, default=(WIDTH, HEIGHT), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--frames", type=int, default=1000, help="how many to run while watching the memory")
    args = parser.parse_args()
    if len(args.photographs) >= LARGEST_BATCH:
        parser.error(f"give fewer than {LARGEST_BATCH} photographs")

    model = load(args.model)
    inputs = as_inputs([*args.photographs, args.photographs[0]], *args.size)
    found = model(**inputs)
    wanted = dict(zip(found, onnxruntime.InferenceSession(args.model).run(list(found), inputs), strict=True))
    lost, invented = unmatched(wanted, found), unmatched(found, wanted)
    first, last = rows_of(found, 0), rows_of(found, len(args.photographs))
    allocations, growth = soak(model, inputs, args.frames)
    marks = {
        f"of FP32's {len(wanted['scores'])} detections, {lost} are lost; {invented} are new": lost == invented == 0,
        "identical images in a batch give identical rows": first == last,
        f"{allocations} allocations after the warm-up": allocations == 0,
        f"the process grew by {growth >> 10} KiB over {args.frames} frames": growth <= MOST_GROWTH,
    }
    for mark, is_met in marks.items():
        print("pass" if is_met else "FAIL", mark)
    return 0 if all(marks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
