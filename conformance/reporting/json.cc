// Both directions are here, since they must agree key by key.
#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/reporting/formats.h"
#include "tools/base/errors.h"
#include "tools/base/strict_json.h"

namespace lockstep::conformance {
namespace writing {
namespace {

using Json = nlohmann::ordered_json;

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }
Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json MapJson(const std::optional<ErrorMap>& map) {
  if (!map) return {};
  return {{"output", map->output},
          {"shape", map->shape},
          {"block_rows", map->block_rows},
          {"block_columns", map->block_columns},
          {"lines", map->lines}};
}

Json RowJson(const Row& row) {
  const Accuracy& accuracy = row.findings.accuracy;
  return {{"arch", ArchName(row.arch)},
          {"chip", row.chip},
          {"op", row.op},
          {"case", row.name},
          {"tier", TierName(row.tier)},
          {"evidence", row.evidence},
          {"passed", row.Passed()},
          {"failure", OrNull(row.failure)},
          {"error_over_bound", OrNull(accuracy.error_over_bound)},
          {"relative_error", OrNull(accuracy.relative_error)},
          {"rms_over_model", OrNull(accuracy.rms_over_model)},
          {"error_map", MapJson(accuracy.error_map)},
          {"digest", row.Passed() ? Json(row.findings.digest.Hex()) : Json()},
          {"remark", OrNull(row.findings.remark)},
          {"kernels", row.findings.kernels},
          {"seconds", row.seconds},
          {"command", row.command}};
}

Json SelectionJson(const Selection& selection) {
  return {
      {"op", OrNull(selection.op)}, {"case", OrNull(selection.name)}, {"heavy", selection.heavy}};
}

Json ChipJson(const Report::Chip& chip) {
  return {{"arch", ArchName(chip.arch)},
          {"device", chip.device},
          {"evidence", chip.evidence},
          {"compiler", OrNull(chip.build.compiler)},
          {"commit", OrNull(chip.build.commit)},
          {"dirty", chip.build.commit.empty() ? Json() : Json(chip.build.dirty)}};
}

Json ReportJson(const Report& report) {
  const Verdict verdict = report.Judge();
  Json json = {{"format_version", kFormatVersion}, {"passed", verdict == Verdict::kPassed},
               {"verdict", VerdictName(verdict)},  {"gaps", report.Gaps()},
               {"seed", report.selection.seed},    {"selection", SelectionJson(report.selection)}};
  for (const char* list : {"merged_from", "chips", "skipped", "rows", "agreements", "coverage"})
    json[list] = Json::array();
  for (const Report::Source& source : report.merged_from) {
    json["merged_from"].push_back(
        {{"file", source.file}, {"selection", SelectionJson(source.selection)}});
  }
  for (const Report::Chip& chip : report.chips) json["chips"].push_back(ChipJson(chip));
  for (const Report::Skipped& chip : report.skipped) {
    json["skipped"].push_back({{"arch", ArchName(chip.arch)}, {"reason", chip.reason}});
  }
  for (const Row& row : report.rows) json["rows"].push_back(RowJson(row));
  for (const CaseRows& one : report.Cases()) {
    if (!one.SameBits()) continue;
    json["agreements"].push_back(
        {{"op", one.Any().op}, {"case", one.Any().name}, {"same_bits", *one.SameBits()}});
  }
  for (const Report::Coverage& entry : report.coverage) {
    json["coverage"].push_back({{"arch", ArchName(report.chips.at(entry.chip).arch)},
                                {"chip", entry.chip},
                                {"op", entry.op},
                                {"kernels", entry.kernels},
                                {"not_launched", entry.not_launched}});
  }
  return json;
}

}  // namespace
}  // namespace writing

namespace reading {
namespace {

using Json = nlohmann::json;

// A value, with its path for error messages. An absent key reads as null. Whatever is not as asked
// for throws std::invalid_argument.
class Field {
 public:
  Field(const Json* json, std::string path) : json_(json), path_(std::move(path)) {}

  void Require(bool condition, const std::string& wanted) const {
    if (!condition) throw std::invalid_argument(absl::StrCat(path_, " must be ", wanted));
  }
  bool IsNull() const { return json_ == nullptr || json_->is_null(); }

  Field operator[](const std::string& key) const {
    Require(!IsNull() && json_->is_object(), "an object");
    const auto found = json_->find(key);
    return {found == json_->end() ? nullptr : &*found, path_.empty() ? key : path_ + "." + key};
  }

  std::vector<Field> Items() const {
    Require(!IsNull() && json_->is_array(), "a list");
    std::vector<Field> items;
    items.reserve(json_->size());
    for (const Json& item : *json_)
      items.emplace_back(&item, absl::StrCat(path_, "[", items.size(), "]"));
    return items;
  }

