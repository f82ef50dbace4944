// The layers that run plugins.
#pragma once

#include "stoker/layers/layer.h"

namespace nvinfer1 {

class IPluginV2;
class IPluginV3;

class IPluginV2Layer : public ILayer {
 public:
  virtual IPluginV2& getPlugin() noexcept = 0;
};

/// Its shape inputs follow its other inputs.
class IPluginV3Layer : public ILayer {
 public:
  virtual IPluginV3& getPlugin() noexcept = 0;
};

}  // namespace nvinfer1
