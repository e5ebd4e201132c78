#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

// A bool parameter reads SCC. A bool result, or the flag of a Flagged one, sets it.
struct Function {
  using Sources = std::array<u64, 3>;
  Flagged<u64> (*compute)(const Sources&);
  std::array<ValueType, 3> sources;
  int source_count;
  bool has_result;
  bool sets_scc;
};

template <typename F, typename R, typename... A>
Function Describe(R (F::* /*call*/)(A...) const) {
  const auto compute = [](const Function::Sources& sources) -> Flagged<u64> {
    const R result = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return F{}(FromBits<A>(sources[kIndex])...);
    }(std::index_sequence_for<A...>());
    if constexpr (kIsFlagged<R>) {
      return {ToBits(result), result.flag};
    } else {
      return {ToBits(result), ToBits(result) != 0};
    }
  };
  constexpr bool kIsTest = std::is_same_v<R, bool>;
  return {compute, {kTypeOf<A>...}, sizeof...(A), !kIsTest, kIsTest || kIsFlagged<R>};
}

// With roles "x", the destination is also the last source.
void AddFunction(OpcodeTable& table, std::string_view names, std::string_view roles,
                 const Function& function) {
  const auto execute = [function](Wave& wave, const Instruction& instruction) {
    Function::Sources sources = {};
    size_t next = function.has_result ? 1 : 0;
    for (int i = 0; i < function.source_count; ++i) {
      const ValueType type = function.sources[i];
      sources[i] =
          type == ValueType::kFlag
              ? u64{wave.registers.scc}
              : UniformBits(wave, instruction.operands[next++ % instruction.operands.size()], type);
    }
    const Flagged<u64> result = function.compute(sources);
    if (function.has_result) wave.WriteScalar(instruction.operands[0], result.value);
    if (function.sets_scc) wave.registers.scc = result.flag;
  };
  table.Add(names, {.roles = function.has_result ? roles : "", .execute = execute});
}

struct Adder {
  OpcodeTable& table;
  std::string_view roles = "w";
  bool scc_is_nonzero = false;

  template <typename F>
  void operator()(std::string_view names, F /*function*/) const {
    Function function = Describe(&F::operator());
    function.sets_scc |= scc_is_nonzero;
    AddFunction(table, names, roles, function);
  }
};

Flagged<u32> WithCarry(u64 sum) { return {static_cast<u32>(sum), sum >> 32 != 0}; }
Flagged<i32> WithOverflow(i64 sum) { return {static_cast<i32>(sum), !std::in_range<i32>(sum)}; }

