#include "common/runtime/kernel_entry.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace lockstep {
namespace {

std::string_view Slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), size);
}

// What lies past the end reads as zeros.
template <typename T>
T Read(std::string_view bytes, uint64_t offset) {
  T value = {};
  Slice(bytes, offset, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

// Removes these words from the start of `code`, if they are there.
bool Consume(std::string_view& code, std::initializer_list<uint32_t> words) {
  const std::string_view bytes(reinterpret_cast<const char*>(words.begin()), 4 * words.size());
  if (!code.starts_with(bytes)) return false;
  code.remove_prefix(bytes.size());
  return true;
}

}  // namespace

std::string_view KernelCode(std::string_view code_object, std::string_view kernel) {
  const auto header = Read<Elf64_Ehdr>(code_object, 0);
  const auto section = [&](uint64_t index) {
    return Read<Elf64_Shdr>(code_object, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) {
    return Slice(code_object, of.sh_offset, of.sh_size);
  };
  for (int index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_DYNSYM) continue;
    const std::string_view symbols = contents(table);
    const std::string_view names = contents(section(table.sh_link));
    for (uint64_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = Read<Elf64_Sym>(symbols, at);
      const std::string_view name = Slice(names, symbol.st_name, kernel.size() + 1);
      if (name.substr(0, name.find('\0')) != kernel) continue;
      const Elf64_Shdr text = section(symbol.st_shndx);
      return Slice(contents(text), symbol.st_value - text.sh_addr, symbol.st_size);
    }
  }
  return {};
}

bool HasEntryWorkaround(std::string_view code) {
  constexpr uint32_t kNop = 0x7E000000;                                   // v_nop
  const auto skip_replay_mode = [&] { Consume(code, {0xB9800641, 1}); };  // s_setreg of MODE[25]
  // global_wb
  if (Consume(code, {0xEE0B007C, 0, 0, kNop})) return true;
  // global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE
  if (Consume(code, {0xEE174000, 0x40000, 0, kNop})) return true;
  // s_mov_b64 s[64:65], 0, and then that prefetch from s[64:65].
  skip_replay_mode();
  if (!Consume(code, {0xBEC00180, kNop})) return false;
  skip_replay_mode();
  return Consume(code, {0xEE174040, 0x40000, 0});
}

}  // namespace lockstep
