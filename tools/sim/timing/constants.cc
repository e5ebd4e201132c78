#include "tools/sim/timing/constants.h"

#include <array>
#include <string>

namespace lockstep::sim {
namespace {

// The delays between instructions are those of gfx950's thread traces. No trace of gfx942 with
// cycles for each instruction is public, and it has the same sequencer.
constexpr CoreTiming Cdna(int transcendental) {
  return {.issue = 4,
          .transcendental = transcendental,
          .integer_multiply = 4,
          .valu_to_memory = 8,
          .sgpr_write_to_salu = 20,
          .sgpr_write_to_branch = 24,
          .salu_to_branch = 8,
          .taken_branch = 20,
          .barrier = 8,
          .large_barrier = 12,
          .scalar_hit = 40,
          .lds_latency = 48,
          .l1_bytes = 32 << 10,
          .l1_bytes_per_cycle = 64,
          .bytes_in_flight = 44 << 10};
}

constexpr std::array<CoreTiming, kArchs.size()> kCores = {{
    Cdna(/*transcendental=*/16),
    Cdna(/*transcendental=*/8),
    {.issue = 1,
     .transcendental = 2,
     .integer_multiply = 4,
     .valu_latency = 5,
     .transcendental_latency = 7,
     .taken_branch = 20,
     .barrier = 8,
     .large_barrier = 12,
     .scalar_hit = 40,
     .lds_latency = 56,
     .l1_bytes = 64 << 10,
     .l1_bytes_per_cycle = 256,
     .bytes_in_flight = 128 << 10},
}};

constexpr Fitted kCdnaFit = {.launch_ns = 2680,
                             .l2_hit_ns = 360,
                             .l2_miss_ns = 450,
                             .crowding_ns = 320,
                             .l2_bytes_per_cycle = 2048,
                             .sustained_share = 0.8};
constexpr Fitted kGfx1250Fit = {.launch_ns = 1240,
                                .l2_hit_ns = 370,
                                .l2_miss_ns = 375,
                                .crowding_ns = 115,
                                .l2_bytes_per_cycle = 3400,
                                .sustained_share = 0.8};

struct Product {
  std::string_view name;
  double hbm_bytes_per_ns;
  // By WorkKind; 0 is the peak clock. Fitted, or without measured times borrowed from
  // another kind or from the sister product.
  std::array<double, 5> megahertz;
};

constexpr auto kProducts = std::to_array<Product>({
    {"MI300X", 5300, {0, 1230, 1230, 1230, 1230}},
    {"MI308X", 5300, {}},
    {"MI325X", 6000, {0, 1280, 1280, 1280, 1280}},
    {"MI350X", 8000, {0, 1605, 1710, 1450, 1525}},
    {"MI355X", 8000, {0, 1605, 1710, 1450, 1525}},
    {"MI455X", 23300, {1550, 1550, 1550, 1550, 1300}},
});

const Product& ProductOf(const Device& device) {
  return *std::ranges::find(kProducts, device.name, &Product::name);
}

}  // namespace

constexpr double kLightShare = 0.35;

absl::Status Switches::Flip(std::string_view name) {
  constexpr auto kSwitches = std::to_array<std::pair<std::string_view, bool Switches::*>>({
      {"transcendental_overlap", &Switches::transcendental_overlap},
      {"narrow_dword_reads", &Switches::narrow_dword_reads},
      {"wmma_holds_wave", &Switches::wmma_holds_wave},
      {"coexecution_with_bit_2", &Switches::coexecution_with_bit_2},
  });
  std::string known;
  for (const auto& [each, member] : kSwitches) {
    known.append(" ").append(each);
    if (each != name) continue;
    this->*member = !(Switches().*member);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("no timing switch is named '" + std::string(name) +
                                    "'; there are" + known);
}

const CoreTiming& CoreTimingOf(Arch arch) { return kCores.at(static_cast<size_t>(arch)); }

const Fitted& FittedFor(Arch arch) { return arch == Arch::kGfx1250 ? kGfx1250Fit : kCdnaFit; }

MemoryTiming MemoryTimingOf(const Device& device, const Fitted& fitted) {
  const bool is_gfx1250 = device.arch == Arch::kGfx1250;
  const double hbm = ProductOf(device).hbm_bytes_per_ns * fitted.sustained_share;
  return {
      .l1_hit_ns = 50,
      .write_ns = 130,
      .l2_hit_ns = fitted.l2_hit_ns,
      .l2_miss_ns = fitted.l2_miss_ns,
      .crowding_ns = fitted.crowding_ns,
      .l2_bytes = (is_gfx1250 ? 24 : 4) << 20,
      .l2_bytes_per_cycle = fitted.l2_bytes_per_cycle,
      .fabric_bytes_per_ns = is_gfx1250 ? hbm : 17200.0 / 8 * fitted.sustained_share,
      .hbm_bytes_per_ns = hbm,
      .launch_ns = fitted.launch_ns,
  };
}

std::string_view WorkKindName(WorkKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"light", "16-bit GEMM", "8-bit GEMM",
                                                      "4-bit GEMM", "attention"};
  return kNames.at(static_cast<size_t>(kind));
}

bool HasFittedClock(const Device& device, WorkKind kind) {
  return ProductOf(device).megahertz.at(static_cast<size_t>(kind)) != 0;
}

double ClockMegahertz(const Device& device, WorkKind kind) {
  if (!HasFittedClock(device, kind)) return device.peak_mhz;
  return ProductOf(device).megahertz.at(static_cast<size_t>(kind));
}

}  // namespace lockstep::sim
