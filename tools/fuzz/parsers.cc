#include "tools/fuzz/parsers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/runtime/arch.h"
#include "common/runtime/status_macros.h"
#include "conformance/reporting/compare.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/merge.h"
#include "conformance/support/safetensors.h"
#include "tools/bench/calibrate/csv.h"
#include "tools/bench/calibrate/measured_times.h"
#include "tools/bench/calls/call_list.h"
#include "tools/bench/peers/prebuilt/description.h"
#include "tools/bench/peers/triton/manifest.h"
#include "tools/cli/call_file.h"
#include "tools/fuzz/seeds.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::fuzz {
namespace {

void Promise(bool kept, const std::string& promise) {
  if (!kept) throw std::logic_error("broken promise: " + promise);
}

absl::Status ReadSafetensorsAsIs(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const conformance::Safetensors file,
                            conformance::ParseSafetensors(input));
  const absl::StatusOr<conformance::Safetensors> again =
      conformance::ParseSafetensors(conformance::SerializeSafetensors(file));
  Promise(again.ok() && again->tensors == file.tensors && again->metadata == file.metadata,
          "a file that is written reads back the same");
  return cli::ParseParams(file, "params").status();
}

// Most changes to a header change its length, and would get no further than that.
absl::Status ReadSafetensors(std::string_view input) {
  uint64_t length = input.rfind('}');
  absl::Status status = ReadSafetensorsAsIs(input);
  if (status.ok() || length == std::string_view::npos || length < sizeof(length)) return status;
  length -= sizeof(length) - 1;
  std::string resized(input);
  std::memcpy(resized.data(), &length, sizeof(length));
  return ReadSafetensorsAsIs(resized);
}

absl::Status ReadCodeObject(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::CodeObject object, sim::ParseCodeObject(input));
  for (const sim::Kernel& kernel : object.kernels) {
    Promise(kernel.code_bytes > 0 && object.CodeOf(kernel).size() == kernel.code_bytes,
            "a kernel's code lies in the image");
    Promise(std::ranges::all_of(kernel.name, absl::ascii_isgraph), "a name can be printed");
  }
  return absl::OkStatus();
}

// The first byte picks the chip. Code that the simulator could not run counts as refused.
absl::Status ReadMachineCode(std::string_view input) {
  if (input.empty()) return absl::InvalidArgumentError("no chip is named");
  const Arch arch = kArchs.at(static_cast<uint8_t>(input[0]) % kArchs.size());
  const std::string_view code = input.substr(1);
  const sim::Program program(arch, {}, code);
  size_t bytes = 0;
  absl::Status status;
  for (const sim::Instruction& instruction : program.Instructions()) {
    bytes += instruction.size;
    if (instruction.opcode == nullptr)
      status.Update(absl::InvalidArgumentError(instruction.problem));
  }
  Promise(bytes == code.size() / 4 * 4, "the instructions cover the code");
  return status;
}

absl::Status ReadReport(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const conformance::Report report, conformance::FromJson(input));
  const std::string json = ToJson(report);
  const absl::StatusOr<conformance::Report> again = conformance::FromJson(json);
  Promise(again.ok() && ToJson(*again) == json, "a report that is written reads back the same");
  for (const std::string& page : {ToHtml(report), ToJunit(report)})
    Promise(page.find(kMarkup) == std::string::npos, "a report's text is escaped");

  static const conformance::Report seed = conformance::FromJson(ReportSeeds().front()).value();
  const std::array<conformance::ReportFile, 2> files = {{{"input", report}, {"seed", seed}}};
  const auto with_itself = CompareReports(files[0], files[0]);
  Promise(with_itself.ok() && with_itself->differences.empty(), "a report is the same as itself");
  CompareReports(files[0], files[1]).IgnoreError();
  if (const absl::StatusOr<conformance::Report> merged = Merge(files); merged.ok())
    Promise(conformance::FromJson(ToJson(*merged)).ok(), "a merged report can be read");
  return absl::OkStatus();
}

