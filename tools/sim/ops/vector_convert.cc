#include <cmath>
#include <string>
#include <type_traits>

#include "tools/sim/fault.h"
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

// `scale` is an e8m0 code.
float Scaled(SmallFloat format, u32 code, u32 scale) {
  constexpr int kBias = 127;
  constexpr u32 kNan = 0xFF;
  return scale == kNan ? NAN : std::ldexp(Decode(format, code), static_cast<int>(scale) - kBias);
}

u32 ExponentOf(float scale) { return ExtractBits(ToBits(scale), 23, 8); }

enum class Wide : uint8_t { kF32, kF16, kBf16 };

u64 BitsIn(Wide type, float value) {
  if (type == Wide::kF32) return ToBits(value);
  return type == Wide::kF16 ? FloatToHalf(value) : FloatToBf16(value);
}

constexpr int CodeBits(SmallFloat format) { return format == SmallFloat::kE2m1 ? 4 : 8; }

template <Wide kType, SmallFloat kFormat>
auto WidenTwo(u32 codes, float scale) {
  using Result = std::conditional_t<kType == Wide::kF32, u64, u32>;
  const auto bits = [&](int i) {
    const u32 code = ExtractBits(codes, i * CodeBits(kFormat), CodeBits(kFormat));
    return BitsIn(kType, Scaled(kFormat, code, ExponentOf(scale)));
  };
  return static_cast<Result>(bits(0) | (bits(1) << (4 * sizeof(Result))));
}

template <Wide kType, SmallFloat kFormat>
void WidenEight(Wave& wave, const Instruction& in) {
  constexpr int kPerRegister = kType == Wide::kF32 ? 1 : 2;
  constexpr int kBits = CodeBits(kFormat);
  const Lanes* codes = wave.Vector(in.operands[1]);
  const Lanes* scales = in.operands[2].IsVector() ? wave.Vector(in.operands[2]) : nullptr;
  Lanes* values = wave.Vector(in.operands[0]);
  const auto overlaps = [&](const Lanes* source, int count) {
    return source != nullptr && source < values + (8 / kPerRegister) && values < source + count;
  };
  if (overlaps(codes, kBits / 4) || overlaps(scales, 1))
    Raise(Rule::kUndefined, "the destination overlaps the source");
  const auto scales_of = [&](int lane) {
    return scales != nullptr ? (*scales)[lane] : static_cast<u32>(wave.ReadScalar(in.operands[2]));
  };
  ForEachLane(wave.Exec(), [&](int lane) {
    // The manual's pseudocode and its tables disagree on which lane's scale applies, and for fp4 on
    // which byte.
    const u32 scale = ExtractBits(scales_of(lane), 0, 8);
    if (scales_of(lane) != scales_of(lane % 16) ||
        (kBits == 4 && scales_of(lane) != scale * 0x01010101))
      Raise(Rule::kUndefined, "the manual leaves open which of these scales applies");
    for (int i = 0; i < 8; ++i) {
      const u32 code = ExtractBits(codes[i * kBits / 32][lane], i * kBits % 32, kBits);
      const u32 bits = BitsIn(kType, Scaled(kFormat, code, scale));
      u32& word = values[i / kPerRegister][lane];
      word = i % kPerRegister == 0 ? bits : word | (bits << 16);
    }
  });
}

template <Wide kType>
void AddScaled(OpcodeTable& table, const std::string& type) {
  using enum SmallFloat;
  const VectorAdder add = {table};
  add("v_cvt_scalef32_pk_" + type + "_fp8",
      [](u16 codes, float scale) { return WidenTwo<kType, kE4m3>(codes, scale); });
  add("v_cvt_scalef32_pk_" + type + "_fp4", [](Context c, u32 codes, float scale) {
    return WidenTwo<kType, kE2m1>(codes >> (8 * (c.modifiers->op_sel & 3)), scale);
  });
  table.Add("v_cvt_scale_pk8_" + type + "_fp8",
            {.unit = Unit::kVector, .roles = "w", .execute = WidenEight<kType, kE4m3>});
  table.Add("v_cvt_scale_pk8_" + type + "_fp4",
            {.unit = Unit::kVector, .roles = "w", .execute = WidenEight<kType, kE2m1>});
}

}  // namespace

void AddVectorConvert(OpcodeTable& table) {
  AddStandard(table);
  AddShortFloats(table);
  AddScaled<Wide::kF32>(table, "f32");
  AddScaled<Wide::kF16>(table, "f16");
  AddScaled<Wide::kBf16>(table, "bf16");
  const bool is_fnuz = table.GetArch() == Arch::kGfx942;
  AddEightBit(table, "fp8", is_fnuz ? SmallFloat::kE4m3Fnuz : SmallFloat::kE4m3);
  AddEightBit(table, "bf8", is_fnuz ? SmallFloat::kE5m2Fnuz : SmallFloat::kE5m2);
}

}  // namespace lockstep::sim
