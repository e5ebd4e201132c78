#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// Calls X(chip, ...) for each, in the order of Arch. tools/build/chips.bzl lists them for Bazel.
#define LOCKSTEP_CHIPS(X, ...) X(gfx942, __VA_ARGS__) X(gfx950, __VA_ARGS__) X(gfx1250, __VA_ARGS__)

// For each chip, declares the function that gives its kernels of one operator. A program need link
// only those that it calls.
#define LOCKSTEP_DECLARE_DISPATCHER(chip, Dispatcher)                                    \
  namespace chip {                                                                       \
  Dispatcher& Get##Dispatcher(); /* NOLINT(bugprone-macro-parentheses): it is a type. */ \
  }

namespace lockstep {

enum class Arch : uint8_t { kGfx942, kGfx950, kGfx1250 };

inline constexpr std::array kArchs = {Arch::kGfx942, Arch::kGfx950, Arch::kGfx1250};

constexpr std::string_view ArchName(Arch arch) {
  constexpr std::array<std::string_view, kArchs.size()> kNames = {"gfx942", "gfx950", "gfx1250"};
  return kNames.at(static_cast<size_t>(arch));
}

constexpr std::optional<Arch> ArchNamed(std::string_view name) {
  for (const Arch arch : kArchs) {
    if (ArchName(arch) == name) return arch;
  }
  return std::nullopt;
}

}  // namespace lockstep
