#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/sim/checks/counters.h"
#include "tools/sim/checks/hazards.h"
#include "tools/sim/dispatch.h"
#include "tools/sim/observer.h"

namespace lockstep::sim {

class Workgroup;

// The architectural state of a wave.
struct Registers {
  std::array<uint32_t, kScalarRegisters> scalar = {};
  std::vector<Lanes> vector;
  bool scc = false;
  uint32_t mode = 0;
  uint32_t schedule_mode = 0;
  uint32_t cluster_id = 0;  // 0 outside a cluster.
  SlotOffsets slot_offsets = {};
};

template <typename Visit>
void ForEachLane(uint64_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// A wave runs until it ends, blocks, polls or has had its turn, and can be resumed from there. The
// rest of its interface is what instructions are written in.
class Wave {
 public:
  enum class State : uint8_t { kReady, kAtBarrier, kPolling, kEnded };

  Wave(Workgroup& workgroup, int index);

  // Throws Fault. Returns whether it got anywhere.
  bool Run();

  [[nodiscard]] State GetState() const { return state_; }
  [[nodiscard]] const Instruction& Current() const { return *current_; }
  [[nodiscard]] uint64_t InstructionsRun() const { return instructions_run_; }
  [[nodiscard]] int Index() const { return index_; }
  [[nodiscard]] int LaneCount() const { return lanes_; }
  [[nodiscard]] uint64_t AllLanes() const { return ~uint64_t{0} >> (kMaxLanes - lanes_); }
  [[nodiscard]] Arch GetArch() const { return dispatch_.device->arch; }
  [[nodiscard]] const RunOptions& Options() const { return options_; }
  [[nodiscard]] const Dispatch& GetDispatch() const { return dispatch_; }
  [[nodiscard]] Workgroup& GetWorkgroup() const { return workgroup_; }

  // Registers. A scalar operand of one register is zero-extended, and a mask has a bit per lane.
  Registers registers;
  [[nodiscard]] Lanes* Vector(const Operand& operand) {
    return &registers.vector[FirstRegister(operand, registers.slot_offsets)];
  }
  [[nodiscard]] uint64_t ReadScalar(const Operand& operand) const;
  void WriteScalar(const Operand& operand, uint64_t value);
  [[nodiscard]] uint64_t Mask(int first) const {
    return (registers.scalar[first] | (uint64_t{registers.scalar[first + 1]} << 32)) & AllLanes();
  }
  [[nodiscard]] uint64_t Exec() const { return Mask(kExec); }
  void SetExec(uint64_t lanes);

  // Control flow, in addresses.
  [[nodiscard]] uint64_t NextAddress() const;
  void Jump(uint64_t address);
  void End();
  // Lets others run at the next backward branch, if the loop does nothing but look at memory.
  void NotePoll() { polled_ = true; }

  // Synchronisation.
  void Wait(Queue queue, uint32_t remaining);
  void Signal(BarrierScope scope);
  void Await(BarrierScope scope);

  // Memory. Each faults outside an allocation.
  const uint8_t* ReadGlobal(int lane, uint64_t address, uint32_t bytes) {
    return Global(lane, address, bytes, /*is_write=*/false);
  }
  void WriteGlobal(int lane, uint64_t address, uint32_t bytes, const void* data);
  // Aligned, for an atomic operation.
  uint32_t& GlobalWord(int lane, uint64_t address);
  uint8_t* Scratch(int lane, uint32_t address, uint32_t bytes);
  // Comes before the current instruction's reads and writes of LDS.
  void BeginLdsAccess();
  void ObserveLds(const Lanes& addresses, uint32_t bytes, bool is_write) const;

 private:
  void Step(const Instruction& instruction);
  void Answer(const Instruction& comparison, uint64_t lanes);
  void CheckOperands(const Instruction& instruction) const;
  void Execute(const Instruction& instruction);
  void ExecutePair(const Instruction& first, const Instruction& second);
  uint8_t* Global(int lane, uint64_t address, uint32_t bytes, bool is_write) {
    if (!region_.Contains(address, bytes)) FindRegion(lane, address, bytes);
    if (observer_ != nullptr) observer_->OnGlobalAccess(address, bytes, is_write);
    return region_.At(address);
  }
  void FindRegion(int lane, uint64_t address, uint32_t bytes);

  Workgroup& workgroup_;
  const Dispatch& dispatch_;
  const RunOptions& options_;
  Observer* observer_;
  int index_;
  int lanes_;

  State state_ = State::kReady;
  BarrierScope awaited_ = BarrierScope::kWorkgroup;
  const Instruction* current_;
  const Instruction* next_;
  uint64_t instructions_run_ = 0;
  bool polled_ = false;
  bool worked_ = false;

  Counters counters_;
  Hazards hazards_;
  Region region_;  // The one that was accessed last.
  std::vector<uint8_t> scratch_;
};

}  // namespace lockstep::sim
