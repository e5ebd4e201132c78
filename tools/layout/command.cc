#include "tools/layout/command.h"

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/runtime/arch.h"
#include "common/runtime/status_macros.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/layout/dump.h"
#include "tools/layout/layout.h"
#include "tools/layout/views.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/lane_map.h"

namespace lockstep::layout {
namespace {

constexpr int kMaxSide = 4096;
constexpr int kMaxThreads = 1024;
constexpr int kMaxRegisters = 1024;
constexpr int64_t kMaxDumpBytes = 64 << 20;

std::string ListInstructions(const std::vector<Arch>& archs) {
  std::string text;
  for (const Arch arch : archs) {
    for (const sim::MatrixInstruction& instruction : sim::MatrixInstructions(arch)) {
      absl::StrAppendFormat(&text, "%-8s %s\n", std::string(ArchName(arch)),
                            std::string(instruction.name));
    }
  }
  return text;
}

absl::StatusOr<const sim::MatrixInstruction*> FindInstruction(const std::vector<Arch>& archs,
                                                              const std::string& name) {
  for (const Arch arch : archs) {
    if (const auto* instruction = sim::FindMatrixInstruction(arch, name)) return instruction;
  }
  const std::string chip(archs.size() == 1 ? ArchName(archs.front()) : "any chip");
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' is not a matrix instruction that is simulated for ", chip,
                   "; `lockstep layout` lists them"));
}

absl::StatusOr<Extent> ReadExtent(const base::Arguments& arguments, const std::string& flag,
                                  Extent extent = {}) {
  if (!arguments.Has(flag)) return extent;
  const std::vector<std::string> sides = absl::StrSplit(arguments.Text(flag), 'x');
  const auto read = [](const std::string& text, int& side) {
    return absl::SimpleAtoi(text, &side) && side >= 1 && side <= kMaxSide;
  };
  if (sides.size() == 2 && read(sides[0], extent.rows) && read(sides[1], extent.columns)) {
    return extent;
  }
  return absl::InvalidArgumentError(absl::StrCat(flag, " takes ROWSxCOLUMNS, each from 1 to ",
                                                 kMaxSide, ", not '", arguments.Text(flag), "'"));
}

absl::Status RefuseUnless(bool applies, const base::Arguments& arguments, const std::string& flag,
                          const std::string& where) {
  if (applies || !arguments.Has(flag)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(flag, " applies only to ", where));
}

absl::Status ReadOperand(const base::Arguments& arguments, Tiling& tiling) {
  using enum sim::MatrixOperand;
  const sim::MatrixInstruction& instruction = *tiling.instruction;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const auto operand,
      arguments.Choice("--operand", {"A", "B", "C", "D", "scale-a", "scale-b"}));
  tiling.operand =
      std::vector{kA, kB, kAccumulator, kAccumulator, kScaleA, kScaleB}[operand.value_or(3)];
  const bool is_input = tiling.operand == kA || tiling.operand == kB;
  const bool is_scale = tiling.operand == kScaleA || tiling.operand == kScaleB;
  if (is_scale && !instruction.scaled) {
    return absl::InvalidArgumentError(std::string(instruction.name) + " has no scales");
  }
  LOCKSTEP_RETURN_IF_ERROR(
      RefuseUnless(is_input && instruction.type_a == sim::MatrixType::kByFormat, arguments,
                   "--format", "A and B of the f8f6f4 instructions"));
  LOCKSTEP_RETURN_IF_ERROR(RefuseUnless(is_scale, arguments, "--scale-select", "scales"));
  LOCKSTEP_RETURN_IF_ERROR(RefuseUnless(is_input && instruction.name.ends_with("iu8"), arguments,
                                        "--unsigned", "A and B of the iu8 instruction"));
  LOCKSTEP_ASSIGN_OR_RETURN(const auto format,
                            arguments.Choice("--format", {"e4m3", "e5m2", "e2m3", "e3m2", "e2m1"}));
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t select,
                            arguments.Integer("--scale-select", 0, 0, IsWmma(instruction) ? 1 : 3));
  sim::MatrixOptions& options = tiling.options;
  options.format_a = options.format_b = static_cast<int>(format.value_or(0));
  options.scale_select_a = options.scale_select_b = static_cast<int>(select);
  options.signed_a = options.signed_b = !arguments.Has("--unsigned");
  return absl::OkStatus();
}

