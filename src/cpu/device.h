#pragma once

#include <memory>

#include "plan/device.h"

namespace stoker::cpu {

std::shared_ptr<plan::Device> open_device();

}  // namespace stoker::cpu
