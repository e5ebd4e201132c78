// gfx1250 needs a fixed sequence at the start of every kernel. See docs/internals/errata.md.
#pragma once

#include <string_view>

namespace lockstep {

// The machine code of the kernel with that name in a code object, or nothing if it has none.
std::string_view KernelCode(std::string_view code_object, std::string_view kernel);

// Whether a gfx1250 kernel's machine code starts with one of the sequences that LLVM has used.
bool HasEntryWorkaround(std::string_view code);

}  // namespace lockstep
