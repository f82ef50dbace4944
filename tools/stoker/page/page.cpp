#include "page/page.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <string_view>

#include "support/failure.h"

namespace command {
namespace {

/// JSON has '<' only in strings, where its code means the same, and cannot end a script element.
std::string for_script_element(std::string_view json) {
  std::string text;
  for (const char letter : json) text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

std::string report_page(Session& session, const std::string& source, double milliseconds) {
  const auto stream = owned(session.device().createStream());
  session.bind(0);
  const auto description = owned(stoker::describeRun(session.context(), stream->get()));
  nlohmann::json run =
      nlohmann::json::parse(std::string_view(static_cast<const char*>(description->data()), description->size()));
  run["source"] = std::filesystem::path(source).filename().string();
  run["milliseconds"] = milliseconds;
  run["version"] = STOKER_VERSION;

  const std::map<std::string_view, std::string_view> parts{
#include "page_parts.inc"
  };
  return fmt::format(
      fmt::runtime(parts.at("page.html")), fmt::arg("style", parts.at("page.css")),
      fmt::arg("model", parts.at("model.js")), fmt::arg("views", parts.at("views.js")),
      fmt::arg("run", for_script_element(run.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace))));
}

}  // namespace command
