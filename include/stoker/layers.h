// The layers of a network.
#pragma once

#include "stoker/layers/attention.h"
#include "stoker/layers/control.h"
#include "stoker/layers/data.h"
#include "stoker/layers/layer.h"
#include "stoker/layers/pointwise.h"
#include "stoker/layers/reducing.h"
#include "stoker/layers/windows.h"
#include "stoker/plugins/layers.h"
