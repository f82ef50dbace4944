"""Stoker: `stoker.load` for three lines of inference, and TensorRT's Python API for `import stoker as trt`."""

from stoker import _core, _legacy, _spelling  # The last two add to the classes of _core.
from stoker._callbacks import (
    IGpuAsyncAllocator as IGpuAsyncAllocator,
    IInt8EntropyCalibrator as IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2 as IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator as IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator as IInt8MinMaxCalibrator,
    Logger as Logger,
    Profiler as Profiler,
)
from stoker._core import *  # noqa: F403
from stoker._errors import Error as Error
from stoker._load import load as load
from stoker._model import Model as Model
from stoker._operands import Port as Port
from stoker._plugins import (
    DimsExprs as DimsExprs,
    DynamicPluginTensorDesc as DynamicPluginTensorDesc,
    IPluginCreatorV3One as IPluginCreatorV3One,
    IPluginV3 as IPluginV3,
    IPluginV3OneBuild as IPluginV3OneBuild,
    IPluginV3OneCore as IPluginV3OneCore,
    IPluginV3OneRuntime as IPluginV3OneRuntime,
    PluginField as PluginField,
    PluginFieldCollection as PluginFieldCollection,
    PluginTensorDesc as PluginTensorDesc,
)
from stoker._spelling import ParserError as ParserError
from stoker._values import (
    Dims as Dims,
    Dims2 as Dims2,
    Dims3 as Dims3,
    Dims4 as Dims4,
    DimsHW as DimsHW,
    Permutation as Permutation,
    Weights as Weights,
    nptype as nptype,
    volume as volume,
)

# Programs choose their calls by this, so it is the version of the API. Stoker's own is STOKER_VERSION.
__version__: str = _core.TENSORRT_VERSION

ResizeMode = _core.InterpolationMode
SliceMode = _core.SampleMode

float32 = _core.DataType.FLOAT
float16 = _core.DataType.HALF
bfloat16 = _core.DataType.BF16
fp8 = _core.DataType.FP8
fp4 = _core.DataType.FP4
e8m0 = _core.DataType.E8M0
int64 = _core.DataType.INT64
int32 = _core.DataType.INT32
int8 = _core.DataType.INT8
int4 = _core.DataType.INT4
uint8 = _core.DataType.UINT8
bool = _core.DataType.BOOL
