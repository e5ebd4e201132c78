#include "tools/sim/ops/vector_alu.h"

#include <algorithm>

#include "tools/sim/fault.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

constexpr u32 kRoundingBits = 0x0F;
constexpr u32 kKeepsF32Inputs = 0x10;
constexpr u32 kKeepsF32Results = 0x20;
constexpr u32 kKeepsOtherDenormals = 0xC0;

constexpr Operand kImplicitVcc = {.kind = Operand::Kind::kScalar, .first = kVcc, .count = 2};

template <typename Change>
const u32* Transform(const u32* from, Lanes& to, Change change) {
  for (int lane = 0; lane < kMaxLanes; ++lane) to[lane] = change(from[lane]);
  return to.data();
}

const u32* Broadcast(u32 value, Lanes& to) {
  to.fill(value);
  return to.data();
}

u32 FlushDenormal(u32 bits) { return (bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits; }

u64 MaskOf(const Lanes& flags, u64 lanes) {
  u64 mask = 0;
  for (int lane = 0; lane < kMaxLanes; ++lane) mask |= u64{flags[lane] & 1} << lane;
  return mask & lanes;
}

size_t FirstSource(const Instruction& instruction, const VectorForm& form, bool is_gfx1250) {
  // gfx1250's v_cmpx writes nothing but EXEC.
  return form.traits.writes_exec && is_gfx1250
             ? 0
             : std::min(form.roles.size(), instruction.operands.size());
}

// One execution of one instruction.
class Execution {
 public:
  Execution(Wave& wave, const Instruction& instruction, const VectorForm& form,
            const LaneFunction& function)
      : wave_(wave),
        instruction_(instruction),
        modifiers_(instruction.modifiers),
        form_(form),
        function_(function),
        first_source_(FirstSource(instruction, form, wave.GetArch() == Arch::kGfx1250)),
        enabled_(wave.Exec()) {}

  void Run() {
    LaneSources sources;
    LaneResults results;
    for (int i = 0; i < function_.source_count; ++i) sources[i] = Fetch(i);
    Compute(sources, results);
    Commit(results);
  }

  void RunPacked() {
    std::array<LaneResults, 2> halves;
    for (const bool high : {false, true}) {
      LaneSources sources;
      for (int i = 0; i < function_.source_count; ++i) sources[i] = {FetchHalf(i, high), nullptr};
      Compute(sources, halves[high ? 1 : 0]);
    }
    Lanes* destination = wave_.Vector(instruction_.operands[0]);
    if (WidthOf(function_.result) == 32) {
      WriteLanes(destination[1], halves[1].low.data(), enabled_);
    } else {
      for (int lane = 0; lane < kMaxLanes; ++lane) halves[0].low[lane] |= halves[1].low[lane] << 16;
    }
    WriteLanes(destination[0], halves[0].low.data(), enabled_);
  }

 private:
  [[nodiscard]] const Operand& SourceOperand(int index) const {
    if (first_source_ + index < instruction_.operands.size()) {
      return instruction_.operands[first_source_ + index];
    }
    return function_.sources[index] == ValueType::kFlag ? kImplicitVcc : instruction_.operands[0];
  }

  LaneSource Fetch(int index) {
    const Operand& operand = SourceOperand(index);
    auto& [low, high] = storage_[index];
    const bool is_mixed_half =
        form_.is_mixed && modifiers_.op_sel_hi > 0 && Bit(modifiers_.op_sel_hi, index);
    const ValueType type = is_mixed_half ? ValueType::kF16 : function_.sources[index];
    if (type == ValueType::kFlag) {
      const u64 mask = wave_.ReadScalar(operand);
      for (int lane = 0; lane < kMaxLanes; ++lane) low[lane] = (mask >> lane) & 1;
      return {low.data(), nullptr};
    }
    const int width = WidthOf(type);
    LaneSource source = {};
    if (operand.IsVector()) {
      const Lanes* registers = wave_.Vector(operand);
      source = {registers[0].data(), registers[operand.count - 1].data()};
    } else {
      const u64 bits = UniformBits(wave_, operand, ConstantType(index, type));
      source = {Broadcast(bits, low), width == 64 ? Broadcast(bits >> 32, high) : nullptr};
    }
    if (index == 0 && modifiers_.dpp) source = Exchange(source, width);
    if (index < 2 && modifiers_.sdwa) source.low = SelectField(source.low, operand, index);
    if (width == 16 && (operand.high_half || Bit(modifiers_.op_sel, index))) {
      source.low = Transform(source.low, low, [](u32 bits) { return bits >> 16; });
    }
    if (operand.absolute || operand.negate) {
      const u32 sign = width == 16 ? 0x8000 : 0x80000000;
      const u32 keep = operand.absolute ? ~sign : ~0U;
      const u32 flip = operand.negate ? sign : 0;
      const u32*& word = width == 64 ? source.high : source.low;
      word = Transform(word, width == 64 ? high : low, [=](u32 x) { return (x & keep) ^ flip; });
    }
    if (is_mixed_half) source.low = Widen(source.low, low);
    source.low = ApplyInputMode(source.low, type, low);
    return source;
  }

  [[nodiscard]] bool MixesBf16() const { return instruction_.mnemonic.ends_with("bf16"); }

  // An inline constant is an f32 to the bf16 instructions, of which they pick a half.
  [[nodiscard]] ValueType ConstantType(int index, ValueType type) const {
    const bool picks_half =
        form_.is_mixed ? MixesBf16() : type == ValueType::kBf16 && Bit(modifiers_.op_sel, index);
    return picks_half ? ValueType::kInt32 : type;
  }

  const u32* Widen(const u32* halves, Lanes& storage) const {
    const bool is_bf16 = MixesBf16();
    return Transform(halves, storage,
                     [=](u32 x) { return is_bf16 ? x << 16 : ToBits(HalfToFloat(x)); });
  }

  const u32* FetchHalf(int index, bool high) {
    const Operand& operand = SourceOperand(index);
    const ValueType type = function_.sources[index];
    const bool takes_upper = Bit(high ? modifiers_.op_sel_hi : modifiers_.op_sel, index);
    Lanes& storage = storage_[index][0];
    const u32* values = nullptr;
    if (WidthOf(type) == 16) {
      // An inline constant is an f32 to the bf16 instructions, of which they pick a half.
      const ValueType word = type == ValueType::kF16 ? type : ValueType::kInt32;
      values = operand.IsVector() ? wave_.Vector(operand)->data()
                                  : Broadcast(UniformBits(wave_, operand, word), storage);
      if (takes_upper) values = Transform(values, storage, [](u32 bits) { return bits >> 16; });
    } else if (operand.IsVector()) {
      values = wave_.Vector(operand)[takes_upper ? 1 : 0].data();
    } else {
      // gfx1250 reads one scalar register for both halves.
      const bool is_pair = operand.IsScalar() && wave_.GetArch() != Arch::kGfx1250;
      values = Broadcast(wave_.ReadScalar(operand) >> (is_pair && takes_upper ? 32 : 0), storage);
    }
    if (Bit(high ? modifiers_.neg_hi : modifiers_.neg_lo, index)) {
      const u32 sign = 1U << (WidthOf(type) - 1);
      values = Transform(values, storage, [sign](u32 bits) { return bits ^ sign; });
    }
    return ApplyInputMode(values, type, storage);
  }

  const u32* ApplyInputMode(const u32* values, ValueType type, Lanes& storage) const {
    CheckMode(type);
    if (type != ValueType::kF32 || (wave_.registers.mode & kKeepsF32Inputs) != 0) return values;
    return Transform(values, storage, FlushDenormal);
  }

  void CheckMode(ValueType type) const {
    const u32 mode = wave_.registers.mode;
    if (IsFloat(type) && (mode & kRoundingBits) != 0) {
      Raise(Rule::kUnsupported, "a rounding mode other than nearest-even");
    }
    if ((type == ValueType::kF16 || type == ValueType::kF64) &&
        (mode & kKeepsOtherDenormals) != kKeepsOtherDenormals) {
      Raise(Rule::kUnsupported, "a mode that flushes f16 and f64 denormals");
    }
  }

  // DPP. It also turns off the lanes that have no source.
  LaneSource Exchange(const LaneSource& source, int width) {
    const Dpp& dpp = *modifiers_.dpp;
    const u64 readable = dpp.fetch_inactive ? wave_.AllLanes() : wave_.Exec();
    auto& [low, high] = exchanged_;
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      const int from = dpp.source_lane[lane];  // NOLINT(bugprone-signed-char-misuse): -1 is none.
      const bool is_valid = from != Dpp::kNoLane && Bit(readable, from);
      low[lane] = is_valid ? source.low[from] : 0;
      high[lane] = is_valid && width == 64 ? source.high[from] : 0;
      const bool is_selected = Bit(dpp.row_mask, lane / 16) && Bit(dpp.bank_mask, lane / 4 % 4);
      if (!is_selected || (!is_valid && !dpp.zero_invalid)) enabled_ &= ~(u64{1} << lane);
    }
    return {low.data(), high.data()};
  }

  const u32* SelectField(const u32* values, const Operand& operand, int index) {
    const BitField field = modifiers_.sdwa->sources[index];
    return Transform(values, storage_[index][0], [&](u32 bits) -> u32 {
      return operand.sign_extend ? ExtractSignedBits(bits, field.shift, field.width)
                                 : ExtractBits(bits, field.shift, field.width);
    });
  }

  template <typename T>
  void ApplyOutputModifiers(Lanes& values) const {
    Transform(values.data(), values, [&](u32 bits) -> u32 {
      const auto modify = [&](double value) {
        value *= modifiers_.output_scale;
        return modifiers_.clamp ? MinNumber(MaxNumber(value, 0.0), 1.0) : value;
      };
      if constexpr (std::is_same_v<T, float>) {
        return ToBits(static_cast<float>(modify(FromBits<float>(bits))));
      } else {
        return T::From(modify(*FromBits<T>(bits))).bits;
      }
    });
  }

  void Compute(const LaneSources& sources, LaneResults& results) const {
    const LaneContext context = {.modifiers = &modifiers_,
                                 .arch = wave_.GetArch(),
                                 .mode = wave_.registers.mode,
                                 .parameter = form_.parameter};
    std::fill(results.low.begin() + wave_.LaneCount(), results.low.end(), 0);
    function_.compute(sources, context, wave_.LaneCount(), results);
    CheckMode(function_.result);
    if (modifiers_.clamp || modifiers_.output_scale != 1) {
      if (function_.result == ValueType::kF32) ApplyOutputModifiers<float>(results.low);
      if (function_.result == ValueType::kF16) ApplyOutputModifiers<Half>(results.low);
      if (function_.result == ValueType::kBf16) ApplyOutputModifiers<Bf16>(results.low);
    }
    if (function_.result == ValueType::kF32 && (context.mode & kKeepsF32Results) == 0) {
      Transform(results.low.data(), results.low, FlushDenormal);
    }
  }

  // Puts a result that is narrower than its register in its place.
  void Place(Lanes& values, const Lanes& old) const {
    Sdwa sdwa;
    if (modifiers_.sdwa) {
      sdwa = *modifiers_.sdwa;
    } else {
      const bool high = instruction_.operands[0].high_half;
      // Before gfx1250, only the instructions that can name a half keep the other one.
      const bool keeps = high || form_.traits.keeps_other_half || function_.source_count >= 3 ||
                         wave_.GetArch() == Arch::kGfx1250;
      sdwa.destination = {.shift = static_cast<uint8_t>(high ? 16 : 0), .width = 16};
      sdwa.unused = keeps ? Sdwa::Unused::kPreserve : Sdwa::Unused::kZero;
    }
    const auto [shift, width] = sdwa.destination;
    const u32 mask = LowBits(width) << shift;
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      const u32 placed = (values[lane] << shift) & mask;
      values[lane] = sdwa.unused == Sdwa::Unused::kPreserve     ? placed | (old[lane] & ~mask)
                     : sdwa.unused == Sdwa::Unused::kSignExtend ? SignExtend(placed, shift + width)
                                                                : placed;
    }
  }

  void Commit(LaneResults& results) {
    const Operand& destination = instruction_.operands[0];
    if (function_.result == ValueType::kFlag) {
      const u64 mask = MaskOf(results.low, enabled_);
      if (first_source_ > 0) wave_.WriteScalar(destination, mask);
      if (form_.traits.writes_exec) wave_.SetExec(mask);
      return;
    }
    if (!destination.IsVector()) {
      wave_.WriteScalar(destination, results.low[0]);
      return;
    }
    Lanes* registers = wave_.Vector(destination);
    const int width = WidthOf(function_.result);
    if (width == 16 || (modifiers_.sdwa && width == 32)) Place(results.low, registers[0]);
    WriteLanes(registers[0], results.low.data(), enabled_);
    if (width == 64) WriteLanes(registers[1], results.high.data(), enabled_);
    if (function_.has_flag) {
      wave_.WriteScalar(instruction_.operands[1], MaskOf(results.flag, enabled_));
    }
  }

  Wave& wave_;
  const Instruction& instruction_;
  const Modifiers& modifiers_;
  const VectorForm& form_;
  const LaneFunction& function_;
  size_t first_source_;
  u64 enabled_;
  std::array<std::array<Lanes, 2>, 4> storage_;
  std::array<Lanes, 2> exchanged_;
};

