#include "tools/sim/timing/constants.h"

#include <array>
#include <string>

namespace lockstep::sim {
namespace {

constexpr std::array<CoreTiming, kArchs.size()> kCores = {{
    {.issue = 4,
     .transcendental = 16,
     .quarter_rate = 16,
     .lds_latency = 56,
     .l1_bytes = 32 << 10,
     .l1_bytes_per_cycle = 64,
     .bytes_in_flight = 44 << 10},
    {.issue = 4,
     .transcendental = 8,
     .quarter_rate = 16,
     .lds_latency = 56,
     .l1_bytes = 32 << 10,
     .l1_bytes_per_cycle = 64,
     .bytes_in_flight = 44 << 10},
    {.issue = 1,
     .transcendental = 2,
     .quarter_rate = 4,
     .valu_latency = 5,
     .transcendental_latency = 7,
     .lds_latency = 56,
     .l1_bytes = 64 << 10,
     .l1_bytes_per_cycle = 256,
     .bytes_in_flight = 88 << 10},
}};

// Fitted to the peers' measured times.
constexpr double kL2HitNs = 290;
constexpr double kL2MissNs = 460;
constexpr double kCrowdingNs = 320;
constexpr double kSustainedShare = 0.75;  // Of the peak bandwidth of HBM and the last level.
constexpr double kLaunchNs = 2500;

struct Product {
  std::string_view name;
  double hbm_bytes_per_ns;
  // By WorkKind after kLight; 0 is the peak clock. Fitted, or without measured times borrowed from
  // another kind or from the sister product.
  std::array<double, 4> megahertz;
};

constexpr auto kProducts = std::to_array<Product>({
    {"MI300X", 5300, {1240, 1240, 1240, 1240}},
    {"MI308X", 5300, {}},
    {"MI325X", 6000, {1400, 1400, 1400, 1400}},
    {"MI350X", 8000, {1590, 1690, 1420, 1490}},
    {"MI355X", 8000, {1590, 1690, 1420, 1490}},
    {"MI455X", 23300, {}},
});

const Product& ProductOf(const Device& device) {
  return *std::ranges::find(kProducts, device.name, &Product::name);
}

}  // namespace

constexpr double kLightShare = 0.35;

absl::Status Switches::Flip(std::string_view name) {
  constexpr auto kSwitches = std::to_array<std::pair<std::string_view, bool Switches::*>>({
      {"transcendental_overlap", &Switches::transcendental_overlap},
      {"slow_packed_f32", &Switches::slow_packed_f32},
      {"narrow_dword_reads", &Switches::narrow_dword_reads},
      {"overlap_on_bit_4", &Switches::overlap_on_bit_4},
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

MemoryTiming MemoryTimingOf(const Device& device) {
  const bool is_gfx1250 = device.arch == Arch::kGfx1250;
  const double hbm = ProductOf(device).hbm_bytes_per_ns * kSustainedShare;
  return {
      .l1_hit_ns = 50,
      .write_ns = 130,
      .l2_hit_ns = kL2HitNs,
      .l2_miss_ns = kL2MissNs,
      .crowding_ns = kCrowdingNs,
      .l2_bytes = (is_gfx1250 ? 24 : 4) << 20,
      .l2_bytes_per_cycle = is_gfx1250 ? 2812.0 : 2048.0,
      .fabric_bytes_per_ns = is_gfx1250 ? hbm : 17200.0 / 8 * kSustainedShare,
      .hbm_bytes_per_ns = hbm,
      .launch_ns = kLaunchNs,
  };
}

std::string_view WorkKindName(WorkKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"light", "16-bit GEMM", "8-bit GEMM",
                                                      "4-bit GEMM", "attention"};
  return kNames.at(static_cast<size_t>(kind));
}

double ClockMegahertz(const Device& device, WorkKind kind) {
  const double fitted =
      kind == WorkKind::kLight ? 0 : ProductOf(device).megahertz.at(static_cast<size_t>(kind) - 1);
  return fitted == 0 ? device.peak_mhz : fitted;
}

}  // namespace lockstep::sim
