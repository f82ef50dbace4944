// The basic types and callbacks, and the interfaces of plugins.
#pragma once

#include "NvInferRuntimeBase.h"
#include "stoker/plugins/registry.h"
