// Makes code objects from assembly while a test runs.
#pragma once

#include <cstdint>
#include <string>

#include "common/runtime/arch.h"

namespace lockstep::sim {

struct KernelResources {
  int registers = 128;  // On gfx942 and gfx950, the upper half are the accumulation registers.
  uint32_t lds_bytes = 0;
  uint32_t scratch_bytes = 0;
  int max_threads = 1024;
};

// A code object with one kernel, `Snippet(void*, void*)`, whose hidden arguments follow at byte 16.
// s[0:1] points to the arguments. Instructions are separated by newlines or semicolons, and may
// take up to 3 KiB. Throws std::runtime_error with the assembler's message.
std::string AssembleKernel(Arch arch, const std::string& assembly,
                           const KernelResources& resources = {});

}  // namespace lockstep::sim
