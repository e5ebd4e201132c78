#include "tools/sim/ops/transfer.h"

#include <atomic>
#include <cstring>

#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

using Part = TransferFormat::Part;

constexpr auto kLoadFormats = std::to_array<TransferFormat>({
    {"ubyte", "u8", 1},
    {"sbyte", "i8", 1, true},
    {"ushort", "u16", 2},
    {"sshort", "i16", 2, true},
    {"dword", "b32", 4},
    {"dwordx2", "b64", 8},
    {"dwordx3", "b96", 12},
    {"dwordx4", "b128", 16},
    {"ubyte_d16", "d16_u8", 1, false, Part::kLowHalf},
    {"sbyte_d16", "d16_i8", 1, true, Part::kLowHalf},
    {"short_d16", "d16_b16", 2, false, Part::kLowHalf},
    {"ubyte_d16_hi", "d16_hi_u8", 1, false, Part::kHighHalf},
    {"sbyte_d16_hi", "d16_hi_i8", 1, true, Part::kHighHalf},
    {"short_d16_hi", "d16_hi_b16", 2, false, Part::kHighHalf},
});

constexpr auto kStoreFormats = std::to_array<TransferFormat>({
    {"byte", "b8", 1},
    {"short", "b16", 2},
    {"dword", "b32", 4},
    {"dwordx2", "b64", 8},
    {"dwordx3", "b96", 12},
    {"dwordx4", "b128", 16},
    {"byte_d16_hi", "d16_hi_b8", 1, false, Part::kHighHalf},
    {"short_d16_hi", "d16_hi_b16", 2, false, Part::kHighHalf},
});

u32 Widen(const TransferFormat& format, const uint8_t* bytes) {
  const u32 value = bytes[0] | (format.bytes == 2 ? bytes[1] << 8 : 0);
  return format.is_signed ? SignExtend(value, 8 * format.bytes) : value;
}

template <typename T>
u32 AddPairs(u32 old, u32 data, u32 /*second*/) {
  const auto sum = [&](int shift) {
    return T::From(*FromBits<T>(old >> shift) + *FromBits<T>(data >> shift)).bits;
  };
  return Pack(sum(0), sum(16));
}

constexpr auto kAtomicOperations = std::to_array<AtomicOperation>({
    {"swap", "swap_b32", [](u32, u32 data, u32) { return data; }},
    {"cmpswap", "cmpswap_b32",
     [](u32 old, u32 data, u32 test) { return old == test ? data : old; }},
    {"add", "add_u32", [](u32 old, u32 data, u32) { return old + data; }},
    {"sub", "sub_u32", [](u32 old, u32 data, u32) { return old - data; }},
    {"umin", "min_u32", [](u32 old, u32 data, u32) { return std::min(old, data); }},
    {"umax", "max_u32", [](u32 old, u32 data, u32) { return std::max(old, data); }},
    {"smin", "min_i32", [](u32 old, u32 data, u32) -> u32 { return std::min<i32>(old, data); }},
    {"smax", "max_i32", [](u32 old, u32 data, u32) -> u32 { return std::max<i32>(old, data); }},
    {"and", "and_b32", [](u32 old, u32 data, u32) { return old & data; }},
    {"or", "or_b32", [](u32 old, u32 data, u32) { return old | data; }},
    {"xor", "xor_b32", [](u32 old, u32 data, u32) { return old ^ data; }},
    {"inc", "inc_u32", [](u32 old, u32 top, u32) { return old >= top ? 0 : old + 1; }},
    {"dec", "dec_u32", [](u32 old, u32 top, u32) { return old == 0 || old > top ? top : old - 1; }},
    {"add_f32", "add_f32",
     [](u32 old, u32 data, u32) -> u32 {
       return ToBits(FromBits<float>(old) + FromBits<float>(data));
     }},
    {"pk_add_f16", "pk_add_f16", AddPairs<Half>},
    {"pk_add_bf16", "pk_add_bf16", AddPairs<Bf16>},
});

}  // namespace

std::span<const TransferFormat> LoadFormats() { return kLoadFormats; }
std::span<const TransferFormat> StoreFormats() { return kStoreFormats; }
std::span<const AtomicOperation> AtomicOperations() { return kAtomicOperations; }

std::string Mnemonics(const std::string& prefix, const TransferFormat& format) {
  return prefix + format.old_name + " " + prefix + format.name;
}

