// A library of plugins. It registers its creators as it loads, or with LISTS_CREATORS it lists them when asked.
#include "host_plugins.h"

using RepeatCreator = host_plugins::V3Creator<host_plugins::Repeat>;
using SumCreator = host_plugins::V2Creator<host_plugins::DynamicSum>;

#ifdef LISTS_CREATORS
extern "C" STOKER_API void setLoggerFinder(nvinfer1::ILoggerFinder* finder) {
  finder->findLogger()->log(nvinfer1::ILogger::Severity::kWARNING, "The library has found the logger");
}

extern "C" STOKER_API nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
  static RepeatCreator repeat;
  static SumCreator sum;
  static const std::vector<nvinfer1::IPluginCreatorInterface*> creators{&repeat, &sum};
  count = static_cast<int32_t>(creators.size());
  return creators.data();
}
#else
REGISTER_TENSORRT_PLUGIN(RepeatCreator);
REGISTER_TENSORRT_PLUGIN(SumCreator);
#endif