void Prepare(const VectorForm& form, const LaneFunction& function, Instruction& instruction) {
  const Modifiers& modifiers = instruction.modifiers;
  const bool modifies_output = modifiers.clamp || modifiers.output_scale != 1;
  const bool can_modify =
      IsFloat(function.result) ? function.result != ValueType::kF64 : function.takes_context;
  if (modifies_output && !can_modify)
    instruction.problem = "an output modifier on this instruction";
  if (form.is_mixed) {
    instruction.operands[0].high_half = form.parameter != 0;
  } else if (WidthOf(function.result) == 16 && !form.traits.is_packed) {
    instruction.operands[0].high_half |= Bit(modifiers.op_sel, function.source_count);
  }
}

}  // namespace

void AddLaneFunction(OpcodeTable& table, std::string_view names, const VectorForm& form,
                     const LaneFunction& function) {
  Opcode opcode = {.unit = form.unit, .roles = form.roles, .traits = form.traits};
  if (form.traits.writes_exec && table.IsGfx1250()) opcode.roles = "";
  opcode.traits.is_packed_f32 = form.traits.is_packed && function.result == ValueType::kF32;
  opcode.prepare = [form, function](Instruction& in) { Prepare(form, function, in); };
  opcode.execute = [form, function](Wave& wave, const Instruction& instruction) {
    Execution execution(wave, instruction, form, function);
    if (form.traits.is_packed) {
      execution.RunPacked();
    } else {
      execution.Run();
    }
  };
  table.Add(names, opcode);
}

void WriteLanes(Lanes& to, const u32* from, u64 lanes) {
  if (lanes == ~u64{0}) {
    std::copy_n(from, kMaxLanes, to.begin());
  } else if (lanes == UINT32_MAX) {
    std::copy_n(from, kMaxLanes / 2, to.begin());
  } else {
    ForEachLane(lanes, [&](int lane) { to[lane] = from[lane]; });
  }
}

}  // namespace lockstep::sim
