#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tools/sim/timing/model.h"

namespace lockstep::bench {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json ModelJson(const sim::LaunchTiming& launch) {
  return {{"clock_mhz", launch.megahertz},
          {"work_kind", sim::WorkKindName(launch.kind)},
          {"launch_cycles", launch.launch_cycles},
          {"workgroups", launch.workgroups},
          {"sampled_workgroups", launch.sampled_workgroups},
          {"rounds", launch.rounds},
          {"matrix_busy", launch.matrix_busy},
          {"steady_matrix_busy", launch.steady_matrix_busy},
          {"l2_hit_share", launch.l2_hit_share},
          {"bytes_moved", launch.bytes_moved},
          {"lds_conflict_cycles", launch.lds_conflict_cycles}};
}

// Bytes that are not UTF-8, as a path may have, are replaced rather than thrown about.
inline std::string JsonText(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep::bench
