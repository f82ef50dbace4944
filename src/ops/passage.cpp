#include "ops/passage.h"

#include <algorithm>
#include <utility>

#include "ops/contradiction.h"

namespace stoker::ops {

Passage::Form Passage::form_of(const Item& item) const {
  if (const auto* tensor = std::get_if<Tensor>(&item)) return {Form::Kind::tensor, std::vector{tensor->rank()}};
  if (std::holds_alternative<Nothing>(item)) return {Form::Kind::nothing, std::vector<int>()};
  Form form{Form::Kind::sequence};
  if (const auto* sequence = std::get_if<Sequence>(&item)) {
    form.ranks.emplace();
    for (const Tensor& tensor : *sequence) {
      form.ranks->push_back(tensor.rank());
      form.members.push_back(Members::like(tensor));
    }
  } else {
    form.members = {std::get<PackedSequence>(item).members};
  }
  for (Members& members : form.members)
    for (std::optional<Expr>& extent : members.extents)
      if (extent && ir::uses_symbol_from(first_inner_symbol_, *extent)) extent.reset();
  return form;
}

bool Passage::widen(Form& form, const Form& other) {
  const bool same_ranks = form.ranks && form.ranks == other.ranks;
  const bool same_length = form.ranks && other.ranks && form.ranks->size() == other.ranks->size();
  if (form.kind != other.kind || (same_length && !same_ranks))
    throw Divergence("results of different ranks or kinds meet, and data or a dynamic shape chooses between them");
  if (same_ranks) return false;
  Members all = form.members.empty() ? other.members.front() : form.members.front();
  for (const Members& members : form.members) all = all.joined(members);
  for (const Members& members : other.members) all = all.joined(members);
  const Form packed{Form::Kind::sequence, std::nullopt, {all}};
  return std::exchange(form, packed) != packed;
}

ir::Values Passage::pack(const Items& items) {
  std::vector<Form> forms;
  for (const Item& item : items) forms.push_back(form_of(item));
  if (!forms_) forms_ = forms;
  STOKER_CHECK(forms.size() == forms_->size(), "{} results meet {}", forms_->size(), forms.size());
  bool widened = false;
  for (size_t k = 0; k < forms.size(); ++k) widened |= widen((*forms_)[k], forms[k]);
  if (widened) throw Widened{};

  ir::Values values;
  for (size_t k = 0; k < items.size(); ++k) {
    const Form& form = (*forms_)[k];
    const auto* sequence = std::get_if<Sequence>(&items[k]);
    if (!form.ranks) {
      const PackedSequence packed =
          sequence ? PackedSequence::of(node_, *sequence, form.members[0]) : std::get<PackedSequence>(items[k]);
      values.insert(values.end(), {packed.elements.value(), packed.table.value()});
    } else if (sequence) {
      for (const Tensor& tensor : *sequence) values.push_back(tensor.value());
    } else if (form.kind == Form::Kind::tensor) {
      values.push_back(as_tensor(items[k]).value());
    }
  }
  return values;
}

Items Passage::unpack(const ir::Values& values) const {
  auto next = values.begin();
  const auto take = [&] { return node_.wrap(*next++); };
  Items items;
  for (const Form& form : forms_.value_or(std::vector<Form>())) {
    if (!form.ranks) {
      items.emplace_back(PackedSequence{form.members[0], take(), take()});
    } else if (form.kind == Form::Kind::sequence) {
      Sequence sequence;
      std::generate_n(std::back_inserter(sequence), form.ranks->size(), take);
      items.emplace_back(std::move(sequence));
    } else if (form.kind == Form::Kind::tensor) {
      items.emplace_back(take());
    } else {
      items.emplace_back();
    }
  }
  while (next != values.end()) items.emplace_back(take());
  return items;
}

Items choose(Node& node, const Expr& condition, const std::function<Items()>& then,
             const std::function<Items()>& otherwise) {
  Passage passage(node);
  while (true) {
    bool then_is_built = false;
    const auto build = [&](const std::function<Items()>& branch) {
      ir::Values values = passage.pack(branch());
      then_is_built = true;
      return values;
    };
    try {
      return passage.unpack(
          ir::choose(node.graph(), condition, std::bind_front(build, then), std::bind_front(build, otherwise)));
    } catch (const Passage::Widened&) {
      continue;
    } catch (const Contradiction& error) {
      node.require(then_is_built ? condition : negation(condition), error.what());
      return (then_is_built ? then : otherwise)();
    }
  }
}

}  // namespace stoker::ops
