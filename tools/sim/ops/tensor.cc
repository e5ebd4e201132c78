// gfx1250's tensor DMA: a tile of up to five dimensions, between global memory and LDS.
#include <algorithm>
#include <array>
#include <vector>

#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/values.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

constexpr int kDimensions = 5;

// One operand of the descriptor. An absent one reads as zeros.
class Group {
 public:
  Group(const Wave& wave, const Instruction& in, size_t index) {
    if (index >= in.operands.size() || !in.operands[index].IsScalar()) return;
    const Operand& operand = in.operands[index];
    std::copy_n(&wave.registers.scalar[operand.first], operand.count, words_.begin());
  }

  // Bits `last` down to `first`, as the manual's tables write them.
  u64 operator()(int last, int first) const {
    const int word = first / 32;
    const u64 window = words_[word] | (u64{words_[word + 1]} << 32);
    return (window >> (first % 32)) & (~u64{0} >> (63 - (last - first)));
  }

 private:
  std::array<u32, 9> words_ = {};
};

struct Descriptor {
  u32 lds_address;
  u64 global_address;
  u32 element_bytes;
  u32 pad_interval;  // 0 without padding.
  u32 pad_bytes;
  std::array<u64, kDimensions> tensor = {};  // What remains from the tile's origin.
  std::array<u64, kDimensions> tile = {};
  std::array<u64, kDimensions> stride = {};  // In elements.
  std::vector<u32> gathered_rows;
  u64 iterations = 1;
  u64 lds_step = 0;
  u64 global_step = 0;
};

Descriptor ReadDescriptor(const Wave& wave, const Instruction& in) {
  const std::array<Group, 4> g = {{{wave, in, 0}, {wave, in, 1}, {wave, in, 2}, {wave, in, 3}}};
  if (g[1](18, 18) != 0) Raise(Rule::kUnsupported, "a tensor copy that arrives at an LDS barrier");
  Descriptor descriptor = {
      .lds_address = static_cast<u32>(g[0](63, 32)),
      .global_address = g[0](120, 64),
      .element_bytes = 1U << g[1](17, 16),
      .pad_interval = g[1](20, 20) != 0 ? 8U << g[1](24, 22) : 0,
      .pad_bytes = static_cast<u32>(4 * (g[1](31, 25) + 1)),
      .tensor = {g[1](79, 48), g[1](111, 80), g[2](31, 0), g[2](63, 32), g[3](79, 48)},
      .tile = {g[1](127, 112), g[1](143, 128), g[1](159, 144), g[2](127, 112), g[3](95, 80)},
      .stride = {1, g[1](207, 160), g[1](255, 208), g[2](111, 64), g[3](47, 0)},
  };
  if (g[0](31, 31) != 0) {
    const int bits = g[0](30, 30) != 0 ? 32 : 16;
    if (descriptor.tile[1] * bits > 256) Raise(Rule::kUndefined, "more gathered rows than indices");
    for (int first = 0; descriptor.gathered_rows.size() < descriptor.tile[1]; first += bits) {
      descriptor.gathered_rows.push_back(
          g[2 + (first / 128)]((first % 128) + bits - 1, first % 128));
    }
    descriptor.tile[2] = descriptor.tile[3] = descriptor.tile[4] = 0;
  } else if (g[1](19, 19) != 0) {
    descriptor.lds_step = descriptor.tensor[3];
    descriptor.global_step = descriptor.stride[3];
    descriptor.iterations = descriptor.tile[3] + 1;
    descriptor.tile[3] = descriptor.tile[4] = 0;
  }
  if (g[1](15, 0) != 0 && wave.registers.cluster_id == 0) {
    Raise(Rule::kUndefined, "a multicast tensor copy outside a cluster");
  }
  return descriptor;
}

struct Row {
  u64 global_address;
  u32 valid_bytes;
};

