#include "tools/inspect/main_loop.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/inspect/instruction_mix.h"
#include "tools/sim/code_object.h"
#include "tools/sim/isa/disassembler.h"

namespace lockstep::inspect {
namespace {

using Code = std::span<const sim::DisassembledLine>;

// For each instruction, its neighbours in one direction.
using Edges = std::vector<std::vector<int>>;

bool FallsThrough(const sim::DisassembledLine& line) {
  const std::string_view name = Mnemonic(line);
  return name != "s_branch" && name != "s_endpgm" && name != "s_setpc_b64" &&
         name != "s_set_pc_i64" && name != "s_add_pc_i64";
}

Edges Successors(Code code) {
  Edges successors(code.size());
  for (int i = 0; const sim::DisassembledLine& line : code) {
    std::vector<int>& next = successors[i++];
    if (FallsThrough(line) && std::cmp_less(i, code.size())) next.push_back(i);
    if (KindOf(line) != Kind::kBranch) continue;
    const int64_t offset = line.offset + (4 * (1 + int64_t{static_cast<int16_t>(line.first_word)}));
    const auto target = std::ranges::lower_bound(code, offset, {}, &sim::DisassembledLine::offset);
    if (target != code.end() && target->offset == offset) {
      next.push_back(static_cast<int>(target - code.begin()));
    }
  }
  return successors;
}

Edges Reversed(const Edges& edges) {
  Edges reversed(edges.size());
  for (int from = 0; const std::vector<int>& targets : edges) {
    for (const int to : targets) reversed[to].push_back(from);
    ++from;
  }
  return reversed;
}

// Which of the instructions `first` to `last` can be reached from `start` without leaving them.
std::vector<bool> Reachable(const Edges& edges, int start, int first, int last) {
  std::vector<bool> seen(last - first + 1);
  for (std::vector<int> pending = {start}; !pending.empty();) {
    const int i = pending.back();
    pending.pop_back();
    if (i < first || i > last || seen[i - first]) continue;
    seen[i - first] = true;
    pending.insert(pending.end(), edges[i].begin(), edges[i].end());
  }
  return seen;
}

struct Loop {
  std::vector<int> body;  // Sorted.
  int matrix_instructions = 0;

  [[nodiscard]] bool Encloses(const Loop& other) const {
    return body.size() > other.body.size() &&
           std::ranges::binary_search(body, other.body.front()) &&
           std::ranges::binary_search(body, other.body.back());
  }
};

std::vector<Loop> Loops(Code code) {
  const Edges successors = Successors(code);
  const Edges predecessors = Reversed(successors);
  std::vector<Loop> loops;
  for (int last = 0; std::cmp_less(last, code.size()); ++last) {
    if (successors[last].empty() || successors[last].back() > last) continue;
    const int first = successors[last].back();
    const std::vector<bool> after_first = Reachable(successors, first, first, last);
    const std::vector<bool> before_last = Reachable(predecessors, last, first, last);
    Loop loop;
    for (int i = first; i <= last; ++i) {
      if (!after_first[i - first] || !before_last[i - first]) continue;
      loop.body.push_back(i);
      if (KindOf(code[i]) == Kind::kMatrix) ++loop.matrix_instructions;
    }
    if (!loop.body.empty()) loops.push_back(std::move(loop));
  }
  return loops;
}

}  // namespace

std::vector<sim::DisassembledLine> MainLoop(Code code) {
  std::vector<Loop> loops = Loops(code);
  const auto lacks_matrix = [](const Loop& loop) { return loop.matrix_instructions == 0; };
  if (!std::ranges::all_of(loops, lacks_matrix)) std::erase_if(loops, lacks_matrix);
  std::ranges::sort(loops, {}, [](const Loop& loop) {
    const int work = loop.matrix_instructions > 0 ? loop.matrix_instructions
                                                  : static_cast<int>(loop.body.size());
    return std::pair(-work, loop.body.back());
  });
  std::vector<sim::DisassembledLine> lines;
  for (const Loop& loop : loops) {
    if (std::ranges::any_of(loops, [&](const Loop& other) { return loop.Encloses(other); }))
      continue;
    for (const int i : loop.body) lines.push_back(code[i]);
    break;
  }
  return lines;
}

std::vector<sim::DisassembledLine> MainLoop(const sim::CodeObject& object,
                                            const sim::Kernel& kernel) {
  return MainLoop(sim::Disassemble(object.arch, object.CodeOf(kernel)));
}

}  // namespace lockstep::inspect
