#include "onnx/properties.h"

#include "onnx/message.h"
#include "onnx/schema.h"

namespace stoker::onnx {

Properties read_properties(const Bytes& model) {
  const Message source(model);
  Properties properties{source.text(schema::model::producer_name)};
  if (const std::string version = source.text(schema::model::producer_version); !version.empty())
    properties.producer += " " + version;
  for (const Message& opset : source.messages(schema::model::opset_import)) {
    const std::string domain = opset.text(schema::opset::domain);
    properties.opsets[domain.empty() ? "ai.onnx" : domain] = opset.integer(schema::opset::version);
  }
  for (const Message& entry : source.messages(schema::model::metadata_props))
    properties.metadata[entry.text(schema::entry::key)] = entry.text(schema::entry::value);
  return properties;
}

}  // namespace stoker::onnx
