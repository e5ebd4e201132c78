#include "tools/inspect/command.h"

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/runtime/arch.h"
#include "common/runtime/status_macros.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/inspect/instruction_mix.h"
#include "tools/inspect/main_loop.h"
#include "tools/sim/code_object.h"
#include "tools/sim/device.h"
#include "tools/sim/isa/disassembler.h"

namespace lockstep::inspect {
namespace {

struct Options {
  std::string kernel;
  int64_t threads = 0;  // 0 for the kernel's maximum.
  int64_t dynamic_lds = 0;
  bool listing = false;
};

std::string Row(const std::string& name, const std::string& value) {
  return absl::StrFormat("  %-10s %s\n", name, value);
}

std::string Registers(const sim::Kernel& kernel) {
  std::string text = absl::StrCat(kernel.vector_registers, " vector");
  const int accumulators = kernel.vector_registers - kernel.first_accumulator;
  if (kernel.first_accumulator > 0 && accumulators > 0) {
    absl::StrAppend(&text, " (", kernel.first_accumulator, " VGPR + ", accumulators, " AGPR)");
  }
  return absl::StrCat(text, ", ", kernel.scalar_registers, " scalar");
}

std::string Occupancy(Arch arch, int registers, int threads, int64_t lds_bytes) {
  const int workgroups = sim::WorkgroupsPerCu(arch, threads, registers, lds_bytes);
  const int without_lds = sim::WorkgroupsPerCu(arch, threads, registers, 0);
  const int without_registers = sim::WorkgroupsPerCu(arch, threads, 0, lds_bytes);
  const char* limit = "registers and LDS";
  if (workgroups == sim::WorkgroupsPerCu(arch, threads, 0, 0)) {
    limit = "wave slots";
  } else if (without_lds > workgroups) {
    limit = "LDS";
  } else if (without_registers > workgroups) {
    limit = "registers";
  }
  const int wave_size = sim::LimitsOf(arch).wave_size;
  const int waves = workgroups * ((threads + wave_size - 1) / wave_size);
  return absl::StrFormat("workgroups per CU %d, waves per SIMD %g; limited by %s", workgroups,
                         static_cast<double>(waves) / sim::kSimdsPerCu, limit);
}

std::string MixRows(const InstructionMix& mix) {
  std::string text;
  for (int i = 0; i < kKinds; ++i) {
    const auto kind = static_cast<Kind>(i);
    std::vector<std::pair<std::string, int>> counts(mix.Mnemonics(kind).begin(),
                                                    mix.Mnemonics(kind).end());
    if (counts.empty()) continue;
    std::ranges::sort(counts, {},
                      [](const auto& entry) { return std::pair(-entry.second, entry.first); });
    absl::StrAppendFormat(&text, "    %-14s %5d  %s\n", std::string(KindName(kind)),
                          mix.Count(kind), absl::StrJoin(counts, ", ", absl::PairFormatter(" ")));
  }
  return text;
}

std::string DescribeCode(const std::vector<sim::DisassembledLine>& code, bool listing) {
  const InstructionMix whole(code);
  std::string size =
      absl::StrCat(whole.Total(), " instructions, ", whole.Count(Kind::kMatrix), " matrix");
  if (const int undecoded = whole.Count(Kind::kUndecoded); undecoded > 0) {
    absl::StrAppend(&size, "; ", undecoded, " words do not decode, so counts may be off");
  }
  const std::vector<sim::DisassembledLine> loop = MainLoop(code);
  if (loop.empty()) return Row("code", size) + Row("main loop", "none");

  const InstructionMix mix(loop);
  std::string summary =
      absl::StrFormat("%d instructions, %d matrix", mix.Total(), mix.Count(Kind::kMatrix));
  if (mix.Count(Kind::kMatrix) > 0) {
    absl::StrAppendFormat(&summary, " (%.2f to 1)", mix.PerMatrixInstruction());
  }
  absl::StrAppendFormat(&summary, ", at 0x%x to 0x%x", loop.front().offset, loop.back().offset);
  std::string text = Row("code", size) + Row("main loop", summary) + MixRows(mix);
  if (!listing) return text;
  for (const sim::DisassembledLine& line : loop) {
    absl::StrAppendFormat(&text, "  %#8x  %s\n", line.offset, line.text);
  }
  return text;
}

absl::StatusOr<std::string> DescribeKernel(const sim::CodeObject& object, const sim::Kernel& kernel,
                                           const Options& options) {
  const std::string name = absl::CHexEscape(kernel.name);
  const int64_t most = std::min<int64_t>(kernel.max_threads, sim::kMaxWorkgroupThreads);
  if (options.threads > most) {
    return absl::InvalidArgumentError(absl::StrCat(name, " takes at most ", most, " threads"));
  }
  const int threads = static_cast<int>(options.threads > 0 ? options.threads : most);
  const sim::ChipLimits& chip = sim::LimitsOf(object.arch);
  const int64_t lds_bytes = kernel.lds_bytes + options.dynamic_lds;
  return absl::StrCat(
      name, " (", std::string(ArchName(object.arch)), ")\n",
      Row("threads", absl::StrCat(threads, ", in waves of ", chip.wave_size)),
      Row("registers", Registers(kernel)),
      Row("LDS", absl::StrCat(lds_bytes, " of ", chip.lds_bytes, " bytes")),
      Row("scratch", absl::StrCat(kernel.scratch_bytes, " bytes a lane")),
      Row("occupancy", Occupancy(object.arch, kernel.vector_registers, threads, lds_bytes)),
      DescribeCode(sim::Disassemble(object.arch, object.CodeOf(kernel)), options.listing));
}

absl::Status DescribeFile(const std::string& path, const Options& options,
                          std::vector<std::string>& descriptions) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string file, base::ReadFile(path, sim::kMaxCodeObjectBytes));
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(file);
  if (!object.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", object.status().message()));
  }
  if (object->kernels.empty()) return absl::InvalidArgumentError(path + ": it holds no kernel");
  for (const sim::Kernel& kernel : object->kernels) {
    if (!absl::StrContains(kernel.name, options.kernel)) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(descriptions.emplace_back(),
                              DescribeKernel(*object, kernel, options));
  }
  return absl::OkStatus();
}

