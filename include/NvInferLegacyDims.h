// A name that programs include: it brings Dims2, Dims3, Dims4 and DimsHW.
#pragma once

#include "stoker/types.h"
