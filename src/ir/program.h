// What fusion makes of a Graph: flat buffers, and the Groups that fill them. A Group is one step for a device.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/host_tensor.h"
#include "ir/expr.h"
#include "ir/graph.h"
#include "ir/window.h"

namespace stoker::ir {

/// Every buffer starts at a multiple of this many bytes, the caller's inputs and outputs too.
constexpr int kBufferAlignment = 16;

struct Buffer {
  enum class Kind {
    input,      ///< The caller's, row-major.
    output,     ///< The caller's, row-major.
    constant,   ///< A copy of `data`.
    prepared,   ///< Filled once, by the setup groups.
    temporary,  ///< Lives in the arena, from the first group that writes it to the last that uses it.
  };

  Kind kind = Kind::temporary;
  DType dtype = DType::f32;
  Expr count;        ///< Of elements.
  int position = 0;  ///< Among the inputs or the outputs.
  Bytes data;
  Hash key;  ///< Of a constant or prepared buffer: equal keys mean equal content, so plans can share it.
};

/// A buffer as one Group sees it. Inside a Group, the id of a load, View or Store is a position in `slots`.
struct Slot {
  int buffer = 0;
  DType dtype = DType::f32;
  Expr count;
  bool constant = false;  ///< Nothing writes it while the plan runs, so it may be read before an early launch's wait.
};

/// A strided part of a slot, in elements. Strides may be zero, and may overlap.
struct View {
  int slot = 0;
  Expr offset = 0;
  Shape shape;
  std::vector<Expr> strides;

  Expr offset_of(std::span<const Expr> index) const;
};

/// A matrix product or a convolution. The Group's domain is [batch, row, column], and its stores see the result at
/// that position as `accumulator()`. Both operands have one type, or a is u8 and b is i8. Sums are seen as f32,
/// or as f64 for f64 operands; those of integers are exact until then.
///
/// Without a window: a[batch, row, k] times b[batch, column, k].
/// With one: a[image, spatial..., channel] convolved with b[batch, column, taps..., k]. A row is an output pixel,
/// counted row-major over images and output positions. The batch counts groups: group g reads the channels from
/// g * k on.
struct Product {
  View a;
  View b;
  Window window;
  bool tf32 = false;  ///< f32 operands may be rounded to TF32.
  /// If set, there is one batch and no window, b holds bytes, and the weights are rounded to the type of a.
  std::optional<Packing> packing;
  View keys;  ///< [1, column, k / block], for `packing`.

  /// The extent of k.
  Expr depth() const { return b.shape.back() * (packing ? packing->per_byte() : 1); }
};

/// As Attention in graph.h, on f16, bf16 or f32. The last stride of q, k, v and out is 1, and their offsets and other
/// strides are multiples of 16 bytes. The mask is of any real type and strides. The Group has no domain and no stores.
struct FusedAttention {
  Attention options;
  View q, k, v, out;
  std::optional<View> mask;
  bool tf32 = false;  ///< As for a Product.
  /// A constant f32 scalar. If set, `out` holds the nearest levels to the results times it, and is aligned to 8 bytes.
  std::optional<View> factor;
};

/// As Sort in graph.h, from values[row, n] to positions[row, count]. The Group has no domain and no stores.
struct RowSort {
  Sort options;
  View values, positions;
};

/// As Suppress in graph.h. The last stride of each view is 1, and the others of `sides` are multiples of 4. The Group
/// has no domain and no stores.
struct RowSuppression {
  View scores, sides, limits, positions;
};

/// As Extern in graph.h. Each view is the whole of its slot, in row-major order. The Group has no domain and no stores.
struct ExternCall {
  std::shared_ptr<const ExternFunction> function;
  std::vector<View> inputs, outputs;
};

struct Store {
  int slot = 0;
  Expr offset;
  Expr value;  ///< Of the slot's arithmetic type.
};

/// At each position of the domain, every store happens. Loads have one index: the offset. A Group never reads an
/// element that it writes. A reduce that is long and the same for several positions does not use the last index, so
/// that a device computes it once for each row. A reduce that uses no outer counter may be computed even in the arm
/// of a select that is not taken.
struct Group {
  std::vector<Slot> slots;
  Shape domain;  ///< Outermost first. It may be empty, for one position.
  std::variant<std::monostate, Product, FusedAttention, RowSort, RowSuppression, ExternCall> call;
  std::vector<Store> stores;
  std::vector<std::string> origins;
  bool rough_levels = false;  ///< What it quantises need be no more exact than half precision.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&call);
  }
  bool plain() const { return call.index() == 0; }
  /// Whether `with_call_inlined` takes it.
  bool has_body() const { return plain() || as<Product>() || as<FusedAttention>(); }
  /// The element of a view, as a load.
  Expr at(const View& view, std::span<const Expr> index) const;
  std::vector<int> written_slots() const;
  /// The call's views.
  std::vector<View*> views();
  std::vector<const View*> views() const;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Group> setup;  ///< Run once, at load: weight folding and packing. They use no symbols.
  std::vector<Group> steps;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::vector<Guard> guards;
};

/// The bounds of each symbol that the Group uses, by id.
std::map<int, Bounds> symbols_of(const Group& group);

/// The weight of a Product at this index of b, whose last entry counts elements even if b is packed.
Expr weight_at(const Group& group, Index index);

/// The plain Group that a Product or FusedAttention stands for: every device's fallback, and a fast kernel's oracle.
Group with_call_inlined(const Group& group);

/// Names no buffer and no origin, so Groups that do the same work have the same text.
std::string to_string(const Group& group);
std::string to_string(const Program& program);

}  // namespace stoker::ir
