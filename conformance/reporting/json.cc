#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "conformance/reporting/formats.h"

namespace lockstep::conformance {
namespace {

using Json = nlohmann::ordered_json;

// Adding a key keeps the version. Removing one or changing its meaning does not.
constexpr int kFormatVersion = 1;

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }
Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json RowJson(const Row& row) {
  return {{"arch", ArchName(row.arch)},
          {"op", row.op},
          {"case", row.name},
          {"tier", TierName(row.tier)},
          {"evidence", row.evidence},
          {"passed", row.Passed()},
          {"failure", OrNull(row.failure)},
          {"error_over_bound", OrNull(row.findings.accuracy.error_over_bound)},
          {"rms_over_model", OrNull(row.findings.accuracy.rms_over_model)},
          {"digest", row.Passed() ? Json(row.findings.digest.Hex()) : Json()},
          {"remark", OrNull(row.findings.remark)},
          {"kernels", row.findings.kernels},
          {"seconds", row.seconds},
          {"command", row.command}};
}

}  // namespace

std::string ToJson(const Report& report) {
  const Selection& selection = report.selection;
  Json json = {{"format_version", kFormatVersion},
               {"passed", report.Failures().empty()},
               {"seed", selection.seed},
               {"selection",
                {{"op", OrNull(selection.op)},
                 {"case", OrNull(selection.name)},
                 {"heavy", selection.heavy}}}};
  for (const char* list : {"chips", "skipped", "rows", "agreements", "coverage"})
    json[list] = Json::array();
  for (const Report::Chip& chip : report.chips) {
    json["chips"].push_back(
        {{"arch", ArchName(chip.arch)}, {"device", chip.device}, {"evidence", chip.evidence}});
  }
  for (const Report::Skipped& chip : report.skipped) {
    json["skipped"].push_back({{"arch", ArchName(chip.arch)}, {"reason", chip.reason}});
  }
  for (const Row& row : report.rows) json["rows"].push_back(RowJson(row));
  for (const Report::Agreement& entry : report.agreements) {
    json["agreements"].push_back(
        {{"op", entry.op}, {"case", entry.name}, {"same_bits", entry.same_bits}});
  }
  for (const Report::Coverage& entry : report.coverage) {
    json["coverage"].push_back({{"arch", ArchName(entry.arch)},
                                {"op", entry.op},
                                {"kernels", entry.kernels},
                                {"not_launched", entry.not_launched}});
  }
  // A runtime's message need not be UTF-8.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep::conformance
