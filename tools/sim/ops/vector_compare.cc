#include <string>

#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/vector_alu.h"

namespace lockstep::sim {
namespace {

template <typename F>
void AddTest(OpcodeTable& table, const std::string& name, int parameter, F test) {
  VectorAdder{table, {.parameter = parameter}}("v_cmp_" + name, test);
  VectorAdder{table, {.traits = {.writes_exec = true}, .parameter = parameter}}("v_cmpx_" + name,
                                                                                test);
}

template <typename T>
void AddComparisons(OpcodeTable& table, const std::string& type) {
  constexpr bool kIsInteger = std::is_integral_v<T>;
  for (int relation = 0; relation < (kIsInteger ? 8 : 16); ++relation) {
    const char* name = kRelations[relation];
    if (kIsInteger && relation == 5) name = "ne";
    if (kIsInteger && relation == 7) name = "t";
    AddTest(table, name + type, relation, [](LaneContext context, T a, T b) {
      if constexpr (std::is_class_v<T>) {
        return Holds(context.parameter, *a, *b);
      } else {
        return Holds(context.parameter, a, b);
      }
    });
  }
}

// From 0: signalling NaN, quiet NaN, then from -infinity through normal, denormal and zero to
// +infinity.
template <int kExponentBits, int kFractionBits>
bool IsInClasses(u32 bits, u32 classes) {
  const u32 fraction = bits & LowBits(kFractionBits);
  const u32 exponent = ExtractBits(bits, kFractionBits, kExponentBits);
  const bool is_special = exponent == LowBits(kExponentBits);
  const int size = is_special ? 3 : exponent != 0 ? 2 : fraction != 0 ? 1 : 0;
  const bool is_negative = ExtractBits(bits, kExponentBits + kFractionBits, 1) != 0;
  const u32 index = is_special && fraction != 0 ? fraction >> (kFractionBits - 1)
                    : is_negative               ? 5 - size
                                                : 6 + size;
  return ((classes >> index) & 1) != 0;
}

}  // namespace

void AddVectorCompare(OpcodeTable& table) {
  AddComparisons<i16>(table, "_i16");
  AddComparisons<u16>(table, "_u16");
  AddComparisons<i32>(table, "_i32");
  AddComparisons<u32>(table, "_u32");
  AddComparisons<i64>(table, "_i64");
  AddComparisons<u64>(table, "_u64");
  AddComparisons<Half>(table, "_f16");
  AddComparisons<float>(table, "_f32");
  AddComparisons<double>(table, "_f64");
  AddTest(table, "class_f32", 0, [](u32 a, u32 classes) { return IsInClasses<8, 23>(a, classes); });
  AddTest(table, "class_f16", 0,
          [](Half a, u16 classes) { return IsInClasses<5, 10>(a.bits, classes); });
}

}  // namespace lockstep::sim
