#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/text.h"

namespace lockstep::conformance {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Lockstep conformance</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 78rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; }
a { color: inherit; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { border: 1px solid #8885; padding: .3rem .7rem; text-align: left; vertical-align: top; }
thead th { background: color-mix(in srgb, Canvas 88%, CanvasText); }
small, .facts { font-size: 13px; font-weight: normal; }
code, pre { font-size: 13px; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .4rem 0; }
summary { cursor: pointer; }
.scroll { overflow-x: auto; }
.pass { background: #2a52; }
.fail { background: #e334; }
.gap { background: #fb04; }
.verdict { padding: .6rem .8rem; font-size: 1.1rem; font-weight: bold; }
.command { user-select: all; background: #8882; padding: .4rem; }
article { border-left: 4px solid #d22; padding: 0 .8rem; margin: 1rem 0; }
article h3 { font-size: 1rem; margin: 0; }
figure { margin: .5rem 0; }
figcaption { font-size: 13px; max-width: 50rem; }
svg { max-width: 100%; border: 1px solid #888; background: #f4f7fb; shape-rendering: crispEdges; }
.cases { width: 100%; table-layout: fixed; }
.cases thead th { position: sticky; top: 0; }
.cases summary code { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
#trouble:checked ~ section tr.fine { display: none; }
@media (max-width: 50rem) {
  body { padding: 0 .5rem; }
  th, td { padding: .3rem; font-size: 12px; }
  th small { font-size: 11px; }
  .facts td { overflow-wrap: anywhere; }
  .cases thead { display: none; }
  .cases, .cases tbody, .cases tr, .cases th, .cases td { display: block; }
  .cases tr { margin-bottom: .6rem; }
  .cases td { border-top: 0; }
  .cases td::before { content: attr(title); float: right; }
}
</style>
<h1>Lockstep conformance</h1>
)";

constexpr const char* kLegend = R"(<h2>Cases</h2>
<p><b>identical</b> and <b>exact</b> cases must give the host reference's bits, and so one digest on
every chip. <b>bounded</b> cases may differ in their digests. They show the relative error: the L2
distance from the float64 result over that result's norm, for the worst output. Next is the share of
the allowed error that the worst element uses. Up to 100%% passes, and a share near it is normal, since
a correct last rounding can use nearly all. Last is the RMS error over a host model's (limit %g).
Open a cell for all its kernels and the command that repeats it.</p>
<input type="checkbox" id="trouble"> <label for="trouble">Hide the cases that passed everywhere</label>
)";

// Further maps are only in the JSON, so that a page of a thousand failures still opens.
constexpr size_t kMaxMapBytes = 4 << 20;

std::string MapColour(char mark) {
  if (mark == ErrorMap::kWrong) return "#d22";
  if (mark == ErrorMap::kWrongNan) return "#222";
  return absl::StrFormat("hsl(212 70%% %d%%)", 95 - 6 * (mark - '0'));
}

std::string MapFigure(const ErrorMap& map) {
  std::map<char, std::string> paths;
  for (size_t y = 0; y < map.lines.size(); ++y) {
    const std::string& line = map.lines[y];
    for (size_t x = 0, end = 0; x < line.size(); x = end) {
      end = std::min(line.find_first_not_of(line[x], x), line.size());
      if (line[x] != '0') absl::StrAppendFormat(&paths[line[x]], "M%d %d.5h%d", x, y, end - x);
    }
  }
  const auto pixels = [](size_t cells) { return cells * std::clamp<size_t>(256 / cells, 6, 24); };
  const size_t width = map.lines[0].size();
  std::string html = absl::StrFormat(
      R"(<figure><svg role="img" aria-label="error map" viewBox="0 0 %d %d" width="%d" height="%d" )"
      R"(preserveAspectRatio="none">)",
      width, map.lines.size(), pixels(width), pixels(map.lines.size()));
  for (const auto& [mark, path] : paths)
    absl::StrAppendFormat(&html, R"(<path stroke="%s" d="%s"/>)", MapColour(mark), path);
  return absl::StrFormat(
      "%s</svg><figcaption>%s%s, its last axis across, in cells of %d by %d elements. Red is "
      "wrong, "
      "black is a wrong NaN or unwritten, and blue darkens towards the "
      "bound.</figcaption></figure>",
      html, Escape(map.output), ShapeText(map.shape), map.block_rows, map.block_columns);
}

std::string Figures(const Row& row) {
  const Accuracy& accuracy = row.findings.accuracy;
  std::string figures = AccuracyText(accuracy);
  if (accuracy.rms_over_model)
    absl::StrAppend(&figures, ", RMS ", RatioText(accuracy.rms_over_model), " times the model's");
  return figures.empty() ? "" : " <small>" + figures + "</small>";
}

std::string CommandBlock(const Row& row) {
  return absl::StrCat("<pre class=\"command\">", Escape(row.command), "</pre>");
}

class Page {
 public:
  explicit Page(const Report& report)
      : report_(report), cases_(report.Cases()), operators_(report.OperatorNames()) {}

  std::string Html() const {
    constexpr std::array kClasses = {"pass", "fail", "gap"};
    std::string html = absl::StrFormat("%s<p class=\"verdict %s\">%s</p>\n%s", kHead,
                                       kClasses.at(static_cast<size_t>(report_.Judge())),
                                       Escape(report_.Headline()), Matrix());
    if (std::ranges::count(report_.chips, "simulated", &Report::Chip::evidence) > 0) {
      html +=
          "<p>Simulated results come from running the shipped machine code on a CPU, not a "
          "GPU.</p>\n";
    }
    html += "<ul>\n";
    for (const std::string& gap : report_.Gaps())
      absl::StrAppend(&html, "<li class=\"gap\">Incomplete: ", Escape(gap), "</li>\n");
    for (const std::string& line : report_.Summary())
      absl::StrAppend(&html, "<li>", Escape(line), "</li>\n");
    absl::StrAppend(&html, "</ul>\n", Failures(), absl::StrFormat(kLegend, kMaxRmsRatio));
    for (size_t op = 0; op < operators_.size(); ++op) html += CaseTable(op);
    return html + "</html>\n";
  }

 private:
  // Calls `cell` for each chip, and joins the results.
  template <typename Cell>
  std::string PerChip(Cell cell) const {
    std::string html;
    for (size_t chip = 0; chip < report_.chips.size(); ++chip) html += cell(chip);
    return html;
  }

  std::string ChipHeads() const {
    return PerChip([&](size_t chip) {
      return absl::StrCat("<th>", Escape(report_.ChipName(chip)), "<br><small>",
                          Escape(report_.chips[chip].evidence), "</small></th>");
    });
  }

  std::string MatrixCell(const std::string& op, size_t chip) const {
    int ran = 0;
    int passed = 0;
    int absent = 0;
    for (const CaseRows& one : cases_) {
      if (one.Any().op != op) continue;
      ++(one.rows[chip] == nullptr ? absent : ran);
      passed += one.rows[chip] != nullptr && one.rows[chip]->Passed();
    }
    size_t idle = 0;
    for (const Report::Coverage& entry : report_.coverage) {
      if (entry.chip == chip && entry.op == op) idle += entry.not_launched.size();
    }
    std::vector<std::string> lines;
    if (ran > 0) lines.push_back(absl::StrCat(passed, " of ", ran, " pass"));
    if (passed < ran) lines.push_back(absl::StrCat("<b>", ran - passed, " failed</b>"));
    if (absent > 0) lines.push_back(absl::StrCat(absent, " not run"));
    if (idle > 0) lines.push_back(absl::StrCat("<b>kernels not launched: ", idle, "</b>"));
    const char* kind = passed < ran || idle > 0 ? "fail" : absent > 0 ? "gap" : "pass";
    return absl::StrFormat(R"(<td class="%s">%s</td>)", kind, absl::StrJoin(lines, "<br>"));
  }

  std::string AgreementCell(const std::string& op) const {
    int demanded = 0;
    int same = 0;
    for (const CaseRows& one : cases_) {
      if (one.Any().op != op) continue;
      demanded += one.SameBits().has_value();
      same += one.SameBits().value_or(false);
    }
    if (demanded == 0) return "<td>no case</td>";
    return absl::StrFormat(R"(<td class="%s">%d of %d</td>)", same == demanded ? "pass" : "fail",
                           same, demanded);
  }

  std::string Matrix() const {
    const bool has_several = report_.chips.size() > 1;
    std::string html =
        absl::StrCat("<div class=\"scroll\"><table>\n<thead><tr><th>Operator</th>", ChipHeads(),
                     has_several ? "<th>Same bits</th>" : "", "</tr></thead>\n");
    for (size_t op = 0; op < operators_.size(); ++op) {
      const std::string& name = operators_[op];
      absl::StrAppendFormat(&html, "<tr><th><a href=\"#op%d\">%s</a></th>%s%s</tr>\n", op,
                            Escape(name),
                            PerChip([&](size_t chip) { return MatrixCell(name, chip); }),
                            has_several ? AgreementCell(name) : "");
    }
    const auto add_facts = [&](const char* title, const auto& fact) {
      absl::StrAppend(&html, "<tr class=\"facts\"><td>", title, "</td>", PerChip([&](size_t chip) {
        const std::string text = fact(report_.chips[chip]);
        return "<td>" + Escape(text.empty() ? "unknown" : text) + "</td>";
      }),
                      "</tr>\n");
    };
    add_facts("Device", [](const Report::Chip& chip) { return chip.device; });
    add_facts("Compiler", [](const Report::Chip& chip) { return chip.build.compiler; });
    add_facts("Commit", [](const Report::Chip& chip) { return chip.build.CommitText(); });
    return html + "</table></div>\n";
  }

  std::string Anchor(const Row& row) const {
    return absl::StrCat("failure", &row - report_.rows.data());
  }

  std::string Failures() const {
    std::string html;
    for (const std::string& failure : report_.SharedFailures())
      absl::StrAppend(&html, "<article><pre>", Escape(failure), "</pre></article>\n");
    for (const Row& row : report_.rows) {
      if (row.Passed()) continue;
      const std::optional<ErrorMap>& map = row.findings.accuracy.error_map;
      const std::string figure = !map                         ? ""
                                 : html.size() < kMaxMapBytes ? MapFigure(*map)
                                                              : "<p>report.json has its map.</p>";
      absl::StrAppendFormat(
          &html, "<article id=\"%s\"><h3>%s %s on %s</h3><pre>%s</pre>%s%s</article>\n",
          Anchor(row), Escape(row.op), Escape(row.name), Escape(report_.ChipName(row.chip)),
          Escape(row.failure), figure, CommandBlock(row));
    }
    return html.empty() ? "" : "<h2>Failures</h2>\n" + html;
  }

  std::string CaseCell(const CaseRows& one, size_t chip) const {
    const std::string title = Escape(report_.ChipName(chip));
    if (one.rows[chip] == nullptr)
      return absl::StrFormat(R"(<td class="gap" title="%s">not run</td>)", title);
    const Row& row = *one.rows[chip];
    const auto& kernels = row.findings.kernels;
    const std::string verdict = !row.Passed() ? "<a href=\"#" + Anchor(row) + "\"><b>FAIL</b></a>"
                                : one.BitsDiffer() ? "<b>BITS DIFFER</b>"
                                                   : "pass";
    const std::string kernel =
        kernels.size() == 1 ? Escape(*kernels.begin()) : absl::StrCat(kernels.size(), " kernels");
    return absl::StrFormat(
        R"(<td class="%s" title="%s"><details><summary>%s%s<code>%s</code><code>%s</code>)"
        "</summary><pre>%s</pre>%s</details></td>",
        row.Passed() && !one.BitsDiffer() ? "pass" : "fail", title, verdict, Figures(row),
        row.Passed() ? row.findings.digest.Hex() : "", kernel, Escape(absl::StrJoin(kernels, "\n")),
        CommandBlock(row));
  }

  std::string CaseTable(size_t op) const {
    std::string html = absl::StrFormat(
        "<section><h3 id=\"op%d\">%s <small><a href=\"#\">top</a></small></h3>\n"
        "<table class=\"cases\">\n<thead><tr><th>Case of "
        "%s<br><small>tier</small></th>%s</tr></thead>\n",
        op, Escape(operators_[op]), Escape(operators_[op]), ChipHeads());
    for (const CaseRows& one : cases_) {
      const Row& any = one.Any();
      if (any.op != operators_[op]) continue;
      const auto passed = [](const Row* row) { return row != nullptr && row->Passed(); };
      const bool is_fine = std::ranges::all_of(one.rows, passed) && !one.BitsDiffer();
      absl::StrAppendFormat(&html, "<tr%s><th>%s<br><small>%s</small></th>%s</tr>\n",
                            is_fine ? " class=\"fine\"" : "", Escape(any.name), TierName(any.tier),
                            PerChip([&](size_t chip) { return CaseCell(one, chip); }));
    }
    return html + "</table></section>\n";
  }

  const Report& report_;
  std::vector<CaseRows> cases_;
  std::vector<std::string> operators_;
};

}  // namespace

std::string ToHtml(const Report& report) { return Page(report).Html(); }

}  // namespace lockstep::conformance
