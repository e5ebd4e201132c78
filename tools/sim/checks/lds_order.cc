#include "tools/sim/checks/lds_order.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "tools/sim/fault.h"

namespace lockstep::sim {
namespace {

uint32_t TicketOf(uint32_t tag) { return tag >> 8; }
uint32_t WaveOf(uint32_t tag) { return (tag >> 3) & 31; }
uint32_t QueueOf(uint32_t tag) { return tag & 7; }

template <typename T>
void Quadruple(std::vector<T>& cells) {
  std::vector<T> split(cells.size() * 4);
  for (size_t i = 0; i < split.size(); ++i) split[i] = cells[i / 4];
  cells = std::move(split);
}

}  // namespace

LdsOrder::LdsOrder(Arch arch, uint32_t bytes, int waves)
    : arch_(arch),
      writers_((bytes + 3) / 4),
      reading_planes_(writers_.size()),
      readers_(2 * waves),
      recent_(bytes == 0 ? 0 : waves) {}

void LdsOrder::Begin(const LdsAccessor& accessor) {
  if (recent_.empty()) return;
  const Queue queue = accessor.instruction->opcode->queue;
  const auto index = static_cast<uint32_t>(queue);
  const uint32_t ticket = accessor.counters->Issued()[index];
  accessor_ = accessor;
  tag_ = (ticket << 8) | (accessor.wave << 3) | index;
  known_ordered_ = tag_;
  plane_ = (2 * accessor.wave) + (queue == Queue::kLds ? 0 : 1);
  recent_[accessor.wave][index][ticket % kRemembered] = {tag_, accessor.instruction};
}

bool LdsOrder::IsOrdered(Tag earlier) const {
  const uint32_t queue = QueueOf(earlier);
  if (WaveOf(earlier) != WaveOf(tag_)) {
    return accessor_.published[WaveOf(earlier)][queue] >= TicketOf(earlier);
  }
  // Async loads are counted in order, but may write LDS in any.
  const bool is_in_order = queue == QueueOf(tag_) && static_cast<Queue>(queue) != Queue::kAsyncLoad;
  return is_in_order || earlier == tag_ ||
         accessor_.counters->Retired()[queue] >= TicketOf(earlier);
}

void LdsOrder::RaiseUnordered(int lane, uint32_t cell, Tag earlier, const char* now,
                              const char* before) const {
  const auto& [tag, instruction] =
      recent_[WaveOf(earlier)][QueueOf(earlier)][TicketOf(earlier) % kRemembered];
  const std::string culprit = tag == earlier ? Describe(*instruction) : "an earlier instruction";
  const char* counter = WaitName(arch_, static_cast<Queue>(QueueOf(earlier)));
  if (WaveOf(earlier) == WaveOf(tag_)) {
    RaiseAtLane(Rule::kMissingWait, lane, "LDS byte ", cell << cell_shift_, " is ", now, " while ",
                culprit, " may still be ", before, " it; that needs a wait on ", counter);
  }
  RaiseAtLane(Rule::kLdsRace, lane, "LDS byte ", cell << cell_shift_, " is ", now, " while ",
              culprit, " of wave ", WaveOf(earlier), " may still be ", before,
              " it; that wave must wait on ", counter, " and then meet this one at a barrier");
}

void LdsOrder::SplitCellsIfNeeded(uint32_t address, uint32_t bytes) {
  if (((address | bytes) & ((1U << cell_shift_) - 1)) == 0) return;
  cell_shift_ = 0;
  Quadruple(writers_);
  Quadruple(reading_planes_);
  for (std::vector<Tag>& plane : readers_) Quadruple(plane);
  for (const auto& [cell, writer] : std::exchange(equal_writers_, {})) {
    for (uint32_t byte = 0; byte < 4; ++byte) equal_writers_.emplace((4 * cell) + byte, writer);
  }
}

void LdsOrder::Read(int lane, uint32_t address, uint32_t bytes) {
  SplitCellsIfNeeded(address, bytes);
  std::vector<Tag>& plane = readers_[plane_];
  if (plane.empty()) plane.resize(writers_.size());
  const uint32_t end = (address + bytes) >> cell_shift_;
  for (uint32_t cell = address >> cell_shift_; cell < end; ++cell) {
    const Tag writer = writers_[cell];
    if (writer != known_ordered_) {
      if (writer == 0) {
        RaiseAtLane(Rule::kUnwrittenLds, lane, "nothing has written LDS byte ", cell << cell_shift_,
                    ", or only a wave that no barrier orders before this read");
      }
      if (!IsOrdered(writer)) RaiseUnordered(lane, cell, writer, "read", "writing");
      known_ordered_ = writer;
    }
    plane[cell] = tag_;
    reading_planes_[cell] |= uint64_t{1} << plane_;
  }
}

void LdsOrder::Write(int lane, uint32_t address, uint32_t bytes, bool changes_value) {
  SplitCellsIfNeeded(address, bytes);
  const uint32_t end = (address + bytes) >> cell_shift_;
  if (accessor_.may_overwrite_early) {
    std::fill(writers_.begin() + (address >> cell_shift_), writers_.begin() + end, tag_);
    return;
  }
  for (auto entry = equal_writers_.lower_bound(address >> cell_shift_);
       entry != equal_writers_.end() && entry->first < end;) {
    const auto [cell, writer] = *entry;
    const bool is_ordered = IsOrdered(writer);
    if (!is_ordered && changes_value) RaiseUnordered(lane, cell, writer, "overwritten", "writing");
    entry = is_ordered ? equal_writers_.erase(entry) : std::next(entry);
  }
  for (uint32_t cell = address >> cell_shift_; cell < end; ++cell) {
    const Tag writer = std::exchange(writers_[cell], tag_);
    if (writer != 0 && !IsOrdered(writer)) {
      if (changes_value) RaiseUnordered(lane, cell, writer, "overwritten", "writing");
      equal_writers_.emplace(cell, writer);
    }
    for (uint64_t planes = std::exchange(reading_planes_[cell], 0); planes != 0;
         planes &= planes - 1) {
      const Tag reader = readers_[std::countr_zero(planes)][cell];
      if (!IsOrdered(reader)) RaiseUnordered(lane, cell, reader, "overwritten", "reading");
    }
  }
}

}  // namespace lockstep::sim
