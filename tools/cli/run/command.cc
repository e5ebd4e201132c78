#include "tools/cli/run/command.h"

#include <cstdio>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "conformance/support/safetensors.h"
#include "tools/base/errors.h"
#include "tools/base/files.h"
#include "tools/base/names.h"
#include "tools/base/numerics_flag.h"
#include "tools/base/printable.h"
#include "tools/cli/call_file.h"
#include "tools/cli/run/operators.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<CallFile> ReadCall(const std::string& path, Numerics numerics) {
  std::vector<std::string> ops;
  for (const auto& [op, runner] : Runners()) ops.push_back(op);
  LOCKSTEP_ASSIGN_OR_RETURN(CallFile call, CallFile::Read(path, ops));
  for (const auto& [key, value] : call.file.metadata) {
    if (base::BareName(key) != "numerics" ||
        base::BareName(value) == base::BareName(base::NumericsName(numerics)))
      continue;
    return base::Invalid(path, ": the metadata key ", base::Quoted(key), " is ",
                         base::Quoted(value), ", but --numerics chooses the mode, and is ",
                         base::NumericsName(numerics));
  }
  return call;
}

absl::Status Run(const base::Arguments& arguments) {
  const std::string& input = arguments.operands[0];
  const std::string output = arguments.Text("--output");
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  LOCKSTEP_ASSIGN_OR_RETURN(const Numerics numerics, base::NumericsFrom(arguments));
  if (std::error_code error; std::filesystem::equivalent(input, output, error)) {
    return base::Invalid("the output would replace the input, ", input);
  }
  LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(output));
  LOCKSTEP_ASSIGN_OR_RETURN(CallFile call, ReadCall(input, numerics));

  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, conformance::UseDevice(archs[0]));
  Reader reader(call);
  absl::StatusOr<CallResult> result = Runners().at(call.op)(reader, numerics);
  LOCKSTEP_RETURN_IF_ERROR(Within(input, result.status()));

  // The file does not name the chip, so chips that agree write the same bytes.
  const std::string evidence = conformance::EvidenceOf(*device);
  const Safetensors file = {.metadata = {{"op", call.op},
                                         {"numerics", base::NumericsName(numerics)},
                                         {"evidence", evidence}},
                            .tensors = std::move(result->outputs)};
  LOCKSTEP_RETURN_IF_ERROR(base::WriteFile(output, SerializeSafetensors(file)));
  absl::FPrintF(stderr, "Wrote %s: %s on %s, %s\n", base::PrintableLine(output),
                result->plan.kernel.empty() ? "no work" : result->plan.kernel, device->target,
                evidence);
  return absl::OkStatus();
}

}  // namespace

base::Command RunCommand() {
  return {.name = "run",
          .summary = "Runs the call in a safetensors file on a chip, and writes its outputs.",
          .operands = {"IN.safetensors"},
          .flags = {{.name = "--arch",
                     .value = "ARCH",
                     .help = base::ArchList() + ".",
                     .required = true},
                    {.name = "--output",
                     .value = "OUT.safetensors",
                     .help = "Written whole or not at all.",
                     .alias = "-o",
                     .required = true},
                    base::NumericsFlag()},
          .run = Run};
}

}  // namespace lockstep::cli
