#include "plugin/applicant.h"

#include <fmt/format.h>

#include <algorithm>

#include "network/structure.h"
#include "plugin/creators.h"

namespace stoker::plugin {
namespace {

/// The types to offer a plugin, the given ones first.
std::vector<std::vector<DType>> offers_for(const std::vector<DType>& given) {
  std::vector<std::vector<DType>> offers;
  for (const DType wide_integer : {DType::i64, DType::i32}) {
    for (const std::optional<DType> real : {std::optional<DType>(), {DType::f32}, {DType::f16}}) {
      std::vector<DType> offer = given;
      for (DType& dtype : offer)
        dtype = dtype == DType::i64 ? wide_integer : is_real(dtype) ? real.value_or(dtype) : dtype;
      if (std::ranges::count(offers, offer) == 0) offers.push_back(std::move(offer));
    }
  }
  return offers;
}

void widen(Port& port, const Port& other) {
  STOKER_CHECK(port.dtype == other.dtype && port.max.size() == other.max.size(),
               "a plugin's types and ranks must be the same in every iteration");
  for (size_t axis = 0; axis < port.max.size(); ++axis) {
    port.min[axis] = std::min(port.min[axis], other.min[axis]);
    port.max[axis] = std::max(port.max[axis], other.max[axis]);
  }
}

std::string take_text(Attributes& attributes, const std::string& name, const char* fallback) {
  const auto entry = attributes.extract(name);
  if (!entry) return fallback;
  STOKER_CHECK(std::holds_alternative<std::string>(entry.mapped()), "the attribute '{}' must be a string", name);
  return std::get<std::string>(entry.mapped());
}

}  // namespace

int Applicant::output_count() const {
  const int count = plugin_->output_count();
  STOKER_CHECK(count > 0, "{} has {} outputs", describe(plugin_->identity()), count);
  return count;
}

Port Applicant::port_of(const ir::Shape& shape) const {
  Port port;
  for (const ir::Expr& extent : shape) {
    const bool has_optimum = std::ranges::all_of(find_all(extent, ir::Op::symbol),
                                                 [&](const ir::Expr& symbol) { return symbol.id() < optimum_.size(); });
    port.min.push_back(std::max<int64_t>(extent.bounds().low, 0));
    port.max.push_back(extent.bounds().high);
    port.opt.push_back(has_optimum ? evaluate(extent, optimum_) : port.max.back());
  }
  return port;
}

const Terms& Applicant::negotiate(const std::vector<DType>& inputs, const Given& given) {
  const auto count = static_cast<int>(inputs.size());
  FormulaBuilder builder(given, count);
  const Formulas shapes = builder.finish(plugin_->output_shapes(builder));
  std::vector<Port> ports;
  for (int input = 0; input < count; ++input) ports.push_back(port_of(given[input]));
  for (const ir::Shape& shape : largest_shapes_of(shapes, given)) ports.push_back(port_of(shape));

  std::vector<std::string> refused;
  for (const std::vector<DType>& offer : offers_for(inputs)) {
    const std::vector<DType> outputs = plugin_->output_types(offer);
    std::vector<const char*> labels;
    for (int k = 0; k < ports.size(); ++k) {
      ports[k].dtype = k < count ? offer[k] : outputs[k - count];
      labels.push_back(info(ports[k].dtype).label);
    }
    if (plugin_->supports(ports, count)) {
      // Until a build restarts it, each lowering stands alone.
      for (size_t k = 0; accumulates_ && k < ports_.size(); ++k) widen(ports[k], ports_[k]);
      ports_ = std::move(ports);
      return terms_ = {offer, outputs, shapes};
    }
    refused.push_back(fmt::format("({})", fmt::join(labels, ", ")));
  }
  fail("{} supports none of these types for its inputs and outputs, in the format kLINEAR: {}",
       describe(plugin_->identity()), fmt::join(refused, ", "));
}

void Applicant::restart(std::vector<int64_t> optimum) {
  optimum_ = std::move(optimum);
  ports_.clear();
  accumulates_ = true;
}

std::optional<Record> Applicant::record(int number) {
  accumulates_ = false;
  if (ports_.empty()) return std::nullopt;
  const Ports ports(ports_);
  // Configuring may change what the plugin serialises.
  const Needs needs = plugin_->configure(ports.first(terms_.inputs.size()), ports.last(terms_.outputs.size()));
  return Record{plugin_->identity(), plugin_->generation(), number, plugin_->state(), terms_, needs};
}

std::shared_ptr<Applicant> applicant_for(const network::Node& node, const Log& log) {
  if (identities_named(node.op).empty()) return nullptr;
  Attributes attributes = node.attributes;
  Identity identity{node.op, take_text(attributes, "plugin_version", "1"),
                    take_text(attributes, "plugin_namespace", "")};
  if (const Identity by_domain{identity.name, identity.version, node.domain};
      identity.space.empty() && find_creator(by_domain))
    identity = by_domain;
  AnyCreator* found = find_creator(identity);
  STOKER_CHECK(found != nullptr, "{}", explain_missing(identity));

  return std::visit(
      [&](auto* creator) {
        Fields fields = take_fields(attributes, creator->getFieldNames());
        for (const auto& [name, value] : attributes)
          log(Severity::warning,
              "The attribute '{}' of {} is not among the fields of {}, so the plugin does not get it", name,
              describe(node), describe(identity));
        auto held = create(*creator, identity, node.name, fields);
        return std::make_shared<Applicant>(std::move(held), std::move(fields));
      },
      generation_of(*found));
}

}  // namespace stoker::plugin
