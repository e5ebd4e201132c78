#include "tools/bench/calibrate/measured_times.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/names.h"
#include "tools/bench/calibrate/csv.h"
#include "tools/bench/calibrate/table_numbers.h"

namespace lockstep::bench {
namespace {

constexpr std::array<std::pair<std::string_view, GemmType>, 5> kGemmOps = {{
    {"gemm_bf16", GemmType::kBf16},
    {"gemm_int8", GemmType::kScaledI8},
    {"gemm_fp8", GemmType::kScaledFp8},
    {"gemm_fp8_blockscale", GemmType::kBlockScaledFp8},
    {"gemm_mxfp4", GemmType::kMxfp4},
}};

constexpr auto kColumns = std::to_array<std::string_view>(
    {"arch", "device",    "cu_num", "op",     "kernel",       "measured_us", "M",        "N",
     "K",    "out_dtype", "splitK", "bias",   "batch",        "heads_q",     "heads_kv", "seqlen",
     "d_qk", "d_v",       "causal", "binary", "aiter_commit", "megahertz",   "fitted"});

// The columns that change a row's meaning and may be left out, each with the word that gives it
// away.
constexpr std::array<std::pair<const char*, const char*>, 5> kOptionalColumns = {
    {{"splitK", "split"},
     {"bias", "bias"},
     {"binary", "binary"},
     {"megahertz", "mhz"},
     {"fitted", "fitted"}}};

constexpr std::string_view kSeparators = ",;\t|";
constexpr int kMostTitleLines = 100;

// By the name in kColumns.
using Columns = std::map<std::string, size_t>;

// Empty for a column that is not read.
std::string ColumnNamed(std::string_view heading) {
  const auto* found = std::ranges::find(kColumns, base::BareName(heading), base::BareName);
  return found == kColumns.end() ? "" : std::string(*found);
}

struct HeaderPlace {
  std::string_view text;  // From the header on.
  int line;
  char separator;
};

// The header is the first line that names several columns. What stands above it is a title.
absl::StatusOr<HeaderPlace> FindHeader(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return base::Invalid(
        "it has NUL bytes, as UTF-16 and workbooks do; save the table as CSV in UTF-8");
  }
  for (int line = 1; line <= kMostTitleLines && !text.empty(); ++line) {
    const std::string first(text.substr(0, text.find_first_of("\r\n")));
    for (const char separator : kSeparators) {
      const std::vector<std::string> headings =
          absl::StrSplit(first, absl::MaxSplits(separator, kMaxCsvFields));
      const auto is_known = [](const std::string& heading) {
        return !ColumnNamed(heading).empty();
      };
      // A title may name M, N and K too.
      constexpr int kFewestColumns = 5;
      if (std::ranges::count_if(headings, is_known) >= kFewestColumns)
        return HeaderPlace{text, line, separator};
    }
    text.remove_prefix(first.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return base::Invalid("none of the first ", kMostTitleLines,
                       " lines is a header with arch, device, cu_num, op, "
                       "kernel and measured_us, parted by commas, semicolons, tabs or bars");
}

// One letter apart, or the same letters in another order.
bool IsTypoOf(const std::string& a, const std::string& b) {
  const auto start = std::ranges::mismatch(a, b).in1 - a.begin();
  const auto end =
      std::ranges::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).in1 - a.rbegin();
  return start + end + 1 >= std::max(std::ssize(a), std::ssize(b)) ||
         std::ranges::is_permutation(a, b);
}

absl::StatusOr<Columns> ColumnsOf(const std::vector<std::string>& headings) {
  Columns columns;
  for (size_t i = 0; i < headings.size(); ++i) {
    const std::string name = ColumnNamed(headings[i]);
    if (!name.empty() && !columns.emplace(name, i).second)
      return base::Invalid("the header has ", name, " twice");
  }
  // Under another name, such a column would count as absent.
  for (const auto& [name, word] : kOptionalColumns) {
    if (columns.contains(name)) continue;
    for (const std::string& heading : headings) {
      const std::string bare = base::BareName(heading);
      if (!absl::StrContains(bare, word) && !IsTypoOf(bare, base::BareName(name))) continue;
      return base::Invalid("the column ", base::Quoted(heading), " would be ignored; name it ",
                           name, ", or add that column if it means something else");
    }
  }
  return columns;
}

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

  std::string Keyword(const std::string& column) { return absl::AsciiStrToLower(Text(column)); }

  double Microseconds(const std::string& column, std::optional<char> decimal_mark) {
    const std::string text = Optional(column);
    if (MayGroupThousands(text) && text[text.size() - 4] != decimal_mark) {
      Refuse(column, "no thousands separator; if that is a decimal mark, add a 0 at the end");
    }
    const double value = ParseDecimal(text).value_or(0);
    if (value < 1e-3 || value > 1e9)
      Refuse(column, "a number from 0.001 to 1e+09, without a unit or a thousands separator");
    return value;
  }

  // A data frame writes 32 as 32.0 in a column with gaps.
  int64_t Count(const std::string& column, int64_t highest = kMaxExtent) {
    const std::string text = Optional(column);
    const double value = ParseDecimal(text).value_or(0);
    if (!MayGroupThousands(text) && value == std::floor(value) && value >= 1 && value <= highest) {
      return static_cast<int64_t>(value);
    }
    Refuse(column,
           absl::StrCat("an integer from 1 to ", highest, ", without a thousands separator"));
    return 1;
  }

