#include "plan/candidates.h"

#include <algorithm>
#include <map>

namespace stoker::plan {
namespace {

/// The pool has room for so many times the tactics of one size.
constexpr size_t kPoolFactor = 3;
constexpr int kNearby[] = {0, -1, 1, -2, 2};

using Names = std::vector<std::string>;

Candidates take_last_resorts(Tactics& tactics, Binaries& binaries) {
  Candidates taken;
  for (auto& tactic : tactics)
    if (tactic->last_resort()) taken.push_back(std::make_shared<Candidate>(std::move(tactic), binaries));
  std::erase(tactics, nullptr);
  return taken;
}

/// Every size's favourite gets in. Then come the second choices, and so on, while there is room.
std::map<std::string, std::shared_ptr<Candidate>> fill_pool(std::vector<Tactics> offers, Binaries& binaries) {
  const size_t ranks = std::ranges::max_element(offers, {}, &Tactics::size)->size();
  std::map<std::string, std::shared_ptr<Candidate>> pool;
  for (size_t rank = 0; rank < ranks; ++rank) {
    for (Tactics& tactics : offers) {
      if (rank >= tactics.size() || (rank > 0 && pool.size() >= kPoolFactor * ranks)) continue;
      std::shared_ptr<Candidate>& member = pool[tactics[rank]->name()];
      if (!member) member = std::make_shared<Candidate>(std::move(tactics[rank]), binaries);
    }
  }
  return pool;
}

}  // namespace

std::vector<Candidates> pool_candidates(std::vector<Tactics> offers, Binaries& binaries) {
  std::vector<Candidates> last_resorts;
  std::vector<Names> offered;
  for (Tactics& tactics : offers) {
    last_resorts.push_back(take_last_resorts(tactics, binaries));
    Names& names = offered.emplace_back();
    for (const auto& tactic : tactics) names.push_back(tactic->name());
  }
  const auto pool = fill_pool(std::move(offers), binaries);

  std::vector<Candidates> fields;
  for (int size = 0; size < std::ssize(offered); ++size) {
    Candidates& field = fields.emplace_back();
    for (const int distance : kNearby) {
      if (size + distance < 0 || size + distance >= std::ssize(offered)) continue;
      for (const std::string& name : offered[size + distance])
        if (const auto member = pool.find(name); member != pool.end() && std::ranges::count(field, member->second) == 0)
          field.push_back(member->second);
    }
    std::ranges::move(last_resorts[size], std::back_inserter(field));
  }
  return fields;
}

}  // namespace stoker::plan
