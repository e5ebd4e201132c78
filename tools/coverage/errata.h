// The forms of machine code that no shipped kernel may contain. docs/internals/errata.md gives
// their sources.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::coverage {

struct KernelUnderTest {
  const sim::CodeObject& object;
  const sim::Kernel& kernel;
  sim::Program program{object, kernel};
};

struct ForbiddenForm {
  std::string_view name;
  std::vector<Arch> archs;
  // Describes the first place where the kernel has the form, or gives nothing.
  std::string (*find)(const KernelUnderTest&);
  // Assembly in which {a => b} has the form with a, and does not with b.
  std::string_view example;
};

std::span<const ForbiddenForm> ForbiddenForms();

}  // namespace lockstep::coverage
