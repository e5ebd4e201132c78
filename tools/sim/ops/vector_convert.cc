#include <cmath>
#include <string>

#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/vector_alu.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

using Context = LaneContext;

void AddStandard(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); });
  add("v_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  add("v_cvt_i32_f32", [](float a) { return ToInteger<i32>(a); });
  add("v_cvt_u32_f32", [](float a) { return ToInteger<u32>(a); });
  add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
      [](float a) { return ToInteger<i32>(std::floor(a)); });
  add("v_cvt_f64_i32", [](i32 a) -> double { return a; });
  add("v_cvt_f64_u32", [](u32 a) -> double { return a; });
  add("v_cvt_f64_f32", [](float a) -> double { return a; });
  add("v_cvt_f32_f64", [](double a) { return static_cast<float>(a); });
  add("v_cvt_i32_f64", [](double a) { return ToInteger<i32>(a); });
  add("v_cvt_u32_f64", [](double a) { return ToInteger<u32>(a); });
  add("v_cvt_f32_ubyte0", [](u32 a) -> float { return ExtractBits(a, 0, 8); });
  add("v_cvt_f32_ubyte1", [](u32 a) -> float { return ExtractBits(a, 8, 8); });
  add("v_cvt_f32_ubyte2", [](u32 a) -> float { return ExtractBits(a, 16, 8); });
  add("v_cvt_f32_ubyte3", [](u32 a) -> float { return ExtractBits(a, 24, 8); });
  add("v_cvt_i32_i16", [](i16 a) -> i32 { return a; });
  add("v_cvt_u32_u16", [](u16 a) -> u32 { return a; });
  add("v_cvt_pk_i16_i32", [](i32 a, i32 b) { return Pack(Saturate<i16>(a), Saturate<i16>(b)); });
  add("v_cvt_pk_u16_u32", [](u32 a, u32 b) { return Pack(Saturate<u16>(a), Saturate<u16>(b)); });
}

void AddShortFloats(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_cvt_f16_f32", [](float a) { return Half{FloatToHalf(a)}; });
  add("v_cvt_f32_f16", [](Half a) { return HalfToFloat(a.bits); });
  add("v_cvt_f32_bf16", [](Bf16 a) { return Bf16ToFloat(a.bits); });
  add("v_cvt_f16_i16", [](i16 a) { return Half::From(a); });
  add("v_cvt_f16_u16", [](u16 a) { return Half::From(a); });
  add("v_cvt_i16_f16", [](Half a) { return ToInteger<i16>(*a); });
  add("v_cvt_u16_f16", [](Half a) { return ToInteger<u16>(*a); });
  add("v_pack_b32_f16", [](Half a, Half b) { return Pack(a.bits, b.bits); });
  add("v_cvt_pk_f16_f32", [](float a, float b) { return Pack(FloatToHalf(a), FloatToHalf(b)); });
  add("v_cvt_pk_bf16_f32", [](float a, float b) { return Pack(FloatToBf16(a), FloatToBf16(b)); });
  add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32",
      [](float a, float b) { return Pack(HalfTowardZero(a), HalfTowardZero(b)); });
}

SmallFloat FormatOf(Context context) { return static_cast<SmallFloat>(context.parameter); }

void AddEightBit(OpcodeTable& table, const std::string& name, SmallFloat format) {
  const VectorAdder add{
      table, {.traits = {.keeps_other_half = true}, .parameter = static_cast<int>(format)}};
  add("v_cvt_f32_" + name,
      [](Context c, u32 a) { return Decode(FormatOf(c), a >> (8 * c.modifiers->byte_select)); });
  add("v_cvt_pk_f32_" + name, [](Context c, u16 a) {
    return ToBits(Decode(FormatOf(c), a)) | (ToBits(Decode(FormatOf(c), a >> 8)) << 32);
  });
  add("v_cvt_pk_f16_" + name, [](Context c, u16 a) {
    return Pack(FloatToHalf(Decode(FormatOf(c), a)), FloatToHalf(Decode(FormatOf(c), a >> 8)));
  });
  add("v_cvt_pk_" + name + "_f32", [](Context c, float a, float b) -> u16 {
    constexpr u32 kSaturates = 1U << 23;  // MODE.FP16_OVFL
    const bool saturate = (c.mode & kSaturates) != 0;
    return Encode(FormatOf(c), a, saturate) | (Encode(FormatOf(c), b, saturate) << 8);
  });
}

// The bits of an f32. `scale` is an e8m0 code.
u64 ScaledFp8(u32 code, u32 scale) {
  constexpr int kBias = 127;
  constexpr u32 kNan = 0xFF;
  return ToBits(scale == kNan
                    ? NAN
                    : std::ldexp(Decode(SmallFloat::kE4m3, code), static_cast<int>(scale) - kBias));
}

void WidenEight(Wave& wave, const Instruction& in) {
  const Lanes* codes = wave.Vector(in.operands[1]);
  Lanes* values = wave.Vector(in.operands[0]);
  const u32 scale = ExtractBits(wave.ReadScalar(in.operands[2]), 0, 8);
  ForEachLane(wave.Exec(), [&](int lane) {
    for (int i = 0; i < 8; ++i)
      values[i][lane] = ScaledFp8(codes[i / 4][lane] >> (8 * (i % 4)), scale);
  });
}

void PrepareWidenEight(Instruction& in) {
  const Operand& values = in.operands[0];
  const Operand& codes = in.operands[1];
  // The manual's pseudocode and its table disagree on which lane's scale applies.
  if (in.operands[2].IsVector()) in.problem = "a scale in a vector register";
  if (codes.first < values.first + values.count && values.first < codes.first + codes.count)
    in.problem = "a destination that overlaps the source";
}

void AddScaled(OpcodeTable& table) {
  VectorAdder{table}("v_cvt_scalef32_pk_f32_fp8", [](u16 codes, float scale) {
    const u32 exponent = ExtractBits(ToBits(scale), 23, 8);
    return ScaledFp8(codes, exponent) | (ScaledFp8(codes >> 8, exponent) << 32);
  });
  table.Add(
      "v_cvt_scale_pk8_f32_fp8",
      {.unit = Unit::kVector, .roles = "w", .execute = WidenEight, .prepare = PrepareWidenEight});
}

}  // namespace

void AddVectorConvert(OpcodeTable& table) {
  AddStandard(table);
  AddShortFloats(table);
  AddScaled(table);
  const bool is_fnuz = table.GetArch() == Arch::kGfx942;
  AddEightBit(table, "fp8", is_fnuz ? SmallFloat::kE4m3Fnuz : SmallFloat::kE4m3);
  AddEightBit(table, "bf8", is_fnuz ? SmallFloat::kE5m2Fnuz : SmallFloat::kE5m2);
}

}  // namespace lockstep::sim
