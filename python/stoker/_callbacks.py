"""The classes that a program derives from, for the library to call.

An exception from one of their methods is raised by the build, load or run that called it.
"""

import sys
import time
from collections.abc import Sequence
from typing import SupportsInt

from stoker import _core
from stoker._core import CalibrationAlgoType, ErrorCodeTRT, ILogger
from stoker._extend import into_base
from stoker._values import Buffer, Dims


def _missing(callback: object, method: str) -> NotImplementedError:
    return NotImplementedError(f"{type(callback).__name__} must define {method}")


@into_base
class _ILogger(ILogger):
    """Hears why a call failed, and what the library is doing. It may be called from any thread."""

    INTERNAL_ERROR = ILogger.Severity.INTERNAL_ERROR
    ERROR = ILogger.Severity.ERROR
    WARNING = ILogger.Severity.WARNING
    INFO = ILogger.Severity.INFO
    VERBOSE = ILogger.Severity.VERBOSE

    def log(self, severity: ILogger.Severity, msg: str) -> None:
        raise _missing(self, "log")


class Logger(ILogger):
    """Prints the messages that are at least as severe as `min_severity`."""

    def __init__(self, min_severity: ILogger.Severity = ILogger.Severity.WARNING) -> None:
        super().__init__()
        self.min_severity = min_severity

    def log(self, severity: ILogger.Severity, msg: str) -> None:
        if int(severity) <= int(self.min_severity):
            stream = sys.stderr if int(severity) <= int(self.WARNING) else sys.stdout
            print(f"[{time.strftime('%m/%d/%Y-%H:%M:%S')}] [Stoker] [{'FEWIV'[int(severity)]}] {msg}", file=stream)


@into_base
class _IErrorRecorder(_core.IErrorRecorder):
    """Hears each error of the objects that it is set on. The library calls only report_error."""

    def report_error(self, val: ErrorCodeTRT, desc: str) -> bool:
        raise _missing(self, "report_error")


@into_base
class _IGpuAllocator(_core.IGpuAllocator):
    """Supplies device memory. Define either the two plain methods or the two that take a stream."""

    def allocate(self, size: int, alignment: int, flags: int) -> SupportsInt | None:
        raise _missing(self, "allocate")

    def deallocate(self, memory: int) -> bool:
        raise _missing(self, "deallocate")

    def allocate_async(self, size: int, alignment: int, flags: int, stream: int) -> SupportsInt | None:
        return self.allocate(size, alignment, flags)

    def deallocate_async(self, memory: int, stream: int) -> bool:
        return self.deallocate(memory)


class IGpuAsyncAllocator(_core.IGpuAllocator):
    """An allocator that defines allocate_async and deallocate_async."""


@into_base
class _IProfiler(_core.IProfiler):
    """Hears the time of each step of a run."""

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise _missing(self, "report_layer_time")


class Profiler(_core.IProfiler):
    """Prints the time of each step."""

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")


@into_base
class _IOutputAllocator(_core.IOutputAllocator):
    """Supplies an output's memory in each run, and then hears its shape. Define either method that reallocates."""

    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> SupportsInt | None:
        raise _missing(self, "reallocate_output")

    def reallocate_output_async(
        self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> SupportsInt | None:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        raise _missing(self, "notify_shape")


@into_base
class _IProgressMonitor(_core.IProgressMonitor):
    """Follows a build. As it is, it does nothing but let Ctrl-C cancel one."""

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        pass

    def step_complete(self, phase_name: str, step: int) -> bool:
        """False cancels the build."""
        return True

    def phase_finish(self, phase_name: str) -> None:
        pass


@into_base
class _IInt8Calibrator(_core.IInt8Calibrator):
    """Supplies the inputs that an INT8 or FP8 build measures its activations on."""

    def get_algorithm(self) -> CalibrationAlgoType:
        raise _missing(self, "get_algorithm")

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> Sequence[SupportsInt] | None:
        """The address of the next batch of each input, on the build's device. None when no batch is left."""
        raise _missing(self, "get_batch")

    def get_quantile(self) -> float:
        """For LEGACY_CALIBRATION, the share of each tensor's values that its range must hold."""
        return 0.9999

    def read_calibration_cache(self) -> Buffer | None:
        return None

    def write_calibration_cache(self, cache: bytes) -> None:
        pass


class IInt8EntropyCalibrator(_core.IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(_core.IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION_2


class IInt8MinMaxCalibrator(_core.IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.MINMAX_CALIBRATION


class IInt8LegacyCalibrator(_core.IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.LEGACY_CALIBRATION
