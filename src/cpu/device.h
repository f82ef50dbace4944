#pragma once

#include <memory>

#include "base/log.h"
#include "plan/device.h"

namespace stoker::cpu {

std::shared_ptr<plan::Device> open_device(const Log& log);

}  // namespace stoker::cpu
