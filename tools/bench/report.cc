#include "tools/bench/report.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/bench/timing/json_values.h"

namespace lockstep::bench {
namespace {

bool IsUncalibrated(const BenchRow& row) {
  return row.evidence == "modelled" && row.arch == Arch::kGfx1250;
}

std::optional<double> Ratio(const BenchRow& row) {
  if (!row.peer) return std::nullopt;
  return row.ours.timing.cycles / row.peer->timing.cycles;
}

std::string Cell(const std::optional<double>& value, int decimals, double factor = 1) {
  return value ? absl::StrFormat("%.*f", decimals, *value * factor) : "-";
}

// What follows a line's label.
std::string Columns(const std::vector<std::string>& cells, const std::string& kernel) {
  std::string line;
  for (const std::string& cell : cells) line += absl::StrFormat("%10s", cell);
  return absl::StrCat(line, "  ", kernel, "\n");
}

std::string RunColumns(const BenchRow& row, const TimedRun& run, const std::optional<double>& ratio,
                       const std::string& kernel) {
  const Timing& timing = run.timing;
  const auto modelled = [&](double sim::ChipTiming::* field) {
    return timing.longest ? std::optional((*timing.longest).*field) : std::nullopt;
  };
  return Columns(
      {Cell(timing.cycles, 0), Cell(ratio, 2), Cell(row.limit_cycles / timing.cycles, 0, 100),
       Cell(timing.microseconds, 1), Cell(2 * row.multiplications / timing.microseconds, 0, 1e-6),
       Cell(modelled(&sim::ChipTiming::steady_matrix_busy), 0, 100),
       Cell(run.counts.loop_instructions_per_matrix, 2),
       Cell(modelled(&sim::ChipTiming::lds_conflict_cycles), 0),
       Cell(modelled(&sim::ChipTiming::bytes_moved), 1, 1e-6), Cell(run.counts.registers, 0),
       Cell(run.counts.scratch_bytes, 0)},
      kernel);
}

std::string Heading(const BenchRow& row, const std::string& indent) {
  return absl::StrCat(std::string(ArchName(row.arch)), " (", row.device, "): ", row.evidence,
                      IsUncalibrated(row) ? ", uncalibrated" : "",
                      row.numerics == "fast" ? "" : ", " + row.numerics + " numerics", "\n", indent,
                      Columns({"cycles", "vs peer", "% limit", "us", "TFLOP/s", "% busy",
                               "inst/mat", "conflicts", "MB moved", "registers", "scratch"},
                              "kernel"));
}

Json RunJson(const TimedRun& run) {
  Json json = {{"kernel", run.kernel},
               {"microseconds", run.timing.microseconds},
               {"loop_instructions_per_matrix", OrNull(run.counts.loop_instructions_per_matrix)},
               {"registers", run.counts.registers},
               {"scratch_bytes", run.counts.scratch_bytes},
               {"elements_written", run.check.written},
               {"elements_compared", run.check.compared},
               {"last_element_written", run.check.last_written}};
  if (run.timing.longest) json.update(ModelJson(*run.timing.longest));
  return json;
}

}  // namespace

std::string BenchText(std::span<const BenchRow> rows) {
  std::string text;
  std::vector<std::string> caveats;
  size_t width = 24;
  for (const BenchRow& row : rows) width = std::max(width, row.name.size());
  const auto label = [width](std::string words) { return words.append(width - words.size(), ' '); };
  for (size_t i = 0; i < rows.size(); ++i) {
    const BenchRow& row = rows[i];
    if (i == 0 || row.device != rows[i - 1].device)
      text += (i > 0 ? "\n" : "") + Heading(row, label(""));
    text += label(row.name) + RunColumns(row, row.ours, Ratio(row), row.ours.kernel);
    if (!row.peer) continue;
    std::string name = row.peer->contender;
    if (const std::string& caveat = row.peer->caveat; !caveat.empty()) {
      const size_t index = std::ranges::find(caveats, caveat) - caveats.begin();
      if (index == caveats.size()) caveats.push_back(caveat);
      absl::StrAppend(&name, " [", index + 1, "]");
    }
    text += label("  fastest peer") + RunColumns(row, *row.peer, std::nullopt, name);
    if (!row.aside) continue;
    text +=
        label("  other rounding") + RunColumns(row, *row.aside, std::nullopt, row.aside->contender);
  }
  for (size_t i = 0; i < caveats.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "\n" : "", "[", i + 1, "] Not like for like: ", caveats[i],
                    ".\n");
  }
  if (std::ranges::any_of(rows, [](const BenchRow& row) { return !row.peer; })) {
    text += "\nA case has no peer if nothing in --peers (AITER) or --triton serves it.\n";
  }
  return text;
}

std::string BenchJson(std::span<const BenchRow> rows) {
  Json list = Json::array();
  for (const BenchRow& row : rows) {
    const std::optional<TimedRun>& peer = row.peer;
    list.push_back({{"arch", ArchName(row.arch)},
                    {"op", row.op},
                    {"case", row.name},
                    {"numerics", row.numerics},
                    {"evidence", row.evidence},
                    {"uncalibrated", IsUncalibrated(row)},
                    {"device", row.device},
                    {"cycles", std::llround(row.ours.timing.cycles)},
                    {"limit_cycles", std::llround(row.limit_cycles)},
                    {"peer", peer ? Json(peer->contender) : Json()},
                    {"peer_cycles", peer ? Json(std::llround(peer->timing.cycles)) : Json()},
                    {"ratio", OrNull(Ratio(row))},
                    {"peer_caveat", peer && !peer->caveat.empty() ? Json(peer->caveat) : Json()},
                    {"other_rounding_cycles",
                     row.aside ? Json(std::llround(row.aside->timing.cycles)) : Json()},
                    {"details", RunJson(row.ours)},
                    {"peer_details", peer ? RunJson(*peer) : Json()}});
  }
  return JsonText({{"rows", list}});
}

}  // namespace lockstep::bench
