#include "tools/bench/peers/prebuilt/launch.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/bench/peers/conditions.h"
#include "tools/bench/peers/prebuilt/operands.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

using base::Invalid;
using base::Quoted;

absl::StatusOr<int64_t> ValueOf(const PrebuiltKernel& kernel, const char* key,
                                const std::string& expression, const NamedValues& values) {
  absl::StatusOr<int64_t> value = Evaluate(expression, values);
  if (value.ok()) return value;
  return Invalid(kernel.Label(), ": ", Quoted(expression), " in '", key, "' ",
                 value.status().message());
}

absl::StatusOr<LaunchShape> ShapeOf(const PrebuiltKernel& kernel, const NamedValues& sizes) {
  LaunchShape shape = {
      .threads = kernel.threads, .dynamic_lds_bytes = kernel.lds_bytes, .cluster = kernel.cluster};
  int64_t workgroups = 1;
  for (size_t i = 0; i < shape.grid.size(); ++i) {
    LOCKSTEP_ASSIGN_OR_RETURN(shape.grid[i], ValueOf(kernel, "grid", kernel.grid[i], sizes));
    const int64_t extent = shape.grid[i];
    if (extent < 1 || extent > kMaxPrebuiltWorkgroups / workgroups ||
        extent % kernel.cluster[i] != 0) {
      return Invalid(kernel.Label(), ": 'grid' entry ", i + 1, " is ", extent,
                     "; a grid has whole clusters, and from 1 to ", kMaxPrebuiltWorkgroups,
                     " workgroups");
    }
    workgroups *= extent;
  }
  return shape;
}

// The simulator keeps only views of the mnemonics.
struct OwnedSpacings {
  explicit OwnedSpacings(std::vector<SpacingWaiver> waived) : texts(std::move(waived)) {
    for (const SpacingWaiver& each : texts) views.push_back({each.first, each.second, each.states});
  }

  std::vector<SpacingWaiver> texts;
  std::vector<sim::ShortSpacing> views;
};

}  // namespace

absl::StatusOr<LoadedKernel> LoadedKernel::Of(PrebuiltKernel description, std::string image) {
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(image);
  if (!object.ok())
    return Invalid("'file' ", Quoted(description.file), ": ", object.status().message());
  if (object->arch != description.arch) {
    return Invalid("'arch' must be that of its file, ", std::string(ArchName(object->arch)));
  }
  const sim::Kernel* kernel = object->Find(description.symbol);
  if (kernel == nullptr) {
    return Invalid("'symbol' is ", Quoted(description.symbol), ", but its file has no such kernel");
  }
  if (std::cmp_greater(description.threads, kernel->max_threads)) {
    return Invalid("'threads' is above the kernel's limit of ", kernel->max_threads);
  }
  std::vector<sim::KernelArgument> slots;
  std::ranges::copy_if(kernel->arguments, std::back_inserter(slots),
                       [](const auto& slot) { return !slot.kind.starts_with("hidden_"); });
  if (slots.size() != description.arguments.size()) {
    return Invalid("'arguments' has ", description.arguments.size(),
                   " entries, but the kernel takes ", slots.size());
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].size <= sizeof(int64_t) || description.arguments[i] == "0") continue;
    return Invalid("'arguments' entry ", i + 1, " has ", slots[i].size,
                   " bytes; one of more than 8 can only be 0");
  }
  return LoadedKernel{std::move(description), std::move(image), std::move(slots)};
}

absl::Status LoadedKernel::Serves(const Problem& problem) const {
  LOCKSTEP_RETURN_IF_ERROR(CheckKindOf(description, problem));
  const NamedValues sizes = SizesOf(problem);
  for (const std::string& condition : description.conditions) {
    LOCKSTEP_ASSIGN_OR_RETURN(const int64_t holds,
                              ValueOf(description, "requires", condition, sizes));
    LOCKSTEP_RETURN_IF_ERROR(Require({{holds != 0, condition}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> LoadedKernel::IsTried(const Problem& problem) const {
  const absl::Status serves = Serves(problem);
  if (absl::IsUnimplemented(serves)) return false;
  LOCKSTEP_RETURN_IF_ERROR(serves);
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t holds, ValueOf(description, "tried_if",
                                                         description.tried_if, SizesOf(problem)));
  return holds != 0;
}

absl::StatusOr<Job> LoadedKernel::Prepare(const Problem& problem) const {
  LOCKSTEP_RETURN_IF_ERROR(Serves(problem));
  LOCKSTEP_ASSIGN_OR_RETURN(const LaunchShape shape, ShapeOf(description, SizesOf(problem)));
  Job job = {.kernel = description.symbol, .code_object = image};
  StageOperands(description, problem, job);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());

  const NamedValues values = ArgumentValuesOf(problem, job.operands.views());
  KernelArguments arguments(0);
  for (size_t i = 0; i < slots.size(); ++i) {
    LOCKSTEP_ASSIGN_OR_RETURN(const int64_t value,
                              ValueOf(description, "arguments", description.arguments[i], values));
    if (arguments.SetInteger(slots[i].offset, std::min<size_t>(slots[i].size, sizeof value), value))
      continue;
    return Invalid(description.Label(), ": 'arguments' entry ", i + 1, " is ", value,
                   ", which does not fit in its ", slots[i].size, " bytes");
  }

  const auto spacings = std::make_shared<const OwnedSpacings>(description.short_spacings);
  LOCKSTEP_ASSIGN_OR_RETURN(
      auto launch,
      BindKernel(job, shape, arguments,
                 {.spacings = spacings->views, .early_overwrites = description.early_overwrites}));
  job.launch = [launch = std::move(launch), spacings] { return launch(); };
  return job;
}

}  // namespace lockstep::bench
