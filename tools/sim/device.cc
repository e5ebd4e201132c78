#include "tools/sim/device.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"

namespace lockstep::sim {
namespace {

constexpr std::array<ChipLimits, kArchs.size()> kLimits = {{
    {.wave_size = 64,
     .registers = 512,
     .register_granule = 8,
     .waves_per_simd = 8,
     .lds_bytes = 64 << 10,
     .lds_granule = 512},
    {.wave_size = 64,
     .registers = 512,
     .register_granule = 8,
     .waves_per_simd = 8,
     .lds_bytes = 160 << 10,
     .lds_granule = 1280},
    {.wave_size = 32,
     .registers = 1024,
     .register_granule = 16,
     .waves_per_simd = 16,
     .lds_bytes = 320 << 10,
     .lds_granule = 2048},
}};

// The flagships come first, in the order of Arch.
constexpr auto kDevices = std::to_array<Device>({
    // name, arch, compute units, XCDs, peak MHz, GiB
    {"MI300X", Arch::kGfx942, 304, 8, 2100, 192},
    {"MI355X", Arch::kGfx950, 256, 8, 2400, 288},
    {"MI455X", Arch::kGfx1250, 256, 8, 2400, 432},
    {"MI308X", Arch::kGfx942, 80, 4, 1420, 192},
    {"MI325X", Arch::kGfx942, 304, 8, 2100, 256},
    {"MI350X", Arch::kGfx950, 256, 8, 2200, 288},
});

// It differs only in the revision that it reports, and serves to show that Lockstep refuses it.
constexpr Device kFirstStepping = {"MI455X-A0", Arch::kGfx1250, 256, 8, 2400, 432};

int64_t Granules(int64_t amount, int granule) {
  return std::max<int64_t>(1, (amount + granule - 1) / granule);
}

}  // namespace

const ChipLimits& LimitsOf(Arch arch) { return kLimits.at(static_cast<size_t>(arch)); }

std::span<const Device> Devices() { return kDevices; }

const Device* FindDevice(std::string_view name) {
  const std::string upper = absl::AsciiStrToUpper(std::string(name));
  for (const Device& device : kDevices) {
    if (device.name == upper) return &device;
  }
  return upper == kFirstStepping.name ? &kFirstStepping : nullptr;
}

const Device& DefaultDevice(Arch arch) { return kDevices.at(static_cast<size_t>(arch)); }

int WorkgroupsPerCu(Arch arch, int threads, int registers, int64_t lds_bytes) {
  const ChipLimits& chip = LimitsOf(arch);
  const int64_t waves_per_simd =
      std::min<int64_t>(chip.waves_per_simd, chip.registers / chip.register_granule /
                                                 Granules(registers, chip.register_granule));
  const int64_t by_waves = waves_per_simd * kSimdsPerCu / Granules(threads, chip.wave_size);
  const int64_t by_lds = chip.lds_bytes / chip.lds_granule / Granules(lds_bytes, chip.lds_granule);
  return static_cast<int>(std::min(by_waves, by_lds));
}

}  // namespace lockstep::sim
