// Everything for building and running engines.
#pragma once

#include "NvInferRuntime.h"
#include "stoker/builder.h"
#include "stoker/layers.h"
#include "stoker/network.h"
