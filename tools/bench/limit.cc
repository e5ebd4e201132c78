#include "tools/bench/limit.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "common/layout.h"
#include "tools/bench/gemm_data.h"
#include "tools/sim/device.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::bench {
namespace {

sim::MatrixType MatrixTypeOf(Element element, Arch arch) {
  switch (element) {
    case Element::kF16:
      return sim::MatrixType::kF16;
    case Element::kI8:
      return sim::MatrixType::kInt8;
    case Element::kE4m3:
    case Element::kE4m3Fnuz:  // Either is held to the rate of the chip's own format.
      return arch == Arch::kGfx942 ? sim::MatrixType::kE4m3Fnuz : sim::MatrixType::kE4m3;
    case Element::kE2m1:  // gfx942 has to widen it.
      return arch == Arch::kGfx942 ? sim::MatrixType::kE4m3Fnuz : sim::MatrixType::kE2m1;
    default:
      return sim::MatrixType::kBf16;
  }
}

double PeakRate(Element element, Arch arch) {
  double best = 0;
  for (const sim::MatrixInstruction& instruction : sim::MatrixInstructions(arch)) {
    const bool has_formats = instruction.type_a == sim::MatrixType::kByFormat;
    for (int format = 0; format < (has_formats ? sim::kMatrixFormats : 1); ++format) {
      const sim::MatrixOptions options = {.format_a = format, .format_b = format};
      if (sim::TypeOfA(instruction, options) != MatrixTypeOf(element, arch)) continue;
      const double products = instruction.m * instruction.n * instruction.k;
      best = std::max(best, products / sim::BusyCycles(instruction, options));
    }
  }
  return best * sim::kSimdsPerCu;
}

Work WorkOfOne(const CopyProblem& p, Arch arch) {
  return {0, 2.0 * p.rows * p.row_bytes, PeakRate(Element::kBf16, arch)};
}

Work WorkOfOne(const GemmProblem& p, Arch arch) {
  const GemmFormat format = FormatOf(p, arch);
  double bits = (p.m + p.n) * p.k * BitsOf(format.operand) + 8.0 * p.m * p.n * SizeOf(p.output);
  if (format.scale_depth > 0) {
    bits += (p.m + CeilDiv(p.n, format.b_scale_rows)) * CeilDiv(p.k, format.scale_depth) *
            BitsOf(format.scale);
  }
  return {static_cast<double>(p.m) * p.n * p.k, bits / 8, PeakRate(format.operand, arch)};
}

Work WorkOfOne(const AttentionProblem& p, Arch arch) {
  const double channels = p.d_qk + p.d_v;
  Work work = {.multiplications_per_cu_cycle = PeakRate(Element::kBf16, arch)};
  for (int64_t request = 0; request < p.batch; ++request) {
    const double queries = p.QueriesOf(request);
    const double keys = p.KeysOf(request);
    const double seeing = std::min(queries, keys);
    const double pairs = p.causal ? seeing * (keys - (seeing - 1) / 2) : queries * keys;
    work.multiplications += p.heads * pairs * channels;
    work.compulsory_bytes += 2 * channels * (queries * p.heads + keys * p.kv_heads) +
                             (p.lse ? 4 * queries * p.heads : 0);
  }
  return work;
}

Work WorkOfOne(const GdnScanProblem& p, Arch arch) {
  const double state = p.heads * p.d_k * p.d_v;
  const double token_bytes = 2 * (p.key_heads * p.d_k + p.heads * (p.d_k + 2 * p.d_v + 2));
  return {2 * state * p.Tokens(),
          token_bytes * p.Tokens() + state * (2 * p.Chunks() + 8 * std::ssize(p.lengths)),
          PeakRate(Element::kBf16, arch)};
}

// Only the three products with the state count, which any way of chunking has.
Work WorkOfOne(const GdnProblem& problem, Arch arch) {
  const GdnScanProblem& p = problem.sizes;
  const double state = p.heads * p.d_k * p.d_v;
  const double token_bytes = 4 * (p.key_heads * p.d_k + p.heads * (p.d_v + 2));
  return {3 * state * p.Tokens(), token_bytes * p.Tokens() + state * 8 * std::ssize(p.lengths),
          PeakRate(Element::kBf16, arch)};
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
  const auto* const gemm = std::get_if<GemmProblem>(&problem);
  const bool is_integer = gemm != nullptr && FormatOf(*gemm, arch).operand == Element::kI8;
  if (numerics == Numerics::kReproducible && !is_integer) {
    const double lanes = arch == Arch::kGfx1250 ? 32 : 64;
    work.multiplications_per_cu_cycle =
        2 * lanes / sim::CoreTimingOf(arch).issue * sim::kSimdsPerCu;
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
