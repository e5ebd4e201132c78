#pragma once

#include <array>
#include <cstdint>

namespace lockstep::sim {

inline constexpr int kMaxLanes = 64;

// One vector register. A wave32 uses the first half. The registers of a tuple are adjacent.
struct alignas(32) Lanes : std::array<uint32_t, kMaxLanes> {};

}  // namespace lockstep::sim