  std::string Text() const {
    Require(!IsNull() && json_->is_string(), "text");
    return json_->get<std::string>();
  }
  std::string TextOrEmpty() const { return IsNull() ? "" : Text(); }

  // Names are repeated all over a page, and must not pose as further lines of a summary.
  std::string Name() const {
    std::string name = Text();
    Require(!name.empty() && name.size() <= 200 && name.find('\n') == std::string::npos,
            "one line of 1 to 200 bytes");
    return name;
  }
  std::string NameOrEmpty() const { return IsNull() ? "" : Name(); }

  bool Flag() const {
    Require(!IsNull() && json_->is_boolean(), "true or false");
    return json_->get<bool>();
  }

  int64_t Count(int64_t highest = std::numeric_limits<int64_t>::max()) const {
    Require(!IsNull() && json_->is_number_unsigned() &&
                std::cmp_less_equal(json_->get<uint64_t>(), highest),
            absl::StrCat("an integer from 0 to ", highest));
    return json_->get<int64_t>();
  }

  std::optional<double> Figure() const {
    if (IsNull()) return std::nullopt;
    Require(json_->is_number() && json_->get<double>() >= 0, "a number that is not negative");
    return json_->get<double>();
  }

  template <typename T, size_t kCount, typename NameOf>
  T OneOf(const std::array<T, kCount>& choices, NameOf name_of) const {
    const std::string text = Text();
    std::string names;
    for (const T& choice : choices) {
      if (text == name_of(choice)) return choice;
      absl::StrAppend(&names, names.empty() ? "" : ", ", std::string(name_of(choice)));
    }
    throw std::invalid_argument(
        absl::StrCat(path_, " is ", base::Quoted(text), "; expected one of ", names));
  }

