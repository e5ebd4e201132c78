#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/vector_alu.h"

namespace lockstep::sim {
namespace {

using Context = LaneContext;

template <typename T>
T Narrow(Context context, i64 value) {
  return context.modifiers->clamp ? Saturate<T>(value) : static_cast<T>(value);
}

Flagged<u32> WithCarry(Context context, i64 value) {
  return {Narrow<u32>(context, value), value >> 32 != 0};
}

i64 Signed24(u32 value) { return SignExtend(value, 24); }
i64 Unsigned24(u32 value) { return value & LowBits(24); }

template <typename T>
T Median(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

void AddSums(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_add_u32 v_add_nc_u32", [](Context c, u32 a, u32 b) { return Narrow<u32>(c, i64{a} + b); });
  add("v_sub_u32 v_sub_nc_u32", [](Context c, u32 a, u32 b) { return Narrow<u32>(c, i64{a} - b); });
  add("v_subrev_u32 v_subrev_nc_u32",
      [](Context c, u32 a, u32 b) { return Narrow<u32>(c, i64{b} - a); });
  add("v_add_i32 v_add_nc_i32", [](Context c, i32 a, i32 b) { return Narrow<i32>(c, i64{a} + b); });
  add("v_sub_i32 v_sub_nc_i32", [](Context c, i32 a, i32 b) { return Narrow<i32>(c, i64{a} - b); });
  add("v_add_nc_u64", [](u64 a, u64 b) { return a + b; });
  add("v_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
  add("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  add("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  add("v_lshl_add_u32", [](u32 a, u32 n, u32 c) { return (a << (n & 31)) + c; });
  add("v_add_lshl_u32", [](u32 a, u32 b, u32 n) { return (a + b) << (n & 31); });
  add("v_lshl_add_u64", [](u64 a, u32 n, u64 c) { return (a << ((n & 7) > 4 ? 0 : n & 7)) + c; });
  add("v_sad_u32", [](u32 a, u32 b, u32 c) { return std::max(a, b) - std::min(a, b) + c; });

  const VectorAdder carry{table, {.roles = "ww"}};
  carry("v_add_co_u32", [](Context c, u32 a, u32 b) { return WithCarry(c, i64{a} + b); });
  carry("v_sub_co_u32", [](Context c, u32 a, u32 b) { return WithCarry(c, i64{a} - b); });
  carry("v_subrev_co_u32", [](Context c, u32 a, u32 b) { return WithCarry(c, i64{b} - a); });
  const VectorAdder chain{table, {.roles = "ww", .traits = {.takes_carry = true}}};
  chain("v_addc_co_u32 v_add_co_ci_u32",
        [](Context c, u32 a, u32 b, bool in) { return WithCarry(c, i64{a} + b + in); });
  chain("v_subb_co_u32 v_sub_co_ci_u32",
        [](Context c, u32 a, u32 b, bool in) { return WithCarry(c, i64{a} - b - in); });
  chain("v_subbrev_co_u32 v_subrev_co_ci_u32",
        [](Context c, u32 a, u32 b, bool in) { return WithCarry(c, i64{b} - a - in); });
}

void AddProducts(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_mul_u32_u24", [](u32 a, u32 b) -> u32 { return Unsigned24(a) * Unsigned24(b); });
  add("v_mul_i32_i24", [](u32 a, u32 b) -> u32 { return Signed24(a) * Signed24(b); });
  add("v_mul_hi_u32_u24", [](u32 a, u32 b) -> u32 { return Unsigned24(a) * Unsigned24(b) >> 32; });
  add("v_mul_hi_i32_i24", [](u32 a, u32 b) -> u32 { return Signed24(a) * Signed24(b) >> 32; });
  add("v_mad_u32_u24",
      [](u32 a, u32 b, u32 c) -> u32 { return Unsigned24(a) * Unsigned24(b) + c; });
  add("v_mad_i32_i24", [](u32 a, u32 b, u32 c) -> u32 { return Signed24(a) * Signed24(b) + c; });
  add("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; });
  add("v_mad_i32_i16", [](i16 a, i16 b, u32 c) -> u32 { return a * b + c; });

  const VectorAdder wide{table, {.traits = {.is_quarter_rate = true}}};
  wide("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  wide("v_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; });
  wide("v_mul_hi_i32", [](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; });
  wide("v_mul_u64", [](u64 a, u64 b) { return a * b; });
  wide("v_mad_u32", [](u32 a, u32 b, u32 c) { return a * b + c; });
  wide("v_mad_nc_u64_u32", [](u32 a, u32 b, u64 c) { return u64{a} * b + c; });
  wide("v_mad_nc_i64_i32", [](i32 a, i32 b, u64 c) { return i64{a} * b + c; });
  const VectorAdder carry{table, {.roles = "ww", .traits = {.is_quarter_rate = true}}};
  carry("v_mad_u64_u32 v_mad_co_u64_u32", [](u32 a, u32 b, u64 c) {
    const u64 sum = u64{a} * b + c;
    return Flagged{sum, sum < c};
  });
  carry("v_mad_i64_i32 v_mad_co_i64_i32", [](i32 a, i32 b, i64 c) {
    i64 sum = 0;
    const bool overflows = __builtin_add_overflow(i64{a} * b, c, &sum);
    return Flagged{sum, overflows != (sum < 0)};  // Bit 64 of the exact sum.
  });
}

template <typename T>
void AddExtremes(OpcodeTable& table, const std::string& type) {
  const VectorAdder add{table};
  add("v_min_" + type, "v_pk_min_" + type, [](T a, T b) { return std::min(a, b); });
  add("v_max_" + type, "v_pk_max_" + type, [](T a, T b) { return std::max(a, b); });
  if constexpr (sizeof(T) < 8) {
    add("v_min3_" + type, [](T a, T b, T c) { return std::min(std::min(a, b), c); });
    add("v_max3_" + type, [](T a, T b, T c) { return std::max(std::max(a, b), c); });
    add("v_med3_" + type, [](T a, T b, T c) { return Median(a, b, c); });
  }
  if constexpr (sizeof(T) == 4) {
    add("v_minmax_" + type, [](T a, T b, T c) { return std::max(std::min(a, b), c); });
    add("v_maxmin_" + type, [](T a, T b, T c) { return std::min(std::max(a, b), c); });
    add("v_add_min_" + type, [](T a, T b, T c) { return std::min(Saturate<T>(i64{a} + b), c); });
    add("v_add_max_" + type, [](T a, T b, T c) { return std::max(Saturate<T>(i64{a} + b), c); });
  }
}

u32 PermuteBytes(u32 high, u32 low, u32 selectors) {
  const u64 bytes = (u64{high} << 32) | low;
  u32 result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const u32 selector = (selectors >> shift) & 0xFF;
    const u32 sign = ((bytes >> ((16 * (selector & 3)) + 15)) & 1) * 0xFF;
    const u32 byte = selector < 8     ? (bytes >> (8 * (selector & 7))) & 0xFF
                     : selector < 12  ? sign
                     : selector == 12 ? 0
                                      : 0xFF;
    result |= byte << shift;
  }
  return result;
}

u32 ApplyTruthTable(Context context, u32 a, u32 b, u32 c) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row) {
    const u32 matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    result |= (context.modifiers->truth_table >> row) & 1 ? matches : 0;
  }
  return result;
}

void AddBitwise(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
      [](u32 a) { return a; });
  add("v_mov_b64", [](u64 a) { return a; });
  // The mask arrives as a carry does.
  const VectorAdder select{table, {.roles = "w", .traits = {.takes_carry = true}}};
  select("v_cndmask_b32", [](u32 a, u32 b, bool takes_b) { return takes_b ? b : a; });
  add("v_not_b32", [](u32 a) { return ~a; });
  add("v_and_b32", [](u32 a, u32 b) { return a & b; });
  add("v_or_b32", [](u32 a, u32 b) { return a | b; });
  add("v_xor_b32", [](u32 a, u32 b) { return a ^ b; });
  add("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  add("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
  add("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
  add("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  add("v_bitop3_b32", [](Context x, u32 a, u32 b, u32 c) { return ApplyTruthTable(x, a, b, c); });
  add("v_bitop2_b32", [](Context x, u32 a, u32 b) { return ApplyTruthTable(x, a, b, 0); });
  add("v_lshl_or_b32", [](u32 a, u32 n, u32 c) { return (a << (n & 31)) | c; });
  add("v_lshlrev_b32", [](u32 n, u32 a) { return a << (n & 31); });
  add("v_lshrrev_b32", [](u32 n, u32 a) { return a >> (n & 31); });
  add("v_ashrrev_i32", [](u32 n, i32 a) { return a >> (n & 31); });
  add("v_lshlrev_b64", [](u32 n, u64 a) { return a << (n & 63); });
  add("v_lshrrev_b64", [](u32 n, u64 a) { return a >> (n & 63); });
  add("v_ashrrev_i64", [](u32 n, i64 a) { return a >> (n & 63); });
  add("v_bfe_u32", [](u32 a, u32 offset, u32 n) { return ExtractBits(a, offset, n & 31); });
  add("v_bfe_i32", [](i32 a, u32 offset, u32 n) { return ExtractSignedBits(a, offset, n & 31); });
  add("v_bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
  add("v_bfm_b32", [](u32 count, u32 offset) { return LowBits(count & 31) << (offset & 31); });
  add("v_bfrev_b32", [](u32 a) { return ReverseBits(a); });
  add("v_alignbit_b32",
      [](u32 a, u32 b, u32 n) -> u32 { return ((u64{a} << 32) | b) >> (n & 31); });
  add("v_alignbyte_b32",
      [](u32 a, u32 b, u32 n) -> u32 { return ((u64{a} << 32) | b) >> (8 * (n & 3)); });
  add("v_perm_b32", [](u32 a, u32 b, u32 selectors) { return PermuteBytes(a, b, selectors); });
  add("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
  add("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return LeadingZeros(a); });
  add("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return TrailingZeros(a); });
  add("v_ffbh_i32 v_cls_i32", [](i32 a) { return LeadingSignBits(a); });
  add("v_mbcnt_lo_u32_b32",
      [](Context c, u32 mask, u32 b) { return std::popcount(mask & LowBits(c.lane)) + b; });
  add("v_mbcnt_hi_u32_b32", [](Context c, u32 mask, u32 b) {
    return std::popcount(mask & LowBits(std::max(c.lane - 32, 0))) + b;
  });
}

void AddShort(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_add_u16 v_add_nc_u16", "v_pk_add_u16",
      [](Context c, u16 a, u16 b) { return Narrow<u16>(c, a + b); });
  add("v_sub_u16 v_sub_nc_u16", "v_pk_sub_u16",
      [](Context c, u16 a, u16 b) { return Narrow<u16>(c, a - b); });
  add("v_subrev_u16", [](Context c, u16 a, u16 b) { return Narrow<u16>(c, b - a); });
  add("v_mul_lo_u16", "v_pk_mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32{a} * b; });
  add("v_mad_u16", "v_pk_mad_u16", [](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; });
  add("v_mad_legacy_u16", [](u16 a, u16 b, u16 c) { return (u32{a} * b + c) & 0xFFFF; });
  add("v_lshlrev_b16", "v_pk_lshlrev_b16", [](u16 n, u16 a) -> u16 { return a << (n & 15); });
  add("v_lshrrev_b16", "v_pk_lshrrev_b16", [](u16 n, u16 a) -> u16 { return a >> (n & 15); });
  add("v_ashrrev_i16", "v_pk_ashrrev_i16", [](u16 n, i16 a) -> i16 { return a >> (n & 15); });
  add("v_mov_b16", [](u16 a) { return a; });
  add("v_not_b16", [](u16 a) -> u16 { return ~a; });
  add("v_and_b16", [](u16 a, u16 b) -> u16 { return a & b; });
  add("v_or_b16", [](u16 a, u16 b) -> u16 { return a | b; });
  add("v_xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; });
  add("v_cndmask_b16", [](u16 a, u16 b, bool takes_b) { return takes_b ? b : a; });
  add("v_bitop3_b16",
      [](Context x, u16 a, u16 b, u16 c) -> u16 { return ApplyTruthTable(x, a, b, c); });
  const VectorAdder keeping{table, {.traits = {.keeps_other_half = true}}};
  keeping("v_add_i16 v_add_nc_i16", "v_pk_add_i16",
          [](Context c, i16 a, i16 b) { return Narrow<i16>(c, a + b); });
  keeping("v_sub_i16 v_sub_nc_i16", "v_pk_sub_i16",
          [](Context c, i16 a, i16 b) { return Narrow<i16>(c, a - b); });
}

}  // namespace

void AddVectorInteger(OpcodeTable& table) {
  AddSums(table);
  AddProducts(table);
  AddBitwise(table);
  AddShort(table);
  AddExtremes<i16>(table, "i16");
  AddExtremes<u16>(table, "u16");
  AddExtremes<i32>(table, "i32");
  AddExtremes<u32>(table, "u32");
  AddExtremes<i64>(table, "i64");
  AddExtremes<u64>(table, "u64");
}

}  // namespace lockstep::sim
