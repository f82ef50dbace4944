// A name that programs include: it brings the basic types and callbacks.
#pragma once

#include "NvInferRuntimeBase.h"
