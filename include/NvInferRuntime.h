// Everything for loading and running engines.
#pragma once

#include "NvInferRuntimeCommon.h"
#include "stoker/refit.h"
#include "stoker/runtime.h"