absl::StatusOr<Tiling> ReadTiling(const base::Arguments& arguments,
                                  const std::vector<Arch>& archs) {
  Tiling tiling;
  LOCKSTEP_ASSIGN_OR_RETURN(tiling.instruction, FindInstruction(archs, arguments.operands.front()));
  LOCKSTEP_RETURN_IF_ERROR(ReadOperand(arguments, tiling));
  LOCKSTEP_ASSIGN_OR_RETURN(tiling.tiles, ReadExtent(arguments, "--tiles"));
  LOCKSTEP_ASSIGN_OR_RETURN(tiling.waves, ReadExtent(arguments, "--waves"));
  LOCKSTEP_ASSIGN_OR_RETURN(tiling.passes, ReadExtent(arguments, "--passes"));
  if (tiling.Threads() > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("--waves makes ", tiling.Threads(), " threads; the most is ", kMaxThreads));
  }
  const int64_t registers =
      int64_t{tiling.TileShape().registers} * tiling.tiles.Count() * tiling.passes.Count();
  if (registers > kMaxRegisters) {
    return absl::InvalidArgumentError(absl::StrCat("--tiles and --passes make ", registers,
                                                   " registers; the most is ", kMaxRegisters));
  }
  return tiling;
}

absl::StatusOr<std::string> Render(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  if (arguments.operands.empty()) {
    for (const auto& [flag, value] : arguments.flags) {
      LOCKSTEP_RETURN_IF_ERROR(RefuseUnless(flag == "--arch" || flag == "--output", arguments, flag,
                                            "an instruction, and none is named"));
    }
    return ListInstructions(archs);
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const Tiling tiling, ReadTiling(arguments, archs));
  LOCKSTEP_ASSIGN_OR_RETURN(const Extent shape,
                            ReadExtent(arguments, "--shape", tiling.MatrixExtent()));
  const Grid<Place> places = PlacesOf(tiling, shape);
  if (arguments.Has("--dump")) {
    LOCKSTEP_RETURN_IF_ERROR(RefuseUnless(false, arguments, "--view", "maps, not to --dump"));
    const std::string path = arguments.Text("--dump");
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string dump, base::ReadFile(path, kMaxDumpBytes));
    auto matrix = RebuildMatrix(tiling, places, dump);
    if (matrix.ok()) return matrix;
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", matrix.status().message()));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const auto view,
                            arguments.Choice("--view", {"matrix", "lanes", "svg"}));
  const size_t fallback = arguments.Text("--output").ends_with(".svg") ? 2 : 0;
  return std::vector{TextByElement, TextByLane, Svg}[view.value_or(fallback)](tiling, places);
}

absl::Status Run(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, Render(arguments));
  if (arguments.Has("--output")) return base::WriteFile(arguments.Text("--output"), text);
  std::cout << text;
  return absl::OkStatus();
}

}  // namespace

base::Command LayoutCommand() {
  return {
      .name = "layout",
      .summary = "Show which lane and register hold each element of a matrix instruction",
      .operands = {"[INSTRUCTION]"},
      .flags =
          {
              {"--arch", "CHIP", "The chip; by default the first that has the instruction"},
              {"--operand", "NAME", "A, B, C, D (the default), scale-a or scale-b"},
              {"--format", "NAME", "For f8f6f4: e4m3 (the default), e5m2, e2m3, e3m2 or e2m1"},
              {"--scale-select", "N",
               "The byte (MFMA) or half of the lanes (WMMA) with the scales"},
              {"--unsigned", "", "Read the bytes of an iu8 dump as unsigned"},
              {"--tiles", "RxC", "Adjacent tiles in each wave"},
              {"--waves", "RxC", "The grid of waves"},
              {"--passes", "RxC", "How often the grid of waves repeats over the matrix"},
              {"--shape", "RxC", "Keep only this top left corner"},
              {"--view", "NAME", "matrix (the default), lanes or svg"},
              {"--dump", "FILE", "Rebuild the matrix, as CSV, from one line of values per lane"},
              {"--output", "FILE", "Write here; a name in .svg implies that view", "-o"},
          },
      .run = Run,
  };
}

}  // namespace lockstep::layout
