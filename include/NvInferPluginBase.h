// A name that programs include: it brings the interfaces of plugins.
#pragma once

#include "stoker/plugins/v3.h"
