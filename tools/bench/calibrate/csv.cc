#include "tools/bench/calibrate/csv.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/runtime/status_macros.h"

namespace lockstep::bench {
namespace {

constexpr const char* kNoBreakSpace = "\xC2\xA0";

absl::Status Malformed(int line, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", why));
}

class Reader {
 public:
  Reader(std::string_view text, char separator, int line)
      : rest_(text), separator_(1, separator), line_(line) {
    Skip("\xEF\xBB\xBF");
  }

  bool AtEnd() const { return rest_.empty(); }

  absl::StatusOr<CsvRecord> Record() {
    CsvRecord record = {.line = line_};
    do {
      if (record.fields.size() == kMaxCsvFields) {
        return Malformed(line_, absl::StrCat("more than ", kMaxCsvFields, " fields"));
      }
      LOCKSTEP_ASSIGN_OR_RETURN(record.fields.emplace_back(), Field());
    } while (Skip(separator_));
    if (!rest_.empty() && !SkipLineEnd()) return Malformed(line_, "text follows a closing quote");
    return record;
  }

 private:
  bool Skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void SkipSpaces() {
    while (Skip(" ") || Skip(kNoBreakSpace)) {
    }
  }

  bool SkipLineEnd() {
    if (!Skip("\n") && !Skip("\r\n") && !Skip("\r")) return false;
    ++line_;
    return true;
  }

  std::string TakeUntil(std::string_view stops) {
    std::string taken(rest_.substr(0, rest_.find_first_of(stops)));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  absl::StatusOr<std::string> Field() {
    SkipSpaces();
    const bool quoted = Skip("\"");
    std::string field = TakeUntil(quoted ? "\"" : separator_ + "\r\n");
    while (quoted && Skip("\"\"")) field += '"' + TakeUntil("\"");
    if (quoted && !Skip("\"")) return Malformed(line_, "a quote is never closed");
    SkipSpaces();
    if (field.size() > kMaxCsvFieldBytes) {
      return Malformed(line_, absl::StrCat("a field of more than ", kMaxCsvFieldBytes, " bytes"));
    }
    if (std::ranges::any_of(
            field, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); })) {
      return Malformed(line_, "a control character; save the table as CSV in UTF-8");
    }
    line_ += static_cast<int>(std::ranges::count(field, '\n'));
    return std::string(
        absl::StripAsciiWhitespace(absl::StrReplaceAll(field, {{kNoBreakSpace, " "}})));
  }

  std::string_view rest_;
  std::string separator_;
  int line_;
};

}  // namespace

absl::StatusOr<std::vector<CsvRecord>> ParseCsv(std::string_view text, char separator,
                                                int first_line) {
  std::vector<CsvRecord> records;
  for (Reader reader(text, separator, first_line); !reader.AtEnd();) {
    LOCKSTEP_ASSIGN_OR_RETURN(CsvRecord record, reader.Record());
    if (std::ranges::all_of(record.fields, [](const std::string& field) { return field.empty(); }))
      continue;
    if (records.size() == kMaxCsvRecords) {
      return Malformed(record.line, absl::StrCat("more than ", kMaxCsvRecords, " records"));
    }
    if (!records.empty() && record.fields.size() != records[0].fields.size()) {
      return Malformed(record.line,
                       absl::StrCat(record.fields.size(), " fields, but the header has ",
                                    records[0].fields.size()));
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace lockstep::bench
