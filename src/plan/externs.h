// The steps that call a user's code. They are the same on every device.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "plan/planner.h"

namespace stoker::plan {

/// An instance of each ExternFunction that some jobs call. An engine has the originals, and each context its copies.
class Externs {
 public:
  Externs() = default;
  /// Loads the originals. On a device that is absent there are none.
  Externs(Device& device, std::span<const Job> jobs);

  /// Copies, which the originals and the device must outlive.
  Externs attach(Device& device) const;
  ir::ExternInstance& operator[](const ir::ExternFunction& function) const { return *instances_.at(function.key); }

 private:
  std::map<std::string, std::unique_ptr<ir::ExternInstance>> instances_;
};

/// For a Group that is an ExternCall.
Tactics extern_tactics(Device& device, const ir::Group& group);

/// Whether the Group's work may be recorded, and repeated without harm.
bool is_replayable(const ir::Group& group);

/// The time of the Group's work in milliseconds: a steady time if it is replayable, or else that of one run.
double time_of(Device& device, const ir::Group& group, const Device::Work& work);

}  // namespace stoker::plan