void ToRegisters(const TransferFormat& format, const uint8_t* bytes, Lanes* registers, int lane) {
  if (format.bytes >= 4) {
    for (u32 i = 0; i < format.bytes / 4; ++i) std::memcpy(&registers[i][lane], &bytes[4 * i], 4);
    return;
  }
  // With ECC on, as it is on these products, a load into one half zeroes the other.
  const u32 value = Widen(format, bytes);
  registers[0][lane] = format.part == Part::kWhole     ? value
                       : format.part == Part::kLowHalf ? Pack(value, 0)
                                                       : Pack(0, value);
}

LaneBytes FromRegisters(const TransferFormat& format, const Lanes* registers, int lane) {
  std::array<u32, kMaxLaneBytes / 4> words = {};
  for (u32 i = 0; 4 * i < format.bytes; ++i) words[i] = registers[i][lane];
  if (format.part == Part::kHighHalf) words[0] >>= 16;
  return std::bit_cast<LaneBytes>(words);
}

void Transpose::Apply(std::span<const LaneBytes> read, Lanes* registers) const {
  const TransferFormat format = {.bytes = bytes};
  const int elements = static_cast<int>(bytes) / element_bytes;
  for (int lane = 0; lane < std::ssize(read); ++lane) {
    LaneBytes gathered;
    for (int element = 0; element < elements; ++element) {
      const Source from = source(lane, element);
      const uint8_t* first = &read[from.lane][from.element * element_bytes];
      gathered[element * element_bytes] = first[0];
      gathered[((element + 1) * element_bytes) - 1] = first[element_bytes - 1];
    }
    ToRegisters(format, gathered.data(), registers, lane);
  }
}

using Source = Transpose::Source;
const Transpose kTranspose16Of64 = {
    8, 2, [](int l, int e) { return Source{(l & ~15) + (4 * e) + (l % 16 / 4), l % 4}; }};
const Transpose kTranspose8Of64 = {
    8, 1, [](int l, int e) { return Source{(l & ~15) + (2 * e) + (l % 16 / 8), l % 8}; }};
const Transpose kTranspose16Of128Gfx1250 = {
    16, 2, [](int l, int e) { return Source{(l & ~7) + e, l % 8}; }};
const Transpose kTranspose8Of64Gfx1250 = {
    8, 1, [](int l, int e) {
      return Source{(l & ~15) + (4 * (l / 8 % 2)) + (e % 4) + (8 * (e / 4)), l % 8};
    }};

u32 AtomicOperation::Apply(Wave& wave, int lane, u64 address, std::span<const u32> data) const {
  const std::atomic_ref word(wave.GlobalWord(lane, address));
  u32 old = word.load();
  if (wave.Options().addresses_only) return old;
  while (!word.compare_exchange_weak(old, combine(old, data.front(), data.back()))) {
  }
  return old;
}

void ApplyAtomic(const AtomicOperation& operation, Wave& wave, int lane, u64 address,
                 const Operand& data, const Operand* result) {
  const Lanes* registers = wave.Vector(data);
  const std::array values = {registers[0][lane], registers[data.count - 1][lane]};
  const u32 old = operation.Apply(wave, lane, address, values);
  if (result == nullptr) return;
  (*wave.Vector(*result))[lane] = old;
  wave.NotePoll();
}

DirectToLds::DirectToLds(Wave& wave, const Instruction& instruction, const TransferFormat& format)
    : wave_(wave), format_(format) {
  const u32 m0 = wave.registers.scalar[kM0] & LowBits(wave.GetArch() == Arch::kGfx942 ? 16 : 18);
  const u32 stride = format.bytes <= 4 ? 4 : 16;
  for (int lane = 0; lane < kMaxLanes; ++lane) {
    addresses_[lane] = m0 + instruction.modifiers.offset + (lane * stride);
  }
  wave.BeginLdsAccess();
  wave.ObserveLds(addresses_, stride, /*is_write=*/true);
}

void DirectToLds::Write(int lane, const uint8_t* bytes) const {
  if (format_.bytes >= 4) {
    wave_.GetWorkgroup().WriteLds(lane, addresses_[lane], format_.bytes, bytes);
    return;
  }
  const u32 value = Widen(format_, bytes);
  wave_.GetWorkgroup().WriteLds(lane, addresses_[lane], sizeof(value), &value);
}

}  // namespace lockstep::sim