 private:
  const Json* json_;
  std::string path_;
};

Selection SelectionOf(const Field& field, int64_t seed) {
  return {field["op"].NameOrEmpty(), field["case"].NameOrEmpty(), field["heavy"].Flag(), seed};
}

Report::Chip ChipOf(const Field& field) {
  return {.arch = field["arch"].OneOf(kArchs, ArchName),
          .device = field["device"].Name(),
          .evidence = field["evidence"].OneOf(std::array{"simulated", "measured"}, std::identity()),
          .build = {.compiler = field["compiler"].NameOrEmpty(),
                    .commit = field["commit"].NameOrEmpty(),
                    .dirty = !field["dirty"].IsNull() && field["dirty"].Flag()}};
}

// The first release named only the arch.
size_t ChipIndexOf(const Field& field, const std::vector<Report::Chip>& chips) {
  const Arch arch = field["arch"].OneOf(kArchs, ArchName);
  const size_t index = field["chip"].IsNull()
                           ? std::ranges::find(chips, arch, &Report::Chip::arch) - chips.begin()
                           : field["chip"].Count();
  field.Require(index < chips.size() && chips[index].arch == arch, "of one of the report's chips");
  return index;
}

std::optional<ErrorMap> MapOf(const Field& field) {
  if (field.IsNull()) return std::nullopt;
  ErrorMap map = {.output = field["output"].Name(),
                  .block_rows = field["block_rows"].Count(),
                  .block_columns = field["block_columns"].Count()};
  for (const Field& extent : field["shape"].Items()) map.shape.push_back(extent.Count());
  const std::string marks = std::string("0123456789") + ErrorMap::kWrong + ErrorMap::kWrongNan;
  for (const Field& line : field["lines"].Items()) {
    const std::string& text = map.lines.emplace_back(line.Text());
    line.Require(
        !text.empty() && text.size() == map.lines[0].size() && text.size() <= ErrorMap::kMaxSide &&
            text.find_first_not_of(marks) == std::string::npos,
        absl::StrCat("1 to ", ErrorMap::kMaxSide, " of ", marks, ", as many as the first"));
  }
  field["lines"].Require(!map.lines.empty() && map.lines.size() <= ErrorMap::kMaxSide,
                         absl::StrCat("1 to ", ErrorMap::kMaxSide, " lines"));
  return map;
}

Digest DigestOf(const Field& field) {
  uint64_t state = 0;
  field.Require(absl::SimpleHexAtoi(field.Text(), &state) && Digest(state).Hex() == field.Text(),
                "16 hexadecimal digits");
  return Digest(state);
}

Row RowOf(const Field& field, const std::vector<Report::Chip>& chips) {
  const size_t chip = ChipIndexOf(field, chips);
  Row row = {.arch = chips[chip].arch,
             .chip = chip,
             .op = field["op"].Name(),
             .name = field["case"].Name(),
             .tier = field["tier"].OneOf(std::array{Tier::kIdentical, Tier::kExact, Tier::kBounded},
                                         TierName),
             .evidence = chips[chip].evidence,
             .failure = field["failure"].TextOrEmpty(),
             .command = field["command"].Text(),
             .findings = {.accuracy = {field["error_over_bound"].Figure(),
                                       field["rms_over_model"].Figure(), MapOf(field["error_map"]),
                                       field["relative_error"].Figure()},
                          .remark = field["remark"].TextOrEmpty()},
             .seconds = field["seconds"].Figure().value_or(0)};
  field["passed"].Require(field["passed"].Flag() == row.Passed(),
                          "true if the row has no failure, and else false");
  // A row that could not select its device has none.
  field["evidence"].Require(!row.Passed() || field["evidence"].Text() == row.evidence,
                            "that of its chip");
  if (row.Passed()) row.findings.digest = DigestOf(field["digest"]);
  for (const Field& kernel : field["kernels"].Items()) row.findings.kernels.insert(kernel.Name());
  return row;
}

void ReadRows(const Field& list, Report& report) {
  std::set<std::tuple<size_t, std::string, std::string>> seen;
  std::set<std::string> operators;
  for (const Field& field : list.Items()) {
    const Row& row = report.rows.emplace_back(RowOf(field, report.chips));
    field.Require(seen.emplace(row.chip, row.op, row.name).second,
                  "the only row of its case and chip");
    operators.insert(row.op);
  }
  list.Require(operators.size() <= kMaxReportOperators,
               absl::StrCat("of at most ", kMaxReportOperators, " operators"));
  for (size_t chip = 0; chip < report.chips.size(); ++chip) {
    list.Require(std::ranges::count(report.rows, chip, &Row::chip) > 0,
                 "a list with a row of every chip");
  }
}

Report::Coverage CoverageOf(const Field& field, const std::vector<Report::Chip>& chips) {
  Report::Coverage entry = {ChipIndexOf(field, chips), field["op"].Name(),
                            field["kernels"].Count(1 << 30)};
  for (const Field& kernel : field["not_launched"].Items())
    entry.not_launched.push_back(kernel.Name());
  return entry;
}

Report ReportOf(const Field& top) {
  if (top["format_version"].IsNull())
    throw std::invalid_argument("it has no format_version, so it is not a conformance report");
  if (const int64_t version = top["format_version"].Count(); version != kFormatVersion) {
    throw std::invalid_argument(absl::StrCat("it has format_version ", version,
                                             ", and this release reads ", kFormatVersion,
                                             "; use the release that wrote it, or a later one"));
  }
  const int64_t seed = top["seed"].Count();
  Report report = {.selection = SelectionOf(top["selection"], seed)};
  if (!top["merged_from"].IsNull()) {
    for (const Field& source : top["merged_from"].Items())
      report.merged_from.push_back({source["file"].Text(), SelectionOf(source["selection"], seed)});
  }
  for (const Field& chip : top["chips"].Items()) report.chips.push_back(ChipOf(chip));
  top["chips"].Require(!report.chips.empty() && report.chips.size() <= kMaxReportChips,
                       absl::StrCat("a list of 1 to ", kMaxReportChips));
  for (const Field& chip : top["skipped"].Items())
    report.skipped.push_back({chip["arch"].OneOf(kArchs, ArchName), chip["reason"].Text()});
  ReadRows(top["rows"], report);
  for (const Field& entry : top["coverage"].Items())
    report.coverage.push_back(CoverageOf(entry, report.chips));
  // Otherwise a failure that only a later release knows of would turn into a pass.
  top["passed"].Require(top["passed"].Flag() || report.Judge() != Verdict::kPassed,
                        "true, since nothing in the report failed");
  return report;
}

}  // namespace
}  // namespace reading

std::string ToJson(const Report& report) {
  // A runtime's message need not be UTF-8.
  return writing::ReportJson(report).dump(1, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

absl::StatusOr<Report> FromJson(std::string_view text) {
  if (std::ssize(text) > kMaxReportBytes)
    return base::Invalid("it has ", text.size(), " bytes; the limit is ", kMaxReportBytes);
  constexpr int kMaxItems = 2'000'000;
  LOCKSTEP_ASSIGN_OR_RETURN(const nlohmann::json json,
                            base::ParseJsonObject(text, "the file", kMaxItems));
  try {
    return reading::ReportOf({&json, ""});
  } catch (const std::invalid_argument& error) {
    return base::Invalid(error.what());
  }
}

}  // namespace lockstep::conformance
