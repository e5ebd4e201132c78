#include "tools/bench/report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/base/printable.h"
#include "tools/bench/timing/json_values.h"

namespace lockstep::bench {
namespace {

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
                      row.numerics == "fast" ? "" : ", " + row.numerics + " numerics", "\n", indent,
                      Columns({"cycles", "vs peer", "% limit", "us", "TFLOP/s", "% busy",
                               "inst/mat", "conflicts", "MB moved", "registers", "scratch"},
                              "kernel"));
}

const char* StandingName(Standing standing) {
  constexpr std::array kNames = {"strong", "neighbouring", "weak"};
  return kNames.at(static_cast<size_t>(standing));
}

struct GeometricMean {
  void Add(double value) {
    log_sum += std::log(value);
    ++count;
  }
  std::optional<double> Value() const {
    return count == 0 ? std::nullopt : std::optional(std::exp(log_sum / count));
  }

  double log_sum = 0;
  int count = 0;
};

struct Means {
  Arch arch;
  std::string op;  // Or "all".
  int refused = 0;
  GeometricMean share;
  GeometricMean ratio;  // To strong peers.
};

std::vector<Means> MeansOf(std::span<const BenchRow> rows) {
  std::vector<Means> all;
  for (const BenchRow& row : rows) {
    for (const std::string& op : {std::string("all"), row.op}) {
      auto means = std::ranges::find_if(
          all, [&](const Means& each) { return each.arch == row.arch && each.op == op; });
      if (means == all.end()) means = all.insert(all.end(), {row.arch, op});
      if (!row.refusal.empty()) {
        ++means->refused;
        continue;
      }
      means->share.Add(row.limit_cycles / row.ours.timing.cycles);
      if (row.peer && row.peer->standing == Standing::kStrong) means->ratio.Add(*Ratio(row));
    }
  }
  return all;
}

std::string MeansText(const std::vector<Means>& all) {
  std::string text = absl::StrFormat("\n%-20s%10s%10s%10s%16s%10s\n", "Geometric means", "refused",
                                     "served", "% limit", "strong peers", "vs those");
  for (const Means& means : all) {
    absl::StrAppendFormat(&text, "%-9s%-11s%10d%10d%10s%16d%10s\n",
                          std::string(ArchName(means.arch)), means.op, means.refused,
                          means.share.count, Cell(means.share.Value(), 0, 100), means.ratio.count,
                          Cell(means.ratio.Value(), 2));
  }
  return text;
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
  std::vector<std::string> remarks;
  size_t width = 24;
  for (const BenchRow& row : rows) width = std::max(width, base::PrintableLine(row.name).size());
  const auto label = [width](const std::string& words) {
    return absl::StrFormat("%-*s", width, base::PrintableLine(words));
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const BenchRow& row = rows[i];
    if (i == 0 || row.device != rows[i - 1].device)
      text += (i > 0 ? "\n" : "") + Heading(row, label(""));
    if (!row.refusal.empty()) {
      absl::StrAppend(&text, label(row.name), "  refused: ", base::PrintableLine(row.refusal),
                      "\n");
      continue;
    }
    text += label(row.name) + RunColumns(row, row.ours, Ratio(row), row.ours.kernel);
    if (!row.peer) continue;
    std::string name = base::PrintableLine(row.peer->contender);
    if (const std::string& remark = row.peer->remark; !remark.empty()) {
      const size_t index = std::ranges::find(remarks, remark) - remarks.begin();
      if (index == remarks.size()) remarks.push_back(remark);
      absl::StrAppend(&name, " [", index + 1, "]");
    }
    text += label(absl::StrCat("  ", StandingName(row.peer->standing), " peer")) +
            RunColumns(row, *row.peer, std::nullopt, name);
  }
  for (size_t i = 0; i < remarks.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "\n" : "", "[", i + 1,
                    "] About that peer: ", base::PrintableLine(remarks[i]), ".\n");
  }
  if (rows.size() > 1) text += MeansText(MeansOf(rows));
  return text;
}

std::string BenchJson(std::span<const BenchRow> rows) {
  Json list = Json::array();
  for (const BenchRow& row : rows) {
    const std::optional<TimedRun>& peer = row.peer;
    const bool is_served = row.refusal.empty();
    list.push_back({{"arch", ArchName(row.arch)},
                    {"op", row.op},
                    {"case", row.name},
                    {"numerics", row.numerics},
                    {"evidence", row.evidence},
                    {"device", row.device},
                    {"reason", is_served ? Json() : Json(row.refusal)},
                    {"cycles", is_served ? Json(std::llround(row.ours.timing.cycles)) : Json()},
                    {"limit_cycles", is_served ? Json(std::llround(row.limit_cycles)) : Json()},
                    {"peer", peer ? Json(peer->contender) : Json()},
                    {"peer_cycles", peer ? Json(std::llround(peer->timing.cycles)) : Json()},
                    {"ratio", OrNull(Ratio(row))},
                    {"peer_standing", peer ? Json(StandingName(peer->standing)) : Json()},
                    {"peer_caveat", peer && !peer->remark.empty() ? Json(peer->remark) : Json()},
                    {"details", is_served ? RunJson(row.ours) : Json()},
                    {"peer_details", peer ? RunJson(*peer) : Json()}});
  }
  Json means = Json::array();
  for (const Means& each : MeansOf(rows)) {
    means.push_back({{"arch", ArchName(each.arch)},
                     {"op", each.op},
                     {"refused", each.refused},
                     {"served", each.share.count},
                     {"share_of_limit", OrNull(each.share.Value())},
                     {"with_strong_peer", each.ratio.count},
                     {"ratio", OrNull(each.ratio.Value())}});
  }
  return JsonText({{"rows", list}, {"means", means}});
}

}  // namespace lockstep::bench
