// Plugins' fields, with their data.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "network/network.h"
#include "stoker/plugins/values.h"

namespace stoker::plugin {

using Attributes = std::map<std::string, network::Attribute>;

struct Field {
  std::string name;
  nvinfer1::PluginFieldType type = nvinfer1::PluginFieldType::kUNKNOWN;
  int32_t length = 0;
  std::string data;
};
using Fields = std::vector<Field>;

/// Null has no fields.
Fields copy_of(const nvinfer1::PluginFieldCollection* collection);

/// A view of fields, which must outlive it.
class Collection {
 public:
  explicit Collection(const Fields& fields);

  const nvinfer1::PluginFieldCollection* get() const { return &collection_; }

 private:
  std::vector<nvinfer1::PluginField> entries_;
  nvinfer1::PluginFieldCollection collection_;
};

/// Takes the attributes that are declared as fields. Numbers get the declared type, or else 32 bits.
Fields take_fields(Attributes& attributes, const nvinfer1::PluginFieldCollection* declared);

/// A field of one number.
network::Attribute to_attribute(const Field& field);

}  // namespace stoker::plugin
