#include "tools/sim/timing/recorder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "tools/sim/timing/lds_banks.h"

namespace lockstep::sim {
namespace {

constexpr uint32_t kSectorBytes = 64;
constexpr uint32_t kSectorsPerLine = kCacheLineBytes / kSectorBytes;
constexpr uint32_t kLdsSegmentBytes = 64 << 10;
constexpr uint32_t kTensorLdsBytesPerCycle = 256;
constexpr uint32_t kLongestDependence = 15;
constexpr uint64_t kMostArgumentBytes = 4096;

// The workgroups of a cluster that get a tensor load's data from one read of L2.
int Sharers(const Wave& wave, const Instruction& instruction) {
  if (instruction.opcode->unit != Unit::kTensor) return 1;
  return std::max(1, std::popcount(wave.registers.scalar[instruction.operands[1].first] & 0xFFFF));
}

}  // namespace

Recorder::Recorder(const Dispatch& dispatch, const Switches& switches, uint64_t workgroup)
    : dispatch_(dispatch),
      switches_(switches),
      roles_(dispatch.program->Instructions().size(), Role::kNotSeen),
      registers_(dispatch.WavesPerWorkgroup(),
                 std::vector<Register>(dispatch.kernel->vector_registers)),
      has_run_(dispatch.WavesPerWorkgroup(), std::vector<bool>(roles_.size())),
      l1_(CoreTimingOf(dispatch.device->arch).l1_bytes),
      scalar_cache_(16 << 10) {
  WaitCounts none;
  none.fill(kNoWait);
  trace_.workgroup = workgroup;
  trace_.waves.resize(registers_.size());
  trace_.waits.assign(roles_.size(), none);
  trace_.conflicts.resize(roles_.size());
}

bool Recorder::Follow(const Wave& wave, const Instruction& instruction) {
  std::vector<Register>& registers = registers_[wave.Index()];
  const auto registers_of = [&](const Operand& operand) {
    return std::span(registers).subspan(FirstRegister(operand, wave.registers.slot_offsets),
                                        operand.count);
  };
  const uint32_t now = trace_.waves[wave.Index()].size();
  const bool is_alu = IsVectorAlu(unit_);
  bool is_payload = unit_ == Unit::kMatrix;
  uint32_t producer = 0;
  for (const Operand& operand : instruction.operands) {
    if (!operand.IsVector()) continue;
    is_payload |= unit_ == Unit::kLds && operand.count > 1;
    if (!operand.is_read) continue;
    for (const Register& each : registers_of(operand)) {
      is_payload |= each.is_payload;
      producer = std::max(producer, each.written_by);
    }
  }
  // For a 32-bit multiply-add, LLVM gives this instruction any register as its addend's upper half.
  if (instruction.mnemonic.starts_with("v_mad_") && instruction.operands[0].count == 2)
    is_payload = false;
  // LLVM spills scalars to lanes of any register that is free.
  if (instruction.mnemonic.starts_with("v_writelane")) is_payload = false;
  if (producer != 0 && now - producer <= kLongestDependence)
    step_->producer_distance = now - producer;
  for (const Operand& operand : instruction.operands) {
    if (!operand.IsVector() || !operand.is_written) continue;
    std::ranges::fill(registers_of(operand),
                      Register{.written_by = is_alu ? now : 0, .is_payload = is_payload});
  }
  return is_payload;
}

// Of the wave's last instruction, if that compared payload.
void Recorder::NoteAnswer(const Wave& wave) {
  const auto& steps = trace_.waves[wave.Index()];
  if (steps.empty()) return;
  const Instruction& last = dispatch_.program->Instructions()[steps.back().instruction];
  Role& role = roles_[steps.back().instruction];
  if (role == Role::kControl || !last.mnemonic.starts_with("v_cmp")) return;
  const uint64_t lanes =
      last.mnemonic.starts_with("v_cmpx") ? wave.Exec() : wave.ReadScalar(last.operands[0]);
  role = lanes != 0 ? Role::kTrueComparison : Role::kFalseComparison;
}

void Recorder::OnInstruction(const Wave& wave, const Instruction& instruction) {
  FinishStep();
  NoteAnswer(wave);
  step_ = &trace_.waves[wave.Index()].emplace_back();
  step_->instruction = &instruction - dispatch_.program->Instructions().data();
  if (wave.GetArch() == Arch::kGfx1250) {
    const bool has_bit_2 = (wave.registers.schedule_mode & 4) != 0;
    step_->holds_wave = !has_bit_2 && switches_.wmma_holds_wave;
    step_->holds_valu = has_bit_2 && !switches_.coexecution_with_bit_2;
  }
  unit_ = instruction.opcode->unit;
  sharers_ = Sharers(wave, instruction);
  if (unit_ == Unit::kTensor) {
    step_->lds_segment =
        wave.registers.scalar[instruction.operands[0].first + 1] / kLdsSegmentBytes;
  }
  bool is_payload = Follow(wave, instruction);
  if (instruction.partner) is_payload &= Follow(wave, *instruction.partner);
  Role& role = roles_[step_->instruction];
  // A wave without results compares its zeros, but the others' values would be junk in a survey.
  const bool is_comparison = role == Role::kFalseComparison || role == Role::kTrueComparison;
  if ((is_payload || is_comparison) && instruction.mnemonic.starts_with("v_cmp") &&
      instruction.mnemonic.find("_f32") != std::string::npos) {
    role = Role::kPayload;
    return;
  }
  role = std::max(role, is_payload ? Role::kPayload : Role::kControl);
  if (unit_ != Unit::kVectorMemory || is_payload) return;
  if (has_run_[wave.Index()][step_->instruction]) role = Role::kStream;
  has_run_[wave.Index()][step_->instruction] = true;
}

void Recorder::OnGlobalAccess(uint64_t address, uint32_t bytes, bool is_write) {
  step_->is_write = is_write;
  step_->reads_arguments = address - dispatch_.argument_address < kMostArgumentBytes;
  requested_bytes_ += bytes;
  for (uint64_t sector = address / kSectorBytes; sector <= (address + bytes - 1) / kSectorBytes;
       ++sector) {
    if (sectors_.empty() || sectors_.back() != sector) sectors_.push_back(sector);
  }
}

void Recorder::FinishStep() {
  if (sectors_.empty()) return;
  std::ranges::sort(sectors_);
  sectors_.erase(std::ranges::unique(sectors_).begin(), sectors_.end());
  const uint32_t bytes = std::exchange(requested_bytes_, 0);
  step_->bytes = std::max<uint32_t>(bytes, sectors_.size() * kSectorBytes);
  if (step_->is_write) {
    step_->l2_bytes = bytes;
    trace_.written_bytes += bytes;
  } else {
    Cache& cache = unit_ == Unit::kScalarMemory ? scalar_cache_ : l1_;
    step_->first_line = trace_.missed_lines.size();
    for (const uint64_t sector : sectors_) {
      const uint64_t line = sector / kSectorsPerLine;
      if (!cache.Access(line)) trace_.missed_lines.push_back(line);
    }
    step_->lines = trace_.missed_lines.size() - step_->first_line;
    step_->l2_bytes = step_->lines * kCacheLineBytes;
    trace_.l1_miss_bytes += step_->l2_bytes;
    step_->l2_bytes /= sharers_;
    trace_.l2_read_bytes += step_->l2_bytes;
  }
  if (unit_ == Unit::kTensor) step_->lds_cycles = bytes / kTensorLdsBytesPerCycle;
  sectors_.clear();
}

void Recorder::OnLdsAccess(const Lanes& addresses, uint64_t lanes, uint32_t bytes, bool is_write) {
  const LdsCycles cycles =
      LdsAccessCycles(dispatch_.device->arch, switches_, addresses, lanes, bytes, is_write);
  step_->lds_cycles += cycles.total;
  if (dispatch_.device->arch == Arch::kGfx1250)
    step_->lds_segment = addresses[0] / kLdsSegmentBytes;
  trace_.lds_conflict_cycles += cycles.conflicts;
  trace_.conflicts[step_->instruction] += cycles.conflicts;
}

void Recorder::OnWait(Queue queue, uint32_t remaining) {
  if (queue == Queue::kScalar && remaining != 0) return;
  step_->waits = true;
  trace_.waits[step_->instruction][static_cast<size_t>(queue)] = remaining;
}

void Recorder::OnBarrierSignal(BarrierScope scope) {
  step_->signals = scope == BarrierScope::kWorkgroup;
}
void Recorder::OnBarrierWait(BarrierScope scope) {
  step_->awaits = scope == BarrierScope::kWorkgroup;
}

Trace Recorder::TakeTrace() {
  FinishStep();
  return std::move(trace_);
}

}  // namespace lockstep::sim
