#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/reporting/formats.h"

namespace lockstep::conformance {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Lockstep conformance</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { border: 1px solid #8885; padding: .3rem .7rem; text-align: left; vertical-align: top; }
thead { background: #8882; }
summary { cursor: pointer; white-space: nowrap; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; padding: .5rem; margin: .5rem 0; font-size: 13px; }
.pass { background: #2a52; }
.fail { background: #e334; }
</style>
<h1>Lockstep conformance</h1>
)";

constexpr const char* kLegend = R"(<p><b>identical</b> and <b>exact</b> cases must give the host
reference's bits, shown by their digest. <b>bounded</b> cases show the worst element's error as a
share of its bound (limit 1), and the RMS error over a host model's (limit %g). Open a cell for its
kernels and the command that repeats it.</p>
)";

std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Cell(bool passed, const std::string& html) {
  return absl::StrFormat(R"(<td class="%s">%s</td>)", passed ? "pass" : "fail", html);
}

// A column for each chip follows the `leading` ones.
std::string Table(const Report& report, const std::string& leading, const std::string& body) {
  std::string head = leading;
  for (const Report::Chip& chip : report.chips) {
    absl::StrAppendFormat(&head, "<th>%s (%s)</th>", ArchName(chip.arch), Escape(chip.evidence));
  }
  return absl::StrCat("<div class=\"scroll\"><table>\n<thead><tr>", head, "</tr></thead>\n", body,
                      "</table></div>\n");
}

std::string OperatorMatrix(const Report& report) {
  std::vector<std::string> operators;
  for (const Row& row : report.rows) {
    if (operators.empty() || operators.back() != row.op) operators.push_back(row.op);
  }
  std::string body;
  for (const std::string& op : operators) {
    absl::StrAppend(&body, "<tr><th>", Escape(op), "</th>");
    for (const Report::Chip& chip : report.chips) {
      int total = 0;
      int passed = 0;
      for (const Row& row : report.rows) {
        if (row.op != op || row.arch != chip.arch) continue;
        ++total;
        passed += row.Passed();
      }
      body += Cell(passed == total, absl::StrCat(passed, " of ", total, " pass"));
    }
    body += "</tr>\n";
  }
  return Table(report, "<th>Operator</th>", body);
}

std::string Verdict(const Row& row) {
  const Accuracy& accuracy = row.findings.accuracy;
  if (!row.Passed()) return "FAIL";
  if (row.tier != Tier::kBounded)
    return absl::StrCat("pass <code>", row.findings.digest.Hex(), "</code>");
  return absl::StrCat("pass, error ", RatioText(accuracy.error_over_bound),
                      accuracy.rms_over_model ? ", RMS " : "", RatioText(accuracy.rms_over_model));
}

std::string CaseTable(const Report& report) {
  std::string body;
  for (size_t first = 0; first < report.rows.size(); first += report.chips.size()) {
    const auto rows = std::span(report.rows).subspan(first, report.chips.size());
    absl::StrAppendFormat(&body, "<tr><td>%s</td><td>%s</td><td>%s</td>", Escape(rows[0].op),
                          Escape(rows[0].name), TierName(rows[0].tier));
    for (const Row& row : rows) {
      const std::string details =
          absl::StrCat(row.Passed() ? "" : row.failure + "\n\n",
                       absl::StrJoin(row.findings.kernels, "\n"), "\n\n", row.command);
      body += Cell(row.Passed(), absl::StrCat("<details><summary>", Verdict(row), "</summary><pre>",
                                              Escape(details), "</pre></details>"));
    }
    body += "</tr>\n";
  }
  return Table(report, "<th>Operator</th><th>Case</th><th>Tier</th>", body);
}

}  // namespace

std::string ToHtml(const Report& report) {
  const std::vector<std::string> failures = report.Failures();
  std::string page = absl::StrCat(kHead, "<p><b>", failures.empty() ? "Passed" : "Failed",
                                  "</b> with seed ", report.selection.seed, ".");
  if (std::ranges::count(report.chips, "simulated", &Report::Chip::evidence) > 0) {
    page += " Simulated results come from running the shipped machine code on a CPU, not a GPU.";
  }
  absl::StrAppend(&page, "</p>\n", OperatorMatrix(report), "<ul>\n");
  for (const std::string& line : report.Summary())
    absl::StrAppend(&page, "<li>", Escape(line), "</li>\n");
  page += "</ul>\n";
  if (!failures.empty()) page += "<h2>Failures</h2>\n";
  for (const std::string& failure : failures) {
    absl::StrAppend(&page, "<pre class=\"fail\">", Escape(failure), "</pre>\n");
  }
  return absl::StrCat(page, "<h2>Cases</h2>\n", absl::StrFormat(kLegend, kMaxRmsRatio),
                      CaseTable(report), "</html>\n");
}

}  // namespace lockstep::conformance
