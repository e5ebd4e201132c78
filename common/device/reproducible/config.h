// What the host and the reproducible kernels agree on. They are the same on every chip.
#pragma once

namespace lockstep::reproducible {

// A workgroup is a square of threads. A side of it lies within one wave of either size.
inline constexpr int kSide = 16;
inline constexpr int kThreads = kSide * kSide;

}  // namespace lockstep::reproducible