absl::Status Run(const base::Arguments& arguments) {
  Options options = {.kernel = arguments.Text("--kernel"), .listing = arguments.Has("--listing")};
  LOCKSTEP_ASSIGN_OR_RETURN(options.threads,
                            arguments.Integer("--threads", 0, 1, sim::kMaxWorkgroupThreads));
  LOCKSTEP_ASSIGN_OR_RETURN(options.dynamic_lds, arguments.Integer("--dynamic-lds", 0, 0, 1 << 30));
  std::vector<std::string> descriptions;
  for (const std::string& path : arguments.operands) {
    LOCKSTEP_RETURN_IF_ERROR(DescribeFile(path, options, descriptions));
  }
  if (descriptions.empty()) {
    return absl::InvalidArgumentError("no kernel has '" + options.kernel + "' in its name");
  }
  std::cout << absl::StrJoin(descriptions, "\n");
  return absl::OkStatus();
}

}  // namespace

base::Command InspectCommand() {
  return {
      .name = "inspect",
      .summary = "Show the resources, occupancy and main loop of each kernel in a code object",
      .operands = {"FILE..."},
      .flags =
          {
              {"--kernel", "TEXT", "Only the kernels with this in their name"},
              {"--threads", "N", "The workgroup's size; by default the kernel's maximum"},
              {"--dynamic-lds", "BYTES", "LDS that the launch adds"},
              {"--listing", "", "Print the main loop's instructions too"},
          },
      .run = Run,
  };
}

}  // namespace lockstep::inspect
