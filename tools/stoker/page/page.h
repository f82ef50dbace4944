// The page that --report writes.
#pragma once

#include <string>

#include "running/session.h"

namespace command {

/// Profiles the session's kernels. `source` is the model or engine, and `milliseconds` the time of a whole run.
std::string report_page(Session& session, const std::string& source, double milliseconds);

}  // namespace command
