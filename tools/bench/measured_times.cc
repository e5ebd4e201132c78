#include "tools/bench/measured_times.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "tools/bench/csv.h"

namespace lockstep::bench {
namespace {

constexpr std::array<std::pair<std::string_view, GemmType>, 4> kGemmOps = {{
    {"gemm_bf16", GemmType::kBf16},
    {"gemm_int8", GemmType::kScaledI8},
    {"gemm_fp8_blockscale", GemmType::kBlockScaledFp8},
    {"gemm_mxfp4", GemmType::kMxfp4},
}};

using Columns = std::map<std::string, size_t>;

// Reads a record's cells by column. After a bad cell the values mean nothing; status() names it.
class Cells {
 public:
  Cells(const Columns& columns, const CsvRecord& record) : columns_(columns), record_(record) {}

  const absl::Status& status() const { return status_; }

  std::string Optional(const std::string& column) const {
    const auto found = columns_.find(column);
    return found == columns_.end() ? "" : record_.fields[found->second];
  }

  std::string Text(const std::string& column) {
    std::string text = Optional(column);
    if (text.empty() || !std::ranges::all_of(text, absl::ascii_isprint)) {
      Refuse(column, "printable ASCII text");
    }
    return text;
  }

  template <typename T>
  T Number(const std::string& column, T lowest, T highest) {
    const std::string text = Optional(column);
    const char* end = text.data() + text.size();
    T value = lowest;
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc() && stop == end && value >= lowest && value <= highest) return value;
    Refuse(column, absl::StrCat(std::is_integral_v<T> ? "an integer" : "a number", " from ", lowest,
                                " to ", highest));
    return lowest;
  }

  int64_t Extent(const std::string& column) { return Number<int64_t>(column, 1, kMaxExtent); }

  void Refuse(const std::string& column, const std::string& expected) {
    status_.Update(absl::InvalidArgumentError(
        columns_.contains(column) ? absl::StrCat(column, " is '", absl::CEscape(Optional(column)),
                                                 "'; expected ", expected)
                                  : absl::StrCat("there is no column ", column)));
  }

 private:
  const Columns& columns_;
  const CsvRecord& record_;
  absl::Status status_;
};

absl::StatusOr<Problem> ReadGemm(GemmType type, Cells& cells, int& splits) {
  GemmProblem problem = {type, cells.Extent("M"), cells.Extent("N"), cells.Extent("K")};
  if (!cells.Optional("splitK").empty()) splits = cells.Number("splitK", 1, 1024);
  const std::string output = cells.Text("out_dtype");
  if (!cells.Optional("bias").empty() && cells.Number("bias", 0, 1) == 1) {
    return absl::UnimplementedError("GEMM with a bias is not supported");
  }
  if (output != "bf16" && output != "f32") {
    return absl::UnimplementedError("output type " + output + " is not supported");
  }
  problem.output = output == "f32" ? DataType::kF32 : DataType::kBf16;
  return problem;
}

AttentionProblem ReadAttention(Cells& cells) {
  return {.batch = cells.Extent("batch"),
          .heads = cells.Extent("heads_q"),
          .kv_heads = cells.Extent("heads_kv"),
          .queries = cells.Extent("seqlen"),
          .keys = cells.Extent("seqlen"),
          .d_qk = cells.Extent("d_qk"),
          .d_v = cells.Extent("d_v"),
          .causal = cells.Number("causal", 0, 1) == 1};
}

absl::StatusOr<MeasuredTime> ReadRow(const Columns& columns, const CsvRecord& record) {
  Cells cells(columns, record);
  MeasuredTime row = {.line = record.line,
                      .arch = cells.Text("arch"),
                      .device = cells.Text("device"),
                      .compute_units = cells.Extent("cu_num"),
                      .op = cells.Text("op"),
                      .kernel = cells.Text("kernel"),
                      .microseconds = cells.Number("measured_us", 1e-3, 1e9)};
  if (cells.Optional("binary") == "older") {
    row.older_commit = cells.Text("aiter_commit");
    if (!std::ranges::all_of(row.older_commit, absl::ascii_isxdigit)) {
      cells.Refuse("aiter_commit", "hexadecimal digits");
    }
  }
  const auto* gemm =
      std::ranges::find_if(kGemmOps, [&](const auto& op) { return op.first == row.op; });
  if (gemm != kGemmOps.end()) {
    row.problem = ReadGemm(gemm->second, cells, row.splits);
  } else if (row.op.starts_with("fmha_fwd")) {
    row.problem = ReadAttention(cells);
  }
  LOCKSTEP_RETURN_IF_ERROR(cells.status());
  if (row.problem.ok()) LOCKSTEP_RETURN_IF_ERROR(Validate(*row.problem));
  return row;
}

}  // namespace

absl::StatusOr<std::vector<MeasuredTime>> ParseMeasuredTimes(std::string_view csv) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<CsvRecord> records, ParseCsv(csv));
  if (records.size() < 2) return absl::InvalidArgumentError("expected a header and at least a row");
  Columns columns;
  for (const std::string& name : records[0].fields) {
    if (!columns.emplace(name, columns.size()).second) {
      return absl::InvalidArgumentError("the header has '" + absl::CEscape(name) + "' twice");
    }
  }
  std::vector<MeasuredTime> rows;
  for (const CsvRecord& record : std::span(records).subspan(1)) {
    absl::StatusOr<MeasuredTime> row = ReadRow(columns, record);
    if (!row.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", record.line, ": ", row.status().message()));
    }
    rows.push_back(*std::move(row));
  }
  return rows;
}

}  // namespace lockstep::bench