// Row `index` of the tile, counting over all dimensions but the first.
Row RowAt(const Descriptor& descriptor, u64 index) {
  u64 element = 0;
  u64 valid = std::min(descriptor.tile[0], descriptor.tensor[0]);
  for (int dimension = 1; dimension < kDimensions; ++dimension) {
    const u64 extent = descriptor.tile[dimension];
    if (extent == 0) continue;
    const u64 position =
        descriptor.gathered_rows.empty() ? index % extent : descriptor.gathered_rows[index];
    index /= extent;
    element += position * descriptor.stride[dimension];
    if (position >= descriptor.tensor[dimension]) valid = 0;
  }
  if (valid == 0 && !std::ranges::is_sorted(descriptor.gathered_rows)) {
    Raise(Rule::kUndefined, "bounds hold only for gathered rows in rising order");
  }
  return {.global_address = descriptor.global_address + (element * descriptor.element_bytes),
          .valid_bytes = static_cast<u32>(valid * descriptor.element_bytes)};
}

// `position` counts the bytes of the tile before this row, without padding.
void LoadRow(Wave& wave, const Descriptor& descriptor, const Row& row, u32 position) {
  const u32 bytes = descriptor.tile[0] * descriptor.element_bytes;
  std::vector<uint8_t> data(bytes);
  if (row.valid_bytes > 0) {
    std::copy_n(wave.ReadGlobal(kWholeWave, row.global_address, row.valid_bytes), row.valid_bytes,
                data.begin());
  }
  const u32 interval = descriptor.pad_interval;
  if (interval != 0 && bytes % 4 != 0) Raise(Rule::kUndefined, "padded rows must be whole dwords");
  for (u32 done = 0; done < bytes;) {
    const u32 dense = position + done;
    const u32 run = interval == 0 ? bytes : std::min(bytes - done, interval - (dense % interval));
    const u32 padding = interval == 0 ? 0 : dense / interval * descriptor.pad_bytes;
    wave.GetWorkgroup().WriteLds(kWholeWave, descriptor.lds_address + dense + padding, run,
                                 &data[done]);
    done += run;
  }
}

void StoreRow(Wave& wave, const Descriptor& descriptor, const Row& row, u32 position) {
  if (row.valid_bytes == 0) return;
  wave.WriteGlobal(
      kWholeWave, row.global_address, row.valid_bytes,
      wave.GetWorkgroup().ReadLds(kWholeWave, descriptor.lds_address + position, row.valid_bytes));
}

template <auto kCopyRow>
void Copy(Wave& wave, const Instruction& in) {
  // Nothing happens with a count of 0, or with a resource whose type is not "image".
  if (const Group first(wave, in, 0); first(1, 0) == 0 || first(127, 126) != 2) return;
  Descriptor descriptor = ReadDescriptor(wave, in);
  const u64 row_bytes = descriptor.tile[0] * descriptor.element_bytes;
  u64 rows = 1;
  for (int dimension = 1; dimension < kDimensions; ++dimension) {
    rows *= std::max<u64>(descriptor.tile[dimension], 1);
  }
  constexpr u64 kLargestTile = 1 << 24;
  if (rows > kLargestTile || rows * row_bytes > kLargestTile) {
    Raise(Rule::kLdsBounds, "a tile of ", rows, " rows of ", row_bytes, " bytes");
  }
  wave.BeginLdsAccess();
  for (u64 iteration = 0; iteration < descriptor.iterations; ++iteration) {
    for (u64 row = 0; row < rows; ++row)
      kCopyRow(wave, descriptor, RowAt(descriptor, row), row * row_bytes);
    descriptor.lds_address += descriptor.lds_step * descriptor.element_bytes;
    descriptor.global_address += descriptor.global_step * descriptor.element_bytes;
  }
}

}  // namespace

void AddTensor(OpcodeTable& table) {
  table.Add("tensor_load_to_lds",
            {.unit = Unit::kTensor, .queue = Queue::kTensor, .execute = Copy<LoadRow>});
  table.Add("tensor_store_from_lds",
            {.unit = Unit::kTensor, .queue = Queue::kTensor, .execute = Copy<StoreRow>});
}

}  // namespace lockstep::sim