absl::Status ReadCsv(std::string_view input) {
  // A table may have a title or another separator, and so need not be plain CSV.
  if (bench::ParseMeasuredTimes(input).ok() && !bench::ParseCsv(input).ok())
    return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<bench::CsvRecord> records, bench::ParseCsv(input));
  std::string quoted;
  for (const bench::CsvRecord& record : records) {
    for (const std::string& field : record.fields)
      absl::StrAppend(&quoted, "\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\",");
    quoted.back() = '\n';
  }
  const auto again = bench::ParseCsv(quoted);
  Promise(again.ok() && std::ranges::equal(records, *again, {}, &bench::CsvRecord::fields,
                                           &bench::CsvRecord::fields),
          "quoting every field changes none");
  return bench::ParseMeasuredTimes(input).status();
}

absl::Status ReadCalls(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto calls, bench::ParseCallList(input, Arch::kGfx942));
  for (const bench::Call& call : calls) {
    if (!call.refusal.empty()) continue;
    Promise(bench::Validate(call.problem).ok(), "a call is within the bench's limits");
    Promise(!bench::Describe(call.problem).empty(), "a call can be described");
  }
  return absl::OkStatus();
}

absl::Status ReadPrebuilt(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto kernels, bench::ParsePrebuiltKernels(input));
  for (const bench::PrebuiltKernel& kernel : kernels) {
    Promise(kernel.file.find('/') == std::string::npos, "a kernel's file is in the directory");
    Promise(std::ranges::all_of(kernel.name + kernel.remark, absl::ascii_isprint),
            "a name and a remark can be printed");
    std::vector<std::string> expressions = kernel.arguments;
    expressions.insert(expressions.end(), kernel.conditions.begin(), kernel.conditions.end());
    expressions.insert(expressions.end(), kernel.grid.begin(), kernel.grid.end());
    expressions.push_back(kernel.tried_if);
    bench::NamedValues values = bench::ArgumentValuesOf(kernel.op, {});
    for (auto& [name, value] : values) value = INT64_MAX;
    for (const std::string& expression : expressions) {
      Promise(!absl::IsInvalidArgument(bench::Evaluate(expression, values).status()),
              "only its values can make an expression fail");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadTritonManifest(std::string_view input) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto manifest, bench::ParseTritonManifest(input));
  for (const bench::TritonKernel& kernel : manifest.kernels) {
    Promise(std::ranges::count(kernel.File(), '/') == 1, "a kernel's file is in its chip's folder");
    kernel.GemmTypes().IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace

bool Parser::Check(std::string_view input) const {
  constexpr size_t kLongestMessage = 8192;
  const absl::Status status = read(input);
  if (status.ok()) return true;
  const std::string message(status.message());
  Promise(absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status),
          "a refusal blames the input, unlike " + status.ToString());
  Promise(!message.empty() && message.size() <= kLongestMessage &&
              std::ranges::all_of(message, absl::ascii_isprint),
          "a refusal is one short printable line, unlike " + message);
  return false;
}

const std::vector<Parser>& Parsers() {
  static const std::vector<Parser> parsers = {
      {"safetensors", SafetensorsSeeds(), ReadSafetensors},
      {"code_object", CodeObjectSeeds(), ReadCodeObject},
      {"machine_code", MachineCodeSeeds(), ReadMachineCode},
      {"report", ReportSeeds(), ReadReport},
      {"csv", CsvSeeds(), ReadCsv},
      {"calls", CallsSeeds(), ReadCalls},
      {"prebuilt", PrebuiltSeeds(), ReadPrebuilt},
      {"triton_manifest", TritonManifestSeeds(), ReadTritonManifest},
  };
  return parsers;
}

const Parser* FindParser(std::string_view name) {
  const auto found = std::ranges::find(Parsers(), name, &Parser::name);
  return found == Parsers().end() ? nullptr : &*found;
}

}  // namespace lockstep::fuzz