  bool Flag(const std::string& column) {
    const std::string text = Optional(column);
    const std::optional<double> number = ParseDecimal(text);
    bool value = number == 1;
    if (number != 0 && number != 1 && !absl::SimpleAtob(text, &value))
      Refuse(column, "0, 1, false or true");
    return value;
  }

  void Refuse(const std::string& column, const std::string& expected) {
    status_.Update(
        columns_.contains(column)
            ? base::Invalid(column, " is ", base::Quoted(Optional(column)), "; expected ", expected)
            : base::Invalid("there is no column ", column));
  }

 private:
  const Columns& columns_;
  const CsvRecord& record_;
  absl::Status status_;
};

absl::StatusOr<Problem> ReadGemm(GemmType type, Cells& cells, MeasuredTime& row) {
  const auto [m, n, k] = std::array{cells.Count("M"), cells.Count("N"), cells.Count("K")};
  if (!cells.Optional("splitK").empty()) row.splits = static_cast<int>(cells.Count("splitK", 1024));
  const std::string output = cells.Keyword("out_dtype");
  if (!cells.Optional("bias").empty() && cells.Flag("bias")) {
    return absl::UnimplementedError("GEMM with a bias is not supported");
  }
  if (output != "bf16" && output != "f32") {
    return absl::UnimplementedError("output type " + output + " is not supported");
  }
  // A row of an unknown chip is listed, but never run.
  return GemmOf(type, ArchNamed(row.arch).value_or(kArchs[0]), m, n, k,
                output == "f32" ? DataType::kF32 : DataType::kBf16);
}

AttentionProblem ReadAttention(Cells& cells) {
  const auto [batch, heads, kv_heads, length] = std::array{
      cells.Count("batch"), cells.Count("heads_q"), cells.Count("heads_kv"), cells.Count("seqlen")};
  return AttentionOf({.requests = std::vector(batch, conformance::Request{length, length}),
                      .q_heads = heads,
                      .kv_heads = kv_heads,
                      .dim = cells.Count("d_qk"),
                      .v_dim = cells.Count("d_v"),
                      .causal = cells.Flag("causal")});
}

absl::StatusOr<MeasuredTime> ReadRow(const Columns& columns, const CsvRecord& record,
                                     std::optional<char> decimal_mark) {
  Cells cells(columns, record);
  MeasuredTime row = {.line = record.line,
                      .arch = cells.Keyword("arch"),
                      .device = absl::StrReplaceAll(absl::AsciiStrToUpper(cells.Text("device")),
                                                    {{" OR ", " or "}}),
                      .compute_units = cells.Count("cu_num"),
                      .op = cells.Keyword("op"),
                      .kernel = cells.Text("kernel"),
                      .microseconds = cells.Microseconds("measured_us", decimal_mark)};
  if (!cells.Optional("megahertz").empty()) row.megahertz = cells.Count("megahertz", 10'000);
  row.is_fitted = !cells.Optional("fitted").empty() && cells.Flag("fitted");
  if (absl::AsciiStrToLower(cells.Optional("binary")) == "older") {
    row.older_commit = cells.Keyword("aiter_commit");
    if (!std::ranges::all_of(row.older_commit, absl::ascii_isxdigit)) {
      cells.Refuse("aiter_commit", "hexadecimal digits");
    }
  }
  const auto* gemm =
      std::ranges::find_if(kGemmOps, [&](const auto& op) { return op.first == row.op; });
  if (gemm != kGemmOps.end()) {
    row.problem = ReadGemm(gemm->second, cells, row);
  } else if (row.op.starts_with("fmha_fwd")) {
    row.problem = ReadAttention(cells);
  }
  LOCKSTEP_RETURN_IF_ERROR(cells.status());
  if (row.problem.ok()) LOCKSTEP_RETURN_IF_ERROR(Validate(*row.problem));
  return row;
}

}  // namespace

absl::StatusOr<std::vector<MeasuredTime>> ParseMeasuredTimes(std::string_view csv) {
  LOCKSTEP_ASSIGN_OR_RETURN(const HeaderPlace header, FindHeader(csv));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<CsvRecord> records,
                            ParseCsv(header.text, header.separator, header.line));
  if (records.size() < 2) return absl::InvalidArgumentError("expected a header and at least a row");
  LOCKSTEP_ASSIGN_OR_RETURN(const Columns columns, ColumnsOf(records[0].fields));
  std::vector<std::string> times;
  times.reserve(records.size());
  for (const CsvRecord& record : records)
    times.push_back(Cells(columns, record).Optional("measured_us"));
  const std::optional<char> decimal_mark =
      DecimalMarkOf(std::span(times).subspan(1), header.separator);
  std::vector<MeasuredTime> rows;
  int64_t requests = 0;
  for (const CsvRecord& record : std::span(records).subspan(1)) {
    // Tables that were joined repeat their header.
    if (record.fields == records[0].fields) continue;
    absl::StatusOr<MeasuredTime> row = ReadRow(columns, record, decimal_mark);
    if (!row.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", record.line, ": ", row.status().message()));
    }
    if (const auto* attention =
            row->problem.ok() ? std::get_if<AttentionProblem>(&*row->problem) : nullptr)
      requests += std::ssize(attention->requests);
    if (requests > kMaxExtent)
      return base::Invalid("line ", record.line, ": the rows' batches add up to more than ",
                           kMaxExtent);
    rows.push_back(*std::move(row));
  }
  return rows;
}

}  // namespace lockstep::bench
