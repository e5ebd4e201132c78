// One of AITER's prebuilt code objects, and what its name says about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/sim/waivers.h"

namespace lockstep::bench {

struct AiterFile {
  // `path` is relative to the checkout: hsa/ARCH/FAMILY/NAME.co, perhaps with a further folder.
  static absl::StatusOr<AiterFile> Parse(const std::string& path);

  // Whether `word` is one of the name's parts between underscores.
  bool Has(std::string_view word) const;
  std::string Symbol() const;

  std::string path;
  Arch arch = Arch::kGfx942;
  std::string family;
  std::string name;
  std::vector<std::string> words;
  // The first and second part of the form 64x512, if any.
  int64_t tile_m = 0;
  int64_t tile_n = 0;
  uint32_t cluster_x = 1;
  uint32_t cluster_y = 1;
  sim::Waivers waivers;
  // Whether a wait that is one short is corrected before the launch.
  bool mends_wait = false;

  std::string image;  // The file's contents, once read.
};

// The short name of one of the sixteen kernels that stand for the rest; otherwise empty.
std::string_view PickName(const AiterFile& file);
// How many there are for that chip.
int PickCount(Arch arch);

}  // namespace lockstep::bench
