#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lockstep {

enum class Arch : uint8_t { kGfx942, kGfx950, kGfx1250 };

inline constexpr std::array kArchs = {Arch::kGfx942, Arch::kGfx950, Arch::kGfx1250};

constexpr std::string_view ArchName(Arch arch) {
  constexpr std::array<std::string_view, kArchs.size()> kNames = {"gfx942", "gfx950", "gfx1250"};
  return kNames.at(static_cast<size_t>(arch));
}

}  // namespace lockstep
