// The field numbers of onnx.proto that the reader uses, a namespace for each message.
#pragma once

#include <cstdint>

namespace stoker::onnx::schema {

// clang-format off
namespace model {
enum : uint8_t {
  ir_version = 1, producer_name = 2, producer_version = 3, graph = 7, opset_import = 8, metadata_props = 14,
  functions = 25
};
}
namespace opset { enum : uint8_t { domain = 1, version = 2 }; }
namespace function {
enum : uint8_t {
  name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10, attribute_proto = 11, overload = 13
};
}
namespace graph {
enum : uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse_initializer = 15 };
}
namespace node { enum : uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 }; }
namespace attribute {
enum : uint8_t {
  name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20, ref_attr_name = 21,
  sparse_tensor = 22
};
}
namespace attribute_type {
enum : uint8_t { f = 1, i = 2, s = 3, t = 4, g = 5, floats = 6, ints = 7, strings = 8, sparse_tensor = 11, type = 13 };
}
namespace value_info { enum : uint8_t { name = 1, type = 2 }; }
namespace type { enum : uint8_t { tensor_type = 1, sequence_type = 4, map_type = 5, optional_type = 9 }; }
namespace tensor_type { enum : uint8_t { elem_type = 1, shape = 2 }; }
namespace shape { enum : uint8_t { dim = 1 }; }
namespace dimension { enum : uint8_t { dim_value = 1, dim_param = 2 }; }
namespace tensor {
enum : uint8_t {
  dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7, name = 8, raw_data = 9, double_data = 10,
  uint64_data = 11, external_data = 13, data_location = 14
};
}
namespace sparse_tensor { enum : uint8_t { values = 1, indices = 2, dims = 3 }; }
namespace entry { enum : uint8_t { key = 1, value = 2 }; }
// clang-format on

}  // namespace stoker::onnx::schema
