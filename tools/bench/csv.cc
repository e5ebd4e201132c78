#include "tools/bench/csv.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace lockstep::bench {
namespace {

absl::Status Malformed(int line, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", why));
}

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) { Skip("\xEF\xBB\xBF"); }

  // Skips empty lines.
  bool AtEnd() {
    while (SkipLineEnd()) {
    }
    return rest_.empty();
  }

  absl::StatusOr<CsvRecord> Record() {
    CsvRecord record = {.line = line_};
    do {
      if (record.fields.size() == kMaxCsvFields) {
        return Malformed(line_, absl::StrCat("more than ", kMaxCsvFields, " fields"));
      }
      LOCKSTEP_ASSIGN_OR_RETURN(record.fields.emplace_back(), Field());
    } while (Skip(","));
    if (!rest_.empty() && !SkipLineEnd()) return Malformed(line_, "a stray quote or return");
    return record;
  }

 private:
  bool Skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  bool SkipLineEnd() {
    if (!Skip("\n") && !Skip("\r\n")) return false;
    ++line_;
    return true;
  }

  std::string TakeUntil(std::string_view stops) {
    std::string taken(rest_.substr(0, rest_.find_first_of(stops)));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  absl::StatusOr<std::string> Field() {
    const bool quoted = Skip("\"");
    std::string field = TakeUntil(quoted ? "\"" : "\",\r\n");
    while (quoted && Skip("\"\"")) field += '"' + TakeUntil("\"");
    if (quoted && !Skip("\"")) return Malformed(line_, "a quote is never closed");
    if (field.size() > kMaxCsvFieldBytes) {
      return Malformed(line_, absl::StrCat("a field of more than ", kMaxCsvFieldBytes, " bytes"));
    }
    if (std::ranges::any_of(
            field, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); })) {
      return Malformed(line_, "a control character; this is not a text file");
    }
    line_ += static_cast<int>(std::ranges::count(field, '\n'));
    return field;
  }

  std::string_view rest_;
  int line_ = 1;
};

}  // namespace

absl::StatusOr<std::vector<CsvRecord>> ParseCsv(std::string_view text) {
  std::vector<CsvRecord> records;
  for (Reader reader(text); !reader.AtEnd();) {
    LOCKSTEP_ASSIGN_OR_RETURN(CsvRecord record, reader.Record());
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
