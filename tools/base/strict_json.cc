#include "tools/base/strict_json.h"

#include <set>
#include <stdexcept>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "tools/base/errors.h"

namespace lockstep::base {

absl::StatusOr<nlohmann::json> ParseJsonObject(std::string_view text, const std::string& what,
                                               int max_items) {
  using Json = nlohmann::json;
  using Event = Json::parse_event_t;
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) return Invalid(what, " contains a NUL byte");

  std::vector<std::set<std::string>> open_objects;
  int items = 0;
  // Throwing is the only way to stop the parser from its callback.
  const auto inspect = [&](int depth, Event event, const Json& item) {
    if (depth > kMaxJsonDepth) {
      throw std::length_error(absl::StrCat("is nested more than ", kMaxJsonDepth, " deep"));
    }
    if (++items > max_items) {
      throw std::length_error(absl::StrCat("has more than ", max_items, " items"));
    }
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event == Event::key && !open_objects.back().insert(item.get<std::string>()).second) {
      throw std::invalid_argument("repeats the key " + Quoted(item.get<std::string>()));
    }
    // Nothing is kept: with a callback, each object that ends costs a pass over its siblings.
    return event == Event::object_start || event == Event::array_start || event == Event::key;
  };
  try {
    Json json = Json::parse(text, inspect);
    json = Json::parse(text);
    if (json.is_object()) return json;
    return Invalid(what, " is not a JSON object");
  } catch (const Json::parse_error& error) {
    return Invalid(what, " is not valid JSON, at byte ", error.byte);
  } catch (const Json::out_of_range&) {
    return Invalid(what, " has a number that is too large");
  } catch (const std::logic_error& error) {
    return Invalid(what, " ", error.what());
  }
}

}  // namespace lockstep::base