void AddArithmetic(OpcodeTable& table) {
  const Adder add{table};
  add("s_add_u32 s_add_co_u32", [](u32 a, u32 b) { return WithCarry(u64{a} + b); });
  add("s_sub_u32 s_sub_co_u32", [](u32 a, u32 b) { return WithCarry(u64{a} - b); });
  add("s_addc_u32 s_add_co_ci_u32", [](u32 a, u32 b, bool c) { return WithCarry(u64{a} + b + c); });
  add("s_subb_u32 s_sub_co_ci_u32", [](u32 a, u32 b, bool c) { return WithCarry(u64{a} - b - c); });
  add("s_add_i32 s_add_co_i32", [](i32 a, i32 b) { return WithOverflow(i64{a} + b); });
  add("s_sub_i32 s_sub_co_i32", [](i32 a, i32 b) { return WithOverflow(i64{a} - b); });
  add("s_lshl1_add_u32", [](u32 a, u32 b) { return WithCarry((u64{a} << 1) + b); });
  add("s_lshl2_add_u32", [](u32 a, u32 b) { return WithCarry((u64{a} << 2) + b); });
  add("s_lshl3_add_u32", [](u32 a, u32 b) { return WithCarry((u64{a} << 3) + b); });
  add("s_lshl4_add_u32", [](u32 a, u32 b) { return WithCarry((u64{a} << 4) + b); });
  add("s_add_nc_u64", [](u64 a, u64 b) { return a + b; });
  add("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
  add("s_mul_u64", [](u64 a, u64 b) { return a * b; });
  add("s_mul_i32", [](u32 a, u32 b) { return a * b; });
  add("s_mul_hi_u32", [](u32 a, u32 b) -> u32 { return (u64{a} * b) >> 32; });
  add("s_mul_hi_i32", [](i32 a, i32 b) -> u32 { return (i64{a} * b) >> 32; });
  add("s_min_i32", [](i32 a, i32 b) { return Flagged{std::min(a, b), a < b}; });
  add("s_min_u32", [](u32 a, u32 b) { return Flagged{std::min(a, b), a < b}; });
  add("s_max_i32", [](i32 a, i32 b) { return Flagged{std::max(a, b), a >= b}; });
  add("s_max_u32", [](u32 a, u32 b) { return Flagged{std::max(a, b), a >= b}; });

  const Adder update{table, "x"};
  update("s_addk_i32 s_addk_co_i32", [](i16 k, i32 d) { return WithOverflow(i64{d} + k); });
  update("s_mulk_i32", [](i16 k, u32 d) -> u32 { return d * k; });
  update("s_bitset0_b32", [](u32 bit, u32 d) { return d & ~(1U << (bit & 31)); });
  update("s_bitset1_b32", [](u32 bit, u32 d) { return d | (1U << (bit & 31)); });
  update("s_bitset0_b64", [](u32 bit, u64 d) { return d & ~(u64{1} << (bit & 63)); });
  update("s_bitset1_b64", [](u32 bit, u64 d) { return d | (u64{1} << (bit & 63)); });
  update("s_cmov_b32 s_cmov_b64", [](u64 a, bool scc, u64 d) { return scc ? a : d; });
  update("s_cmovk_i32", [](i16 k, bool scc, i32 d) -> i32 { return scc ? k : d; });
}

void AddMoves(OpcodeTable& table) {
  const Adder add{table};
  add("s_mov_b32", [](u32 a) { return a; });
  add("s_mov_b64", [](u64 a) { return a; });
  add("s_movk_i32 s_sext_i32_i16", [](i16 a) -> i32 { return a; });
  add("s_sext_i32_i8", [](u32 a) { return SignExtend(a, 8); });
  add("s_cselect_b32", [](u32 a, u32 b, bool scc) { return scc ? a : b; });
  add("s_cselect_b64", [](u64 a, u64 b, bool scc) { return scc ? a : b; });
  add("s_pack_ll_b32_b16", [](u32 a, u32 b) { return Pack(a, b); });
  add("s_pack_lh_b32_b16", [](u32 a, u32 b) { return Pack(a, b >> 16); });
  add("s_pack_hl_b32_b16", [](u32 a, u32 b) { return Pack(a >> 16, b); });
  add("s_pack_hh_b32_b16", [](u32 a, u32 b) { return Pack(a >> 16, b >> 16); });
  add("s_brev_b32", [](u32 a) { return ReverseBits(a); });
  add("s_bfm_b32", [](u32 count, u32 offset) { return LowBits(count & 31) << (offset & 31); });
  add("s_bfm_b64", [](u32 n, u32 offset) { return ((u64{1} << (n & 63)) - 1) << (offset & 63); });
  add("s_ff1_i32_b32 s_ctz_i32_b32", [](u32 a) { return TrailingZeros(a); });
  add("s_ff1_i32_b64 s_ctz_i32_b64", [](u64 a) { return TrailingZeros(a); });
  add("s_flbit_i32_b32 s_clz_i32_u32", [](u32 a) { return LeadingZeros(a); });
  add("s_flbit_i32_b64 s_clz_i32_u64", [](u64 a) { return LeadingZeros(a); });
  add("s_flbit_i32 s_cls_i32", [](i32 a) { return LeadingSignBits(a); });
}

template <typename T>
T ExtractBits64(T value, u32 field) {
  const u32 count = std::min((field >> 16) & 127, 64U);
  if (count == 0) return 0;
  return static_cast<T>(static_cast<u64>(value >> (field & 63)) << (64 - count)) >> (64 - count);
}

template <typename T>
void AddLogic(const Adder& add) {
  const auto sized = [](const char* first, const char* second = nullptr) {
    const std::string suffix = absl::StrCat("_b", 8 * sizeof(T));
    return first + suffix + (second == nullptr ? "" : absl::StrCat(" ", second, suffix));
  };
  constexpr u32 kShiftMask = (8 * sizeof(T)) - 1;
  add(sized("s_not"), [](T a) { return ~a; });
  add(sized("s_and"), [](T a, T b) { return a & b; });
  add(sized("s_or"), [](T a, T b) { return a | b; });
  add(sized("s_xor"), [](T a, T b) { return a ^ b; });
  add(sized("s_nand"), [](T a, T b) { return ~(a & b); });
  add(sized("s_nor"), [](T a, T b) { return ~(a | b); });
  add(sized("s_xnor"), [](T a, T b) { return ~(a ^ b); });
  add(sized("s_andn2", "s_and_not1"), [](T a, T b) { return a & ~b; });
  add(sized("s_orn2", "s_or_not1"), [](T a, T b) { return a | ~b; });
  add(sized("s_lshl"), [](T a, u32 n) { return a << (n & kShiftMask); });
  add(sized("s_lshr"), [](T a, u32 n) { return a >> (n & kShiftMask); });
  add(sized("s_bcnt1_i32"), [](T a) { return std::popcount(a); });
  add(sized("s_bitcmp0"), [](T a, u32 n) { return ((a >> (n & kShiftMask)) & 1) == 0; });
  add(sized("s_bitcmp1"), [](T a, u32 n) { return ((a >> (n & kShiftMask)) & 1) == 1; });
}

void AddBitwise(OpcodeTable& table) {
  const Adder add{.table = table, .scc_is_nonzero = true};
  AddLogic<u32>(add);
  AddLogic<u64>(add);
  add("s_ashr_i32", [](i32 a, u32 n) { return a >> (n & 31); });
  add("s_ashr_i64", [](i64 a, u32 n) { return a >> (n & 63); });
  add("s_bfe_u32", [](u32 a, u32 field) { return ExtractBits(a, field, (field >> 16) & 127); });
  add("s_bfe_i32",
      [](i32 a, u32 field) { return ExtractSignedBits(a, field, (field >> 16) & 127); });
  add("s_bfe_u64", [](u64 a, u32 field) { return ExtractBits64(a, field); });
  add("s_bfe_i64", [](i64 a, u32 field) { return ExtractBits64(a, field); });
  add("s_abs_i32", [](i32 a) -> u32 { return std::abs(i64{a}); });
  add("s_absdiff_i32", [](u32 a, u32 b) -> u32 { return std::abs(i64{static_cast<i32>(a - b)}); });
}

void AddExecUpdates(OpcodeTable& table) {
  const auto add = [&](std::string_view names, u64 (*combine)(u64 source, u64 exec),
                       bool saves_old = true) {
    const auto execute = [combine, saves_old](Wave& wave, const Instruction& instruction) {
      const u64 old = wave.Exec();
      wave.SetExec(combine(wave.ReadScalar(instruction.operands[1]), old));
      wave.WriteScalar(instruction.operands[0], saves_old ? old : wave.Exec());
      wave.registers.scc = wave.Exec() != 0;
    };
    table.Add(names, {.roles = "w", .execute = execute});
  };
  add("s_and_saveexec_b32 s_and_saveexec_b64", [](u64 s, u64 exec) { return s & exec; });
  add("s_or_saveexec_b32 s_or_saveexec_b64", [](u64 s, u64 exec) { return s | exec; });
  add("s_xor_saveexec_b32 s_xor_saveexec_b64", [](u64 s, u64 exec) { return s ^ exec; });
  add("s_and_not1_saveexec_b32 s_andn2_saveexec_b64", [](u64 s, u64 exec) { return s & ~exec; });
  add("s_or_not1_saveexec_b32 s_orn2_saveexec_b64", [](u64 s, u64 exec) { return s | ~exec; });
  add("s_and_not0_saveexec_b32 s_andn1_saveexec_b64", [](u64 s, u64 exec) { return ~s & exec; });
  add("s_and_not0_wrexec_b32 s_andn1_wrexec_b64", [](u64 s, u64 exec) { return ~s & exec; }, false);
  add("s_and_not1_wrexec_b32 s_andn2_wrexec_b64", [](u64 s, u64 exec) { return s & ~exec; }, false);
}

// `Second` differs from `T` where the instruction holds a 16-bit constant.
template <typename T, typename Second = T>
void AddComparisons(OpcodeTable& table, const char* prefix, const char* type) {
  for (int relation = 1; relation < (std::is_integral_v<T> ? 7 : 15); ++relation) {
    const auto execute = [relation](Wave& wave, const Instruction& instruction) {
      const auto a = FromBits<T>(UniformBits(wave, instruction.operands[0], kTypeOf<T>));
      const auto b = FromBits<Second>(UniformBits(wave, instruction.operands[1], kTypeOf<T>));
      wave.registers.scc = Holds<T>(relation, a, b);
    };
    table.Add(absl::StrCat(prefix, kRelations[relation], type), {.execute = execute});
  }
}

// Only gfx1250 has these.
void AddFloat(OpcodeTable& table) {
  const Adder add{table};
  add("s_add_f32", [](float a, float b) { return a + b; });
  add("s_sub_f32", [](float a, float b) { return a - b; });
  add("s_mul_f32", [](float a, float b) { return a * b; });
  add("s_fmaak_f32 s_fmamk_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
  Adder{table, "x"}("s_fmac_f32", [](float a, float b, float d) { return std::fma(a, b, d); });
  add("s_min_num_f32", [](float a, float b) { return MinNumber(a, b); });
  add("s_max_num_f32", [](float a, float b) { return MaxNumber(a, b); });
  add("s_minimum_f32", [](float a, float b) { return Minimum(a, b); });
  add("s_maximum_f32", [](float a, float b) { return Maximum(a, b); });
  add("s_ceil_f32", [](float a) { return std::ceil(a); });
  add("s_floor_f32", [](float a) { return std::floor(a); });
  add("s_trunc_f32", [](float a) { return std::trunc(a); });
  add("s_rndne_f32", [](float a) { return std::nearbyint(a); });
  add("s_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); });
  add("s_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  add("s_cvt_i32_f32", [](float a) { return ToInteger<i32>(a); });
  add("s_cvt_u32_f32", [](float a) { return ToInteger<u32>(a); });
  add("s_cvt_f16_f32", [](float a) { return Half::From(a); });
  add("s_cvt_f32_f16", [](Half a) -> float { return *a; });
  add("s_cvt_hi_f32_f16", [](u32 a) { return HalfToFloat(a >> 16); });
  AddComparisons<float>(table, "s_cmp_", "_f32");
}

}  // namespace

void AddScalarAlu(OpcodeTable& table) {
  AddArithmetic(table);
  AddMoves(table);
  AddBitwise(table);
  AddExecUpdates(table);
  AddFloat(table);
  AddComparisons<i32>(table, "s_cmp_", "_i32");
  AddComparisons<u32>(table, "s_cmp_", "_u32");
  AddComparisons<u64>(table, "s_cmp_", "_u64");
  AddComparisons<i32, i16>(table, "s_cmpk_", "_i32");
  AddComparisons<u32, u16>(table, "s_cmpk_", "_u32");
}

}  // namespace lockstep::sim
