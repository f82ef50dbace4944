// The basic types and callbacks.
#pragma once

#include "NvInferVersion.h"
#include "stoker/callbacks.h"
#include "stoker/types.h"
