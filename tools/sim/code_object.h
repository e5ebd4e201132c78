#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"

namespace lockstep::sim {

using Dim3 = std::array<uint32_t, 3>;

constexpr uint64_t Volume(const Dim3& dims) { return uint64_t{dims[0]} * dims[1] * dims[2]; }

struct KernelArgument {
  std::string kind;  // The metadata's value kind, such as "by_value" or "hidden_block_count_x".
  uint32_t offset = 0;
  uint32_t size = 0;
};

// The registers that the hardware fills before a wave starts.
struct EntryState {
  bool dispatch_pointer = false;
  bool queue_pointer = false;
  bool argument_pointer = false;
  bool dispatch_id = false;
  int preloaded_dwords = 0;
  int preload_offset_dwords = 0;
  int user_sgprs = 0;
  std::array<bool, 3> workgroup_id = {};
  uint32_t mode = 0;
};

// One kernel, as its descriptor and the metadata note describe it.
struct Kernel {
  std::string name;
  uint64_t code_offset = 0;  // In the image.
  uint64_t code_bytes = 0;
  int vector_registers = 0;   // Allocated per lane, accumulation registers included.
  int first_accumulator = 0;  // The register that a0 names; 0 on gfx1250, which has none.
  int scalar_registers = 0;
  uint32_t lds_bytes = 0;
  uint32_t scratch_bytes = 0;  // Per lane.
  uint32_t argument_bytes = 0;
  uint32_t max_threads = 0;
  Dim3 cluster = {1, 1, 1};
  EntryState entry;
  std::vector<KernelArgument> arguments;
};

struct CodeObject {
  Arch arch = Arch::kGfx942;
  std::string image;  // The loadable segments, each at its address.
  std::vector<Kernel> kernels;

  // Null if there is none of that name.
  [[nodiscard]] const Kernel* Find(std::string_view name) const;

  [[nodiscard]] std::string_view CodeOf(const Kernel& kernel) const {
    return std::string_view(image).substr(kernel.code_offset, kernel.code_bytes);
  }
};

inline constexpr uint64_t kMaxCodeObjectBytes = 256 << 20;

// Reads an AMDGPU ELF file of code-object version 4, 5 or 6. A valid file for a chip that is not
// one of ours gives kFailedPrecondition, any other defect kInvalidArgument.
absl::StatusOr<CodeObject> ParseCodeObject(std::string_view file);

// The extent of the ELF file at `start`, which HIP passes without a size; empty if it is not one.
std::string_view ElfFileAt(const void* start);

}  // namespace lockstep::sim
