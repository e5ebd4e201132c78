// Measures how fast the simulator runs the library's bf16 GEMM with every check on, and how much
// memory it takes beyond the tensors. Fails if either misses its target.
#include <hip/hip_runtime_api.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "common/runtime/arch.h"
#include "common/runtime/status_macros.h"
#include "lockstep.h"
#include "tools/base/command.h"
#include "tools/sim/tests/hip_objects.h"

namespace lockstep::sim {
namespace {

constexpr double kLeastGflops = 2;
constexpr double kMostExtraMib = 1024;

// Pairs of bf16 values of either sign, between 1/2 and 2.
void FillRandomly(const Buffer& buffer, int64_t elements) {
  std::minstd_rand random(elements);
  std::vector<uint32_t> words((elements + 1) / 2);
  for (uint32_t& word : words) word = ((random() ^ (random() << 16)) & 0x80FF80FF) | 0x3F003F00;
  buffer.Write(words);
}

struct Usage {
  double cpu_seconds;
  double peak_mib;
};

Usage UsageSoFar() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + (1e-6 * static_cast<double>(time.tv_usec));
  };
  return {seconds(usage.ru_utime) + seconds(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) / 1024};
}

// Whether it meets the targets.
absl::StatusOr<bool> Measure(Arch arch, int64_t size, int64_t depth) {
  if (!UseDevice(arch))
    return absl::FailedPreconditionError("no device is a " + std::string(ArchName(arch)));
  const Buffer a(2 * size * depth);
  const Buffer b(2 * size * depth);
  const Buffer c(2 * size * size);
  FillRandomly(a, size * depth);
  FillRandomly(b, size * depth);
  const GemmArgs args = {.m = size,
                         .n = size,
                         .k = depth,
                         .a = a.Get(),
                         .lda = depth,
                         .b = b.Get(),
                         .ldb = depth,
                         .trans_b = true,
                         .c = c.Get(),
                         .ldc = size};
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGemm(args));

  const Usage before = UsageSoFar();
  const auto start = std::chrono::steady_clock::now();
  LOCKSTEP_RETURN_IF_ERROR(Gemm(args, nullptr));
  Must(hipDeviceSynchronize());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const Usage after = UsageSoFar();

  const double gflop = 2e-9 * static_cast<double>(size * size * depth);
  const double extra_mib =
      after.peak_mib - (static_cast<double>(2 * size * (size + (2 * depth))) / (1 << 20));
  absl::PrintF("%-8s %-22s %8.2f %14.2f %10.0f\n", std::string(ArchName(arch)),
               std::string(plan.kernel), gflop / elapsed.count(),
               gflop / (after.cpu_seconds - before.cpu_seconds), extra_mib);
  static_cast<void>(std::fflush(stdout));
  return gflop / elapsed.count() >= kLeastGflops && extra_mib <= kMostExtraMib;
}

absl::Status Run(const base::Arguments& arguments) try {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t size, arguments.Integer("--size", 4096, 1, 1 << 15));
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t depth, arguments.Integer("--depth", 512, 1, 1 << 15));
  absl::PrintF("bf16 GEMM, %dx%dx%d, on %d cores\n%-8s %-22s %8s %14s %10s\n", size, size, depth,
               std::thread::hardware_concurrency(), "chip", "kernel", "GFLOP/s", "per busy core",
               "extra MiB");
  bool all_met = true;
  for (const Arch arch : archs) {
    LOCKSTEP_ASSIGN_OR_RETURN(const bool met, Measure(arch, size, depth));
    all_met &= met;
  }
  if (all_met) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat(
      "the targets are at least %g GFLOP/s and at most %g MiB", kLeastGflops, kMostExtraMib));
} catch (const std::exception& error) {
  return absl::InternalError(error.what());
}

}  // namespace
}  // namespace lockstep::sim

int main(int argc, char** argv) {
  return lockstep::base::Main({.name = "benchmark",
                               .summary = "Measure the simulator's speed and memory on bf16 GEMM",
                               .flags = {{"--arch", "CHIP", "Only this chip"},
                                         {"--size", "N", "M and N; by default 4096"},
                                         {"--depth", "K", "By default 512"}},
                               .run = lockstep::sim::Run},
                              std::vector<std::string>(argv + 1, argv + argc));
}
