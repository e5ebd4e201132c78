#include <string>

#include "absl/strings/str_cat.h"
#include "tools/sim/ops/dropped_writes.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/transfer.h"
#include "tools/sim/ops/values.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

Lanes Addresses(Wave& wave, const Operand& base, u32 offset) {
  Lanes addresses = *wave.Vector(base);
  for (u32& address : addresses) address += offset;
  return addresses;
}

void Load(Wave& wave, const TransferFormat& format, const Lanes& addresses, Lanes* registers) {
  wave.BeginLdsAccess();
  wave.ObserveLds(addresses, format.bytes, /*is_write=*/false);
  ForEachLane(wave.Exec(), [&](int lane) {
    ToRegisters(format, wave.GetWorkgroup().ReadLds(lane, addresses[lane], format.bytes), registers,
                lane);
  });
}

void Store(Wave& wave, const TransferFormat& format, const Lanes& addresses, const Operand& data) {
  wave.BeginLdsAccess();
  wave.ObserveLds(addresses, format.bytes, /*is_write=*/true);
  ForEachLane(LanesThatWriteLds(wave, addresses), [&](int lane) {
    wave.GetWorkgroup().WriteLds(lane, addresses[lane], format.bytes,
                                 FromRegisters(format, wave.Vector(data), lane).data());
  });
}

void LoadTransposed(const Transpose& transpose, Wave& wave, const Instruction& in) {
  if (wave.Exec() != wave.AllLanes()) {
    Raise(Rule::kUndefined, "a transposing read needs every lane active");
  }
  const Lanes addresses = Addresses(wave, in.operands[1], in.modifiers.offset);
  wave.BeginLdsAccess();
  wave.ObserveLds(addresses, transpose.bytes, /*is_write=*/false);
  std::array<LaneBytes, kMaxLanes> read;
  for (int lane = 0; lane < wave.LaneCount(); ++lane) {
    if (addresses[lane] % transpose.bytes != 0) {
      RaiseAtLane(Rule::kUndefined, lane, "a transposing read at the unaligned ", addresses[lane]);
    }
    std::copy_n(wave.GetWorkgroup().ReadLds(lane, addresses[lane], transpose.bytes),
                transpose.bytes, read[lane].begin());
  }
  transpose.Apply(std::span(read).first(wave.LaneCount()), wave.Vector(in.operands[0]));
}

void Add(OpcodeTable& table, const std::string& names, bool is_load,
         decltype(Opcode::execute) execute) {
  table.Add(names, {.unit = Unit::kLds,
                    .roles = is_load ? "w" : "",
                    .queue = Queue::kLds,
                    .execute = std::move(execute)});
}

// LDS mnemonics put the half last, and call a 16-bit load unsigned: "u16_d16_hi".
std::string LdsName(const TransferFormat& format, bool is_load) {
  if (format.part == TransferFormat::Part::kWhole) return format.name;
  return absl::StrCat(!is_load           ? "b"
                      : format.is_signed ? "i"
                                         : "u",
                      8 * format.bytes,
                      format.part == TransferFormat::Part::kHighHalf ? "_d16_hi" : "_d16");
}

// Two accesses per lane, at offsets in units of `stride` elements.
void AddPairs(OpcodeTable& table, u32 bytes, u32 stride) {
  const TransferFormat format = {.bytes = bytes};
  const u32 unit = bytes * stride;
  const std::string old_end = absl::StrCat(stride > 1 ? "2st64_b" : "2_b", 8 * bytes);
  const std::string end = absl::StrCat(stride > 1 ? "_2addr_stride64_b" : "_2addr_b", 8 * bytes);
  Add(table, "ds_read" + old_end + " ds_load" + end, true, [=](Wave& wave, const Instruction& in) {
    const Lanes first = Addresses(wave, in.operands[1], unit * in.modifiers.offset0);
    const Lanes second = Addresses(wave, in.operands[1], unit * in.modifiers.offset1);
    Load(wave, format, first, wave.Vector(in.operands[0]));
    Load(wave, format, second, wave.Vector(in.operands[0]) + (bytes / 4));
  });
  Add(table, "ds_write" + old_end + " ds_store" + end, false,
      [=](Wave& wave, const Instruction& in) {
        Store(wave, format, Addresses(wave, in.operands[0], unit * in.modifiers.offset0),
              in.operands[1]);
        Store(wave, format, Addresses(wave, in.operands[0], unit * in.modifiers.offset1),
              in.operands[2]);
      });
}

}  // namespace

void AddLds(OpcodeTable& table) {
  for (const TransferFormat& format : LoadFormats()) {
    const std::string name = LdsName(format, /*is_load=*/true);
    Add(table, absl::StrCat("ds_read_", name, " ds_load_", name), true,
        [&format](Wave& wave, const Instruction& in) {
          Load(wave, format, Addresses(wave, in.operands[1], in.modifiers.offset),
               wave.Vector(in.operands[0]));
        });
  }
  for (const TransferFormat& format : StoreFormats()) {
    const std::string name = LdsName(format, /*is_load=*/false);
    Add(table, absl::StrCat("ds_write_", name, " ds_store_", name), false,
        [&format](Wave& wave, const Instruction& in) {
          Store(wave, format, Addresses(wave, in.operands[0], in.modifiers.offset), in.operands[1]);
        });
  }
  for (const u32 bytes : {4, 8}) {
    for (const u32 stride : {1, 64}) AddPairs(table, bytes, stride);
  }
  const auto add_transposing = [&](const char* name, const Transpose& transpose) {
    Add(table, name, true,
        [&transpose](Wave& wave, const Instruction& in) { LoadTransposed(transpose, wave, in); });
  };
  add_transposing("ds_read_b64_tr_b16", kTranspose16Of64);
  add_transposing("ds_read_b64_tr_b8", kTranspose8Of64);
  add_transposing("ds_load_tr16_b128", kTranspose16Of128Gfx1250);
  add_transposing("ds_load_tr8_b64", kTranspose8Of64Gfx1250);
}

}  // namespace lockstep::sim
