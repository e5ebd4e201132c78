#include "tools/bench/peers/triton/manifest.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "tools/base/strict_json.h"

namespace lockstep::bench {
namespace {

// Where LLVM keeps less distance than gfx1250's manual asks for.
std::span<const sim::ShortSpacing> ShortSpacingsOf(const TritonKernel& kernel) {
  static constexpr auto kAll = std::to_array<sim::ShortSpacing>({
      // It lets transcendentals follow one another closely.
      {"v_exp", "v_exp", 0},
      {"v_exp", "v_log", 0},
      {"v_exp", "v_rcp", 0},
      {"v_log", "v_exp", 0},
      {"v_log", "v_log", 0},
      {"v_log", "v_rcp", 0},
      {"v_rcp", "v_exp", 0},
      {"v_rcp", "v_log", 0},
      {"v_rcp", "v_rcp", 0},
      // It counts copies to LDS among the instructions that must follow a WMMA. In the quick set,
      // only the kernel with tensor DMA has one in that place.
      {"v_wmma", "v_", 2},
      // It overlooks a dual instruction that overwrites a transcendental's source.
      {"v_exp_f32", "v_dual_", 0},
  });
  if (kernel.op == "package" && kernel.in_sweep) return kAll;
  const bool has_copies = kernel.in_sweep || kernel.Constant("descriptors") != 0;
  return std::span(kAll).first(kAll.size() - (has_copies ? 1 : 2));
}

using nlohmann::json;

constexpr int kMostThreads = 1024;
constexpr int kLargestValue = 1 << 20;
constexpr int64_t kLargestOffset = int64_t{1} << 36;

template <typename Int>
Int Integer(const json& value, const std::string& name, Int lowest, Int highest) {
  if (!value.is_number_integer() || value < lowest || value > highest) {
    throw std::invalid_argument(
        absl::StrCat(name, " must be an integer from ", lowest, " to ", highest));
  }
  return value;
}

std::vector<int32_t> Integers(const json& entry, const std::string& name) {
  std::vector<int32_t> values;
  for (const json& value : entry.at(name))
    values.push_back(Integer(value, "each of " + name, INT32_MIN, INT32_MAX));
  return values;
}

Arch ArchOf(const std::string& name) {
  if (const std::optional<Arch> arch = ArchNamed(name)) return *arch;
  throw std::invalid_argument("arch names no chip of ours");
}

void ParseSpecialisation(const json& entry, TritonKernel& kernel) {
  for (const json& argument : entry.at("arguments")) {
    kernel.arguments.push_back(
        {argument.at("name"), argument.at("type"),
         Integer(argument.at("multiple_of"), "multiple_of", 1, kLargestValue)});
  }
  for (const auto& [name, value] : entry.at("constants").items()) {
    if (value.is_string()) {
      kernel.labels[name] = value;
    } else {
      kernel.constants[name] = Integer(value, name, 0, kLargestValue);
    }
  }
  kernel.inputs = Integers(entry, "inputs");
  kernel.expected = Integers(entry, "expected");
}

TritonKernel ParseKernel(const json& entry) {
  TritonKernel kernel = {
      .op = entry.at("op"),
      .name = entry.at("name"),
      .arch = ArchOf(entry.at("arch")),
      .in_sweep = entry.at("in_sweep"),
      .symbol = entry.at("symbol"),
      .threads = Integer(entry.at("threads"), "threads", 1, kMostThreads),
      .lds_bytes = Integer(entry.at("lds_bytes"), "lds_bytes", 0, kLargestValue)};
  if (!std::ranges::all_of(kernel.name,
                           [](char c) { return absl::ascii_isalnum(c) || c == '_'; })) {
    throw std::invalid_argument("name may have only letters, digits and underscores");
  }
  if (kernel.op != "package") ParseSpecialisation(entry, kernel);
  if (kernel.arch == Arch::kGfx1250) kernel.waivers.spacings = ShortSpacingsOf(kernel);
  return kernel;
}

std::variant<TritonTensor, TritonValue> ParseArgument(const json& entry) {
  if (entry.contains("i32"))
    return TritonValue(Integer(entry.at("i32"), "i32", INT32_MIN, INT32_MAX));
  if (entry.contains("i64"))
    return TritonValue(Integer(entry.at("i64"), "i64", INT64_MIN, INT64_MAX));
  if (entry.contains("fp32")) return TritonValue(entry.at("fp32").get<float>());
  return TritonTensor{entry.at("tensor"),
                      Integer<int64_t>(entry.at("offset"), "offset", 0, kLargestOffset)};
}

TritonRun ParseRun(const json& launches, const json& scratch) {
  TritonRun run;
  for (const json& entry : launches) {
    TritonLaunch& launch = run.launches.emplace_back(TritonLaunch{.kernel = entry.at("kernel")});
    for (size_t i = 0; i < launch.grid.size(); ++i)
      launch.grid.at(i) = Integer(entry.at("grid").at(i), "each of grid", 1, INT32_MAX);
    for (const json& argument : entry.at("arguments"))
      launch.arguments.push_back(ParseArgument(argument));
  }
  for (const auto& [name, bytes] : scratch.items())
    run.scratch_bytes[name] = Integer<int64_t>(bytes, "each of scratch", 0, kLargestOffset);
  return run;
}

// `kernels` are by chip and name.
TritonPlan ParsePlan(const json& entry, const json& calls,
                     const std::map<std::pair<Arch, std::string>, const TritonKernel*>& kernels) {
  const json& layout = entry.at("layout");
  TritonPlan plan = {
      .call = Integer<size_t>(entry.at("call"), "call", 0, kLargestValue),
      .name = entry.at("name"),
      .is_strong = entry.at("is_strong"),
      .remark = entry.at("remark"),
      .layout = {Integer(layout.value("page_size", json(0)), "page_size", 0, kLargestValue),
                 layout.value("in_place", false), layout.value("value_by_key", false)},
      .main_kernel = entry.at("main_kernel"),
      .run = ParseRun(entry.at("launches"), entry.at("scratch"))};
  if (entry.contains("stand_in_launches"))
    plan.stand_in = ParseRun(entry.at("stand_in_launches"), entry.at("stand_in_scratch"));
  const Arch arch = ArchOf(calls.at(plan.call).at("arch"));
  for (const TritonRun* run : {&plan.run, &plan.stand_in}) {
    for (const TritonLaunch& launch : run->launches) {
      const auto found = kernels.find({arch, launch.kernel});
      if (found == kernels.end() || found->second->op != "package")
        throw std::invalid_argument("a launch names no package's kernel for that chip");
      plan.kernels.emplace(launch.kernel, *found->second);
    }
  }
  if (!plan.kernels.contains(plan.main_kernel))
    throw std::invalid_argument("main_kernel is not launched");
  return plan;
}

}  // namespace

std::string TritonKernel::File() const {
  return absl::StrCat(std::string(ArchName(arch)), "/", name, ".hsaco");
}

int64_t TritonKernel::Constant(const std::string& key) const {
  const auto found = constants.find(key);
  return found == constants.end() ? 0 : found->second;
}

int64_t TritonKernel::Extent(const std::string& key) const {
  return std::max<int64_t>(1, Constant(key));
}

const TritonArgument* TritonKernel::FindArgument(const std::string& key) const {
  const auto found = std::ranges::find(arguments, key, &TritonArgument::name);
  return found == arguments.end() ? nullptr : &*found;
}

absl::StatusOr<GemmProblem> TritonKernel::GemmTypes() const {
  const std::map<std::string, DataType> outputs = {{"*bf16", DataType::kBf16},
                                                   {"*fp16", DataType::kF16},
                                                   {"*fp32", DataType::kF32},
                                                   {"*i32", DataType::kI32}};
  const TritonArgument* c = FindArgument("c");
  if (c != nullptr && outputs.contains(c->type) && labels.contains("type")) {
    for (int i = 0; i <= static_cast<int>(GemmType::kMxfp4); ++i) {
      const auto type = static_cast<GemmType>(i);
      if (GemmTypeName(type) != labels.at("type")) continue;
      return GemmOf(type, arch, 0, 0, 0, outputs.at(c->type));
    }
  }
  return absl::InvalidArgumentError("the manifest does not give the types of " + name);
}

absl::StatusOr<TritonManifest> ParseTritonManifest(std::string_view text) {
  constexpr int kMaxItems = 2'000'000;
  LOCKSTEP_ASSIGN_OR_RETURN(const json entries,
                            base::ParseJsonObject(text, "the manifest", kMaxItems));
  if (!entries.contains("plans")) {
    return absl::InvalidArgumentError("it has no plans; run tools/triton/compile.sh again");
  }
  TritonManifest manifest;
  std::string place;
  try {
    for (const json& call : entries.at("calls")) manifest.calls.push_back(call.dump());
    for (const json& entry : entries.at("kernels")) {
      place = absl::StrCat("kernel ", manifest.kernels.size() + 1, ": ");
      manifest.kernels.push_back(ParseKernel(entry));
    }
    std::map<std::pair<Arch, std::string>, const TritonKernel*> kernels;
    for (const TritonKernel& kernel : manifest.kernels)
      kernels[{kernel.arch, kernel.name}] = &kernel;
    for (const json& entry : entries.at("plans")) {
      place = absl::StrCat("plan ", manifest.plans.size() + 1, ": ");
      manifest.plans.push_back(ParsePlan(entry, entries.at("calls"), kernels));
    }
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(place + error.what());
  }
  return manifest;
}

}  // namespace lockstep::bench
