#include "tools/bench/replay/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/base/printable.h"
#include "tools/sim/isa/opcode.h"

namespace lockstep::bench {
namespace {

using sim::Unit;

void ForEachWave(const ThreadTrace& trace, std::span<const TracedUnit> modelled,
                 const std::function<void(const TracedWave&, const TracedWave&)>& visit) {
  for (size_t unit = 0; unit < modelled.size(); ++unit) {
    for (size_t group = 0; group < modelled[unit].size(); ++group) {
      for (size_t wave = 0; wave < modelled[unit][group].size(); ++wave)
        visit(trace.units[unit][group][wave], modelled[unit][group][wave]);
    }
  }
}

double Between(const TracedWave& wave, size_t from, size_t to) {
  return static_cast<double>(wave[to].issued - wave[from].issued);
}

// Empty for a pair that shows no rule of its own.
std::string KindOfPair(const sim::Instruction& first, const sim::Instruction& next, bool jumps) {
  const Unit from = first.opcode->unit;
  const Unit to = next.opcode->unit;
  const bool writes_sgpr = std::ranges::any_of(
      first.operands, [](const sim::Operand& each) { return each.IsScalar() && each.is_written; });
  const bool is_memory = to == Unit::kLds || to == Unit::kVectorMemory;
  const bool is_condition = next.mnemonic.starts_with("s_cbranch");
  if (from == Unit::kBranch) return jumps ? "taken branch, any" : "branch not taken, any";
  if (first.mnemonic.starts_with("ds_write_b")) return first.mnemonic + ", any";
  if (from == Unit::kScalar && is_condition) return "SALU, branch";
  if (from == Unit::kMatrix && to == Unit::kVector && !next.opcode->traits.is_packed_f32) {
    return absl::StrCat(first.mnemonic, " (", first.matrix_cycles, " cycles), VALU");
  }
  if (from == Unit::kTranscendental && to == Unit::kVector) return "transcendental, VALU";
  if (from != Unit::kVector) return "";
  if (writes_sgpr && to == Unit::kScalar) return "VALU that writes an SGPR, SALU";
  if (writes_sgpr && is_condition) return "VALU that writes an SGPR, branch";
  if (is_memory) return "VALU, LDS or memory";
  if (to != Unit::kVector) return "";
  if (first.opcode->traits.is_packed_f32) return "packed f32, VALU";
  return first.opcode->traits.is_quarter_rate ? "integer multiply, VALU" : "VALU, VALU";
}

}  // namespace

std::vector<double> LoopPasses::Errors() const {
  std::vector<double> errors(traced.size());
  std::ranges::transform(modelled, traced, errors.begin(), [](double model, double truth) {
    return std::abs((model / std::max(1.0, truth)) - 1);
  });
  return errors;
}

LoopPasses PassesOf(const ThreadTrace& trace, std::span<const TracedUnit> modelled) {
  // By the instruction that a backward jump leads to.
  std::map<uint32_t, LoopPasses> loops;
  std::map<uint32_t, double> totals;
  ForEachWave(trace, modelled, [&](const TracedWave& truth, const TracedWave& model) {
    std::map<uint32_t, std::pair<size_t, double>> last;  // The step, and the waits up to it.
    double waits = 0;
    for (size_t i = 1; i < truth.size(); ++i) {
      const uint32_t head = truth[i].instruction;
      if (head <= truth[i - 1].instruction) {
        if (const auto before = last.find(head); before != last.end()) {
          const auto [step, earlier_waits] = before->second;
          totals[head] += loops[head].traced.emplace_back(Between(truth, step, i));
          loops[head].modelled.push_back(Between(model, step, i));
          loops[head].memory_wait_share += waits - earlier_waits;
        }
        last[head] = {i, waits};
      }
      if (absl::StrContains(trace.program[head].text, "vmcnt"))
        waits += static_cast<double>(truth[i].issued - truth[i].ready);
    }
  });
  if (totals.empty()) return {};
  const auto [head, total] =
      *std::ranges::max_element(totals, {}, [](const auto& each) { return each.second; });
  loops[head].memory_wait_share /= std::max(1.0, total);
  return loops[head];
}

void AddDistances(const ThreadTrace& trace, std::span<const TracedUnit> modelled,
                  Distances& distances) {
  ForEachWave(trace, modelled, [&](const TracedWave& truth, const TracedWave& model) {
    for (size_t i = 0; i + 1 < truth.size(); ++i) {
      const sim::Instruction& first = trace.program[truth[i].instruction];
      const uint32_t next = truth[i + 1].instruction;
      if (first.mnemonic == "s_barrier") {
        auto& [traced, model_cycles] = distances["arrival at a barrier, any"];
        traced.push_back(static_cast<double>(truth[i + 1].issued - truth[i].ready));
        model_cycles.push_back(static_cast<double>(model[i + 1].issued - model[i].ready));
      }
      const std::string kind =
          KindOfPair(first, trace.program[next], next != truth[i].instruction + 1);
      if (kind.empty()) continue;
      distances[kind][0].push_back(Between(truth, i, i + 1));
      distances[kind][1].push_back(Between(model, i, i + 1));
    }
  });
}

std::string Listing(const ThreadTrace& trace, std::span<const TracedUnit> modelled) {
  struct Account {
    int runs = 0;
    double traced = 0;
    double modelled = 0;
  };
  std::map<uint32_t, Account> accounts;
  ForEachWave(trace, modelled, [&](const TracedWave& truth, const TracedWave& model) {
    for (size_t i = 1; i < truth.size(); ++i) {
      Account& account = accounts[truth[i].instruction];
      ++account.runs;
      account.traced += Between(truth, i - 1, i);
      account.modelled += Between(model, i - 1, i);
    }
  });
  std::string text = "    runs   traced modelled  instruction\n";
  for (const auto& [index, account] : accounts) {
    absl::StrAppendFormat(&text, "%8d %8.1f %8.1f  %s\n", account.runs,
                          account.traced / account.runs, account.modelled / account.runs,
                          base::PrintableLine(trace.program[index].text));
  }
  return text;
}

}  // namespace lockstep::bench
