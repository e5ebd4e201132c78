#include "tools/bench/timing/limit.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "tools/sim/device.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::bench {
namespace {

sim::MatrixType MatrixTypeOf(DataType type, Arch arch) {
  switch (type) {
    case DataType::kF16:
      return sim::MatrixType::kF16;
    case DataType::kI8:
      return sim::MatrixType::kInt8;
    case DataType::kF8E4M3:
    case DataType::kF8E4M3Fnuz:  // Either is held to the rate of the chip's own format.
      return arch == Arch::kGfx942 ? sim::MatrixType::kE4m3Fnuz : sim::MatrixType::kE4m3;
    case DataType::kF4E2M1x2:
      return sim::MatrixType::kE2m1;
    default:
      return sim::MatrixType::kBf16;
  }
}

double PeakRate(DataType type, Arch arch) {
  double best = 0;
  for (const sim::MatrixInstruction& instruction : sim::MatrixInstructions(arch)) {
    const bool has_formats = instruction.type_a == sim::MatrixType::kByFormat;
    for (int format = 0; format < (has_formats ? sim::kMatrixFormats : 1); ++format) {
      const sim::MatrixOptions options = {.format_a = format, .format_b = format};
      if (sim::TypeOfA(instruction, options) != MatrixTypeOf(type, arch)) continue;
      const double products = instruction.m * instruction.n * instruction.k;
      best = std::max(best, products / sim::BusyCycles(instruction, options));
    }
  }
  return best * sim::kSimdsPerCu;
}

Work WorkOfOne(const CopyProblem& p, Arch arch) {
  return {0, 2.0 * p.rows * p.row_bytes, PeakRate(DataType::kBf16, arch)};
}

Work WorkOfOne(const GemmProblem& p, Arch arch) {
  const auto scale_bytes = [&](Scaling kind, bool of_b) {
    return conformance::ElementCount(ScaleShape(p, of_b)) * (kind == Scaling::kMx ? 1 : 4);
  };
  const bool lacks_instruction = arch == Arch::kGfx942 && p.a_scale == Scaling::kMx;
  const int64_t products =
      p.groups.empty() ? 1 : std::ssize(p.groups) - std::ranges::count(p.groups, 0);
  const double weights = p.n * p.k * BitsOf(p.TypeOfB()) / 8.0 + scale_bytes(p.b_scale, true);
  return {static_cast<double>(p.m) * p.n * p.k,
          p.m * p.k * BitsOf(p.input) / 8.0 + scale_bytes(p.a_scale, false) + products * weights +
              p.m * p.n * SizeOf(p.output),
          PeakRate(lacks_instruction ? DataType::kBf16 : p.input, arch)};
}

Work WorkOfOne(const AttentionProblem& p, Arch arch) {
  const double channels = p.dim + p.ValueDim();
  const int64_t query_bytes =
      p.dim * SizeOf(p.type) + p.ValueDim() * SizeOf(p.OutputType()) + (p.lse ? 4 : 0);
  Work work = {.multiplications_per_cu_cycle = PeakRate(p.type, arch)};
  for (const conformance::Request& request : p.requests) {
    const auto [queries, keys] = request;
    // Queries are aligned with the last keys.
    const auto first_seen = [&](int64_t query) {
      return p.window_left < 0 ? 0 : std::max<int64_t>(0, keys - queries + query - p.window_left);
    };
    double pairs = 0;
    const int64_t right = p.causal             ? 0
                          : p.window_right < 0 ? queries
                                               : std::min(p.window_right, queries);
    for (int64_t i = 0; i < queries; ++i)
      pairs += std::max<int64_t>(0, std::min(keys - queries + i + 1 + right, keys) - first_seen(i));
    work.multiplications += p.q_heads * pairs * channels;
    const double seen = queries == 0 ? 0 : keys - first_seen(0);
    work.compulsory_bytes +=
        queries * p.q_heads * query_bytes +
        seen * p.kv_heads * (p.IsMla() ? p.dim : channels) * SizeOf(p.CacheType());
  }
  return work;
}

// Of the whole operator only the three products with the state count, which any way of chunking
// has.
Work WorkOfOne(const GdnProblem& p, Arch arch) {
  const double state = p.heads * p.d_k * p.d_v;
  const double token_bytes = p.is_scan
                                 ? 2 * (p.key_heads * p.d_k + p.heads * (p.d_k + 2 * p.d_v + 2))
                                 : 4 * (p.key_heads * p.d_k + p.heads * (p.d_v + 2));
  double state_bytes = (p.is_scan ? 2 * p.Chunks() : 0) + 8 * p.Sequences();
  for (int64_t n = 0; n < p.Sequences(); ++n) state_bytes += 4 * p.Checkpoints(n);
  return {(p.is_scan ? 2 : 3) * state * p.Tokens(), token_bytes * p.Tokens() + state * state_bytes,
          PeakRate(DataType::kBf16, arch)};
}

const sim::Device& ProductOf(const Device& device) {
  for (const sim::Device& product : sim::Devices()) {
    if (absl::StrContains(device.name, std::string(product.name))) return product;
  }
  return sim::DefaultDevice(*device.arch);
}

}  // namespace

Work WorkOf(const Problem& problem, Arch arch, Numerics numerics) {
  Work work = std::visit([arch](const auto& p) { return WorkOfOne(p, arch); }, problem);
  if (numerics != Numerics::kReproducible) return work;
  const auto* const gemm = std::get_if<GemmProblem>(&problem);
  if (const auto* const attention = std::get_if<AttentionProblem>(&problem)) {
    // Of three digits by three, the scores leave out one product.
    work.multiplications_per_cu_cycle = PeakRate(DataType::kI8, arch) *
                                        (attention->dim + attention->ValueDim()) /
                                        (8 * attention->dim + 9 * attention->ValueDim());
  } else if (gemm == nullptr) {
    const double lanes = arch == Arch::kGfx1250 ? 32 : 64;
    work.multiplications_per_cu_cycle =
        2 * lanes / sim::CoreTimingOf(arch).issue * sim::kSimdsPerCu;
  } else if (gemm->input != DataType::kI8) {
    constexpr int kDigitProducts = 6;
    work.multiplications_per_cu_cycle = PeakRate(DataType::kI8, arch) / kDigitProducts;
  }
  return work;
}

double LimitCycles(const Work& work, const Device& device, double megahertz) {
  const sim::MemoryTiming memory = sim::MemoryTimingOf(ProductOf(device));
  const double cycles_per_ns = megahertz / 1000;
  return memory.launch_ns * cycles_per_ns +
         std::max(work.multiplications / work.multiplications_per_cu_cycle / device.compute_units,
                  work.compulsory_bytes / memory.hbm_bytes_per_ns * cycles_per_ns);
}

}  // namespace lockstep::bench
