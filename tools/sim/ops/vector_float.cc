#include <cfloat>
#include <numbers>

#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/vector_alu.h"

namespace lockstep::sim {
namespace {

using Context = LaneContext;

float Median(float a, float b, float c) {
  if (std::isunordered(a, b) || std::isnan(c)) return MinNumber(MinNumber(a, b), c);
  return MaxNumber(MinNumber(a, b), MinNumber(MaxNumber(a, b), c));
}

void AddSingle(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_add_f32", "v_pk_add_f32", [](float a, float b) { return a + b; });
  add("v_sub_f32", [](float a, float b) { return a - b; });
  add("v_subrev_f32", [](float a, float b) { return b - a; });
  add("v_mul_f32", "v_pk_mul_f32", [](float a, float b) { return a * b; });
  add("v_mul_legacy_f32 v_mul_dx9_zero_f32",
      [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
  const auto fma = [](float a, float b, float c) { return std::fma(a, b, c); };
  add("v_fma_f32 v_fmaak_f32 v_fmamk_f32", "v_pk_fma_f32", fma);
  VectorAdder{table, {.roles = "x"}}("v_fmac_f32", fma);
  VectorAdder{table, {.is_mixed = true}}("v_fma_mix_f32 v_fma_mix_f32_bf16", fma);
  add("v_min_f32 v_min_num_f32", [](float a, float b) { return MinNumber(a, b); });
  add("v_max_f32 v_max_num_f32", [](float a, float b) { return MaxNumber(a, b); });
  add("v_minimum_f32", [](float a, float b) { return Minimum(a, b); });
  add("v_maximum_f32", [](float a, float b) { return Maximum(a, b); });
  add("v_min3_f32 v_min3_num_f32",
      [](float a, float b, float c) { return MinNumber(MinNumber(a, b), c); });
  add("v_max3_f32 v_max3_num_f32",
      [](float a, float b, float c) { return MaxNumber(MaxNumber(a, b), c); });
  add("v_minimum3_f32", [](float a, float b, float c) { return Minimum(Minimum(a, b), c); });
  add("v_maximum3_f32", [](float a, float b, float c) { return Maximum(Maximum(a, b), c); });
  add("v_minmax_num_f32", [](float a, float b, float c) { return MaxNumber(MinNumber(a, b), c); });
  add("v_maxmin_num_f32", [](float a, float b, float c) { return MinNumber(MaxNumber(a, b), c); });
  add("v_med3_f32 v_med3_num_f32", [](float a, float b, float c) { return Median(a, b, c); });
  add("v_ceil_f32", [](float a) { return std::ceil(a); });
  add("v_floor_f32", [](float a) { return std::floor(a); });
  add("v_trunc_f32", [](float a) { return std::trunc(a); });
  add("v_rndne_f32", [](float a) { return std::nearbyint(a); });
  add("v_fract_f32", [](float a) { return Minimum(a - std::floor(a), 1 - (FLT_EPSILON / 2)); });
  add("v_ldexp_f32", [](float a, i32 n) { return std::ldexp(a, n); });
  add("v_frexp_mant_f32", [](float a) {
    int exponent = 0;
    return std::frexp(a, &exponent);
  });
  add("v_frexp_exp_i32_f32",
      [](float a) { return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0; });
}

// Sums and products of 16-bit values are exact in a double, or far from a tie.
template <typename T>
void AddShort(OpcodeTable& table, const std::string& type) {
  const VectorAdder add{table};
  const auto both = [&](const std::string& prefix) {
    return prefix + "_" + type + " " + prefix + "_num_" + type;
  };
  add("v_add_" + type, "v_pk_add_" + type, [](T a, T b) { return T::From(*a + *b); });
  add("v_sub_" + type, [](T a, T b) { return T::From(*a - *b); });
  add("v_mul_" + type, "v_pk_mul_" + type, [](T a, T b) { return T::From(*a * *b); });
  const auto fma = [](T a, T b, T c) { return T::From((*a * *b) + *c); };
  add("v_fma_" + type, "v_pk_fma_" + type, fma);
  VectorAdder{table, {.roles = "x"}}("v_fmac_" + type, "v_pk_fmac_" + type, fma);
  add(both("v_min"), both("v_pk_min"), [](T a, T b) { return T::From(MinNumber(*a, *b)); });
  add(both("v_max"), both("v_pk_max"), [](T a, T b) { return T::From(MaxNumber(*a, *b)); });
}

template <typename T>
float DotProduct(u32 a, u32 b, float c) {
  const auto product = [&](int shift) {
    return *FromBits<T>(a >> shift) * *FromBits<T>(b >> shift);
  };
  return static_cast<float>(product(0) + product(16) + c);
}

void AddMixed(OpcodeTable& table) {
  const auto fma = [](float a, float b, float c) { return Half::From(std::fma(double{a}, b, c)); };
  VectorAdder{table, {.is_mixed = true}}("v_fma_mixlo_f16", fma);
  VectorAdder{table, {.parameter = 1, .is_mixed = true}}("v_fma_mixhi_f16", fma);

  const VectorAdder dot{table, {.traits = {.is_dot_product = true}}};
  const VectorAdder accumulate{table, {.roles = "x", .traits = {.is_dot_product = true}}};
  const auto halves = [](u32 a, u32 b, float c) { return DotProduct<Half>(a, b, c); };
  const auto bf16s = [](u32 a, u32 b, float c) { return DotProduct<Bf16>(a, b, c); };
  dot("v_dot2_f32_f16", halves);
  dot("v_dot2_f32_bf16", bf16s);
  accumulate("v_dot2c_f32_f16", halves);
  accumulate("v_dot2c_f32_bf16", bf16s);
}

void AddDouble(OpcodeTable& table) {
  const VectorAdder add{table};
  add("v_add_f64", [](double a, double b) { return a + b; });
  add("v_mul_f64", [](double a, double b) { return a * b; });
  const auto fma = [](double a, double b, double c) { return std::fma(a, b, c); };
  add("v_fma_f64 v_fmaak_f64 v_fmamk_f64", fma);
  VectorAdder{table, {.roles = "x"}}("v_fmac_f64", fma);
  add("v_ldexp_f64", [](double a, i32 n) { return std::ldexp(a, n); });
  add("v_floor_f64", [](double a) { return std::floor(a); });
  add("v_trunc_f64", [](double a) { return std::trunc(a); });
  add("v_rndne_f64", [](double a) { return std::nearbyint(a); });
}

float Flush(float value) { return std::abs(value) < FLT_MIN ? std::copysign(0.0F, value) : value; }

// The manuals promise only 1 ULP, with denormals flushed. So each chip gets its own choice between
// the two floats around the true value, and code that relies on the last bit shows it.
template <typename Function>
float Approximate(Context context, float input, Function function) {
  const double exact = function(Flush(input));
  // The sign of the host's NaN depends on its C library.
  if (std::isnan(exact) && !std::isnan(input)) return std::bit_cast<float>(0xFFC00000U);
  const auto nearest = static_cast<float>(exact);
  if (nearest == exact || !std::isnormal(nearest)) return Flush(nearest);
  const u32 hash = static_cast<u32>(ToBits(input)) * 0x9E3779B1U >> 30;
  if (hash != static_cast<u32>(context.arch)) return nearest;
  const auto other =
      FromBits<float>(ToBits(nearest) + (std::abs(exact) > std::abs(nearest) ? 1 : -1));
  return std::isnormal(other) ? other : nearest;
}

// The argument is in turns.
double Sine(double turns) {
  const double reduced = std::remainder(turns, 1);
  return std::abs(reduced) == 0.5 ? 0 : std::sin(2 * std::numbers::pi * reduced);
}

void AddTranscendental(OpcodeTable& table) {
  const VectorAdder add{table, {.unit = Unit::kTranscendental}};
  const auto add_approximate = [&]<typename Function>(std::string_view names, Function) {
    add(names, [](Context context, float a) { return Approximate(context, a, Function()); });
  };
  add_approximate("v_rcp_f32 v_rcp_iflag_f32 v_s_rcp_f32", [](double a) { return 1 / a; });
  add_approximate("v_rsq_f32 v_s_rsq_f32", [](double a) { return 1 / std::sqrt(a); });
  add_approximate("v_sqrt_f32 v_s_sqrt_f32", [](double a) { return std::sqrt(a); });
  add_approximate("v_exp_f32 v_s_exp_f32", [](double a) { return std::exp2(a); });
  add_approximate("v_log_f32 v_s_log_f32", [](double a) { return std::log2(a); });
  add_approximate("v_tanh_f32", [](double a) { return std::tanh(a); });
  add_approximate("v_sin_f32", [](double a) { return Sine(a); });
  add_approximate("v_cos_f32", [](double a) { return Sine(std::remainder(a, 1) + 0.25); });
  add("v_rcp_f16", [](Half a) { return Half::From(1 / *a); });
  add("v_exp_f16", [](Half a) { return Half::From(std::exp2(*a)); });
}

int BiasedExponent(float value) { return static_cast<int>((ToBits(value) >> 23) & 0xFF); }

// The three steps of division. The manuals' pseudocode scales by 2^64 here and back by 2^32, and
// always in one direction, which cannot give a quotient; this is the reading under which it does.
Flagged<float> ScaleForDivision(float value, float denominator, float numerator) {
  if (numerator == 0 || denominator == 0) return {NAN, false};
  const auto scaled = [value](bool applies, int n) {
    return applies ? std::ldexp(value, n) : value;
  };
  const bool has_tiny_reciprocal = std::abs(1.0 / denominator) < FLT_MIN;
  const bool has_tiny_quotient = std::abs(double{numerator} / denominator) < FLT_MIN;
  if (BiasedExponent(numerator) - BiasedExponent(denominator) >= 96) {
    return {scaled(value == denominator, 64), true};
  }
  if (BiasedExponent(denominator) == 0) return {scaled(true, 64), false};
  if (has_tiny_reciprocal) {
    return {scaled(!has_tiny_quotient || value == denominator, -64), has_tiny_quotient};
  }
  if (has_tiny_quotient) return {scaled(value == numerator, 64), true};
  return {scaled(BiasedExponent(numerator) <= 23, 64), false};
}

float FixUpQuotient(float quotient, float denominator, float numerator) {
  const bool is_special = !std::isfinite(numerator) || !std::isfinite(denominator) ||
                          numerator == 0 || denominator == 0 || !std::isfinite(quotient) ||
                          BiasedExponent(numerator) - BiasedExponent(denominator) < -150;
  const float correct = numerator / denominator;
  return is_special ? correct : std::copysign(quotient, correct);
}

void AddDivision(OpcodeTable& table) {
  VectorAdder{table, {.roles = "ww"}}(
      "v_div_scale_f32", [](float a, float d, float n) { return ScaleForDivision(a, d, n); });
  VectorAdder{table, {.traits = {.reads_vcc = true}}}(
      "v_div_fmas_f32", [](float a, float b, float c, bool was_scaled) -> float {
        if (!was_scaled) return std::fma(a, b, c);
        return std::ldexp(std::fma(double{a}, b, c), BiasedExponent(c) > 127 ? 64 : -64);
      });
  VectorAdder{table}("v_div_fixup_f32",
                     [](float q, float d, float n) { return FixUpQuotient(q, d, n); });
}

}  // namespace

void AddVectorFloat(OpcodeTable& table) {
  AddSingle(table);
  AddShort<Half>(table, "f16");
  AddShort<Bf16>(table, "bf16");
  AddMixed(table);
  AddDouble(table);
  AddTranscendental(table);
  AddDivision(table);
}

}  // namespace lockstep::sim
