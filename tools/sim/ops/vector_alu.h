// Turns a function of one lane's values into a vector instruction. Reading operands, modifiers,
// SDWA, DPP, denormal modes and EXEC are handled here, once for all of them.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "tools/sim/isa/opcode.h"
#include "tools/sim/ops/values.h"

namespace lockstep::sim {

// What a function gets if it takes this as its first parameter. It then answers for integer
// clamping.
struct LaneContext {
  const Modifiers* modifiers;
  Arch arch;
  u32 mode;
  int parameter;  // VectorForm::parameter.
  int lane;
};

struct LaneSource {
  const u32* low;
  const u32* high;
};

struct LaneResults {
  Lanes low;
  Lanes high;
  Lanes flag;
};

using LaneSources = std::array<LaneSource, 4>;

// A bool is a lane's bit of a mask. A source without an operand is the destination under the
// roles "x", and VCC if it is a bool.
struct LaneFunction {
  void (*compute)(const LaneSources&, LaneContext, int lanes, LaneResults&);
  ValueType result;
  bool has_flag;
  bool takes_context;
  std::array<ValueType, 4> sources;
  int source_count;
};

struct VectorForm {
  Unit unit = Unit::kVector;
  std::string_view roles = "w";
  Traits traits;  // With is_packed, the function is applied to each half.
  int parameter = 0;
  bool is_mixed = false;  // Each f32 source may instead be an f16 that op_sel and op_sel_hi pick.
};

void AddLaneFunction(OpcodeTable& table, std::string_view names, const VectorForm& form,
                     const LaneFunction& function);

// Copies the lanes of `from` that are set in `lanes`.
void WriteLanes(Lanes& to, const u32* from, u64 lanes);

namespace vector_alu_internal {

template <typename T>
T Load(const LaneSource& source, int lane) {
  return FromBits<T>(source.low[lane] | (sizeof(T) == 8 ? u64{source.high[lane]} << 32 : 0));
}

template <typename F, bool kTakesContext, typename R, typename... A, size_t... kIndex>
LaneFunction Describe(std::index_sequence<kIndex...> /*indices*/) {
  const auto compute = [](const LaneSources& sources, LaneContext context, int lanes,
                          LaneResults& __restrict results) {
    for (int lane = 0; lane < lanes; ++lane) {
      context.lane = lane;
      R result;
      if constexpr (kTakesContext) {
        result = F{}(context, Load<A>(sources[kIndex], lane)...);
      } else {
        result = F{}(Load<A>(sources[kIndex], lane)...);
      }
      results.low[lane] = ToBits(result);
      if constexpr (WidthOf(kTypeOf<R>) == 64) results.high[lane] = ToBits(result) >> 32;
      if constexpr (kIsFlagged<R>) results.flag[lane] = result.flag;
    }
  };
  return {compute, kTypeOf<R>, kIsFlagged<R>, kTakesContext, {kTypeOf<A>...}, sizeof...(A)};
}

template <typename F, typename R, typename... A>
LaneFunction Describe(R (F::* /*call*/)(A...) const) {
  return Describe<F, false, R, A...>(std::index_sequence_for<A...>());
}

template <typename F, typename R, typename... A>
LaneFunction Describe(R (F::* /*call*/)(LaneContext, A...) const) {
  return Describe<F, true, R, A...>(std::index_sequence_for<A...>());
}

}  // namespace vector_alu_internal

// Adds instructions of one form: add("v_and_b32", [](u32 a, u32 b) { return a & b; }).
struct VectorAdder {
  OpcodeTable& table;
  VectorForm form;

  template <typename F>
  void operator()(std::string_view names, F /*function*/) const {
    AddLaneFunction(table, names, form, vector_alu_internal::Describe(&F::operator()));
  }

  // Also adds the packed instruction that applies the function to both halves.
  template <typename F>
  void operator()(std::string_view names, std::string_view packed_names, F function) const {
    (*this)(names, function);
    VectorAdder packed = *this;
    packed.form.traits.is_packed = true;
    packed(packed_names, function);
  }
};

}  // namespace lockstep::sim
