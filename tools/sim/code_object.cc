#include "tools/sim/code_object.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"
#include "tools/sim/device.h"

namespace lockstep::sim {
namespace {

namespace elf = llvm::ELF;
namespace msgpack = llvm::msgpack;
using ElfFile = llvm::object::ELF64LEFile;
using Descriptor = llvm::amdhsa::kernel_descriptor_t;

constexpr std::string_view kElfMagic = "\177ELF";
constexpr uint32_t kMaxArgumentBytes = 1 << 16;
// Entries of a table can name the same bytes again and again, so the file's size bounds no cost.
constexpr size_t kMaxSegments = 64;
constexpr size_t kMaxSymbols = 1 << 16;
constexpr size_t kMaxNameBytes = 4096;
constexpr uint64_t kMaxNoteBytes = 16 << 20;
constexpr size_t kMaxMetadataDepth = 16;

// Unwinds to ParseCodeObject.
struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw Malformed(otherwise);
}

template <typename T>
T Take(llvm::Expected<T> value) {
  if (!value) throw Malformed(llvm::toString(value.takeError()));
  return std::move(*value);
}

int Bits(uint32_t word, int first, int count) {
  return static_cast<int>((word >> first) & ((1U << count) - 1));
}

std::optional<Arch> ArchOf(const ElfFile& file) {
  switch (file.getHeader().e_flags & elf::EF_AMDGPU_MACH) {
    case elf::EF_AMDGPU_MACH_AMDGCN_GFX942:
      return Arch::kGfx942;
    case elf::EF_AMDGPU_MACH_AMDGCN_GFX950:
      return Arch::kGfx950;
    case elf::EF_AMDGPU_MACH_AMDGCN_GFX1250:
      return Arch::kGfx1250;
    default:
      return std::nullopt;
  }
}

std::string LoadSegments(const ElfFile& file) {
  std::string image;
  const auto segments = Take(file.program_headers());
  Require(segments.size() <= kMaxSegments, "it has more than 64 segments");
  for (const auto& segment : segments) {
    if (segment.p_type != elf::PT_LOAD) continue;
    const llvm::ArrayRef<uint8_t> contents = Take(file.getSegmentContents(segment));
    Require(segment.p_vaddr <= kMaxCodeObjectBytes &&
                segment.p_memsz <= kMaxCodeObjectBytes - segment.p_vaddr &&
                contents.size() <= segment.p_memsz,
            "a segment lies outside the largest image that can be loaded");
    image.resize(std::max<uint64_t>(image.size(), segment.p_vaddr + segment.p_memsz));
    std::ranges::copy(contents, image.data() + segment.p_vaddr);
  }
  return image;
}

struct Symbols {
  std::map<llvm::StringRef, uint64_t> addresses;
  std::map<uint64_t, uint64_t> function_ends;  // By start.
};

Symbols ReadSymbols(const ElfFile& file) {
  Symbols symbols;
  bool has_table = false;
  for (const auto& table : Take(file.sections())) {
    if (table.sh_type != elf::SHT_DYNSYM) continue;
    Require(!std::exchange(has_table, true), "it has two tables of dynamic symbols");
    const llvm::StringRef names = Take(file.getStringTableForSymtab(table));
    const auto entries = Take(file.symbols(&table));
    Require(entries.size() <= kMaxSymbols, "it has more than 65536 symbols");
    for (const auto& symbol : entries) {
      const llvm::StringRef name = Take(symbol.getName(names));
      Require(name.size() <= kMaxNameBytes, "a symbol's name has more than 4096 bytes");
      symbols.addresses[name] = symbol.st_value;
      if (symbol.getType() != elf::STT_FUNC) continue;
      // Hand-written assembly leaves the size at zero.
      const auto* section = Take(file.getSection(symbol.st_shndx));
      symbols.function_ends[symbol.st_value] = symbol.st_size != 0
                                                   ? symbol.st_value + symbol.st_size
                                                   : section->sh_addr + section->sh_size;
    }
  }
  return symbols;
}

llvm::StringRef FindMetadata(const ElfFile& file) {
  llvm::StringRef blob;
  uint64_t note_bytes = 0;
  for (const auto& section : Take(file.sections())) {
    if (section.sh_type != elf::SHT_NOTE) continue;
    Require(section.sh_size <= kMaxNoteBytes - note_bytes, "it has more than 16 MiB of notes");
    note_bytes += section.sh_size;
  }
  for (const auto& section : Take(file.sections())) {
    if (section.sh_type != elf::SHT_NOTE) continue;
    llvm::Error error = llvm::Error::success();
    for (const auto& note : file.notes(section, error)) {
      if (note.getType() == elf::NT_AMDGPU_METADATA) blob = note.getDescAsStringRef(4);
    }
    if (error) throw Malformed(llvm::toString(std::move(error)));
  }
  Require(!blob.empty(), "it has no metadata note");
  return blob;
}

// LLVM's document class crashes on some keys that are not text, and nests without limit.
void RequirePlainMetadata(llvm::StringRef blob) {
  struct Level {
    uint64_t left;  // Keys and values count apart.
    bool is_map;
  };
  msgpack::Reader reader(blob);
  for (std::vector<Level> open = {{1, false}}; !open.empty();) {
    if (open.back().left == 0) {
      open.pop_back();
      continue;
    }
    const bool is_key = open.back().left-- % 2 == 0 && open.back().is_map;
    msgpack::Object object;
    Require(Take(reader.read(object)) && (!is_key || object.Kind == msgpack::Type::String),
            "its metadata is damaged");
    if (object.Kind == msgpack::Type::Map) open.push_back({2 * object.Length, true});
    if (object.Kind == msgpack::Type::Array) open.push_back({object.Length, false});
    Require(open.size() - 1 <= kMaxMetadataDepth, "its metadata is nested more than 16 deep");
  }
}

// The entry `key` of a metadata map, or null.
msgpack::DocNode* Field(msgpack::DocNode& map, llvm::StringRef key) {
  Require(!map.isEmpty() && map.isMap(), "its metadata has something else where a map belongs");
  const auto found = map.getMap().find(key);
  return found == map.getMap().end() || found->second.isEmpty() ? nullptr : &found->second;
}

uint32_t Number(msgpack::DocNode* node, const std::string& what) {
  const bool is_signed = node != nullptr && node->getKind() == msgpack::Type::Int;
  Require(is_signed || (node != nullptr && node->getKind() == msgpack::Type::UInt),
          "its metadata has no number for " + what);
  const uint64_t value = is_signed ? node->getInt() : node->getUInt();
  Require(value <= UINT32_MAX, "its metadata has a number out of range for " + what);
  return value;
}

uint32_t Number(msgpack::DocNode& map, const std::string& key) {
  return Number(Field(map, key), key);
}

std::string Text(msgpack::DocNode& map, const std::string& key) {
  const msgpack::DocNode* node = Field(map, key);
  Require(node != nullptr && node->isString(), "its metadata has no text for " + key);
  return node->getString().str();
}

std::vector<msgpack::DocNode> List(msgpack::DocNode& map, const std::string& key) {
  msgpack::DocNode* node = Field(map, key);
  if (node == nullptr) return {};
  Require(node->isArray(), "its metadata has no list for " + key);
  return {node->getArray().begin(), node->getArray().end()};
}

// Field positions: "Kernel Descriptor" in LLVM's AMDGPU user guide.
void ApplyDescriptor(const Descriptor& descriptor, Arch arch, Kernel& kernel) {
  const bool is_gfx1250 = arch == Arch::kGfx1250;
  const uint32_t rsrc1 = descriptor.compute_pgm_rsrc1;
  const uint32_t rsrc2 = descriptor.compute_pgm_rsrc2;
  const uint32_t properties = descriptor.kernel_code_properties;
  const auto flag = [](uint32_t word, int bit) { return Bits(word, bit, 1) != 0; };
  kernel.lds_bytes = descriptor.group_segment_fixed_size;
  kernel.scratch_bytes = descriptor.private_segment_fixed_size;
  kernel.vector_registers = (Bits(rsrc1, 0, 6) + 1) * LimitsOf(arch).register_granule;
  if (!is_gfx1250) kernel.first_accumulator = (Bits(descriptor.compute_pgm_rsrc3, 0, 6) + 1) * 4;
  const uint32_t fp16_overflow = Bits(rsrc1, 26, 1);
  kernel.entry = {
      .dispatch_pointer = flag(properties, 1),
      .queue_pointer = flag(properties, 2),
      .argument_pointer = flag(properties, 3),
      .dispatch_id = flag(properties, 4),
      .preloaded_dwords = Bits(descriptor.kernarg_preload, 0, 7),
      .preload_offset_dwords = Bits(descriptor.kernarg_preload, 7, 9),
      .user_sgprs = Bits(rsrc2, 1, is_gfx1250 ? 6 : 5),
      .workgroup_id = {flag(rsrc2, 7), flag(rsrc2, 8), flag(rsrc2, 9)},
      .mode = Bits(rsrc1, 12, 8) | (fp16_overflow << 23),
  };
  Require(kernel.entry.preloaded_dwords <= 32, kernel.name + " preloads more than 32 dwords");
}

Kernel ReadKernel(msgpack::DocNode& entry, const Symbols& symbols, const CodeObject& object) {
  Kernel kernel;
  kernel.name = Text(entry, ".name");
  // Messages and listings repeat it.
  Require(
      kernel.name.size() <= kMaxNameBytes && std::ranges::all_of(kernel.name, absl::ascii_isgraph),
      "a kernel's name is not one word of at most 4096 bytes");
  const auto symbol = symbols.addresses.find(Text(entry, ".symbol"));
  Require(symbol != symbols.addresses.end() && symbol->second <= object.image.size() &&
              object.image.size() - symbol->second >= sizeof(Descriptor),
          kernel.name + " has no descriptor");
  Descriptor descriptor{};
  std::memcpy(&descriptor, &object.image[symbol->second], sizeof(descriptor));
  ApplyDescriptor(descriptor, object.arch, kernel);

  kernel.code_offset = symbol->second + descriptor.kernel_code_entry_byte_offset;
  const auto end = symbols.function_ends.find(kernel.code_offset);
  Require(end != symbols.function_ends.end() && kernel.code_offset < end->second &&
              end->second <= object.image.size(),
          kernel.name + " has no code");
  kernel.code_bytes = end->second - kernel.code_offset;

  kernel.scalar_registers = static_cast<int>(Number(entry, ".sgpr_count"));
  kernel.max_threads = Number(entry, ".max_flat_workgroup_size");
  kernel.argument_bytes = Number(entry, ".kernarg_segment_size");
  Require(kernel.argument_bytes <= kMaxArgumentBytes, kernel.name + " has too many arguments");
  for (msgpack::DocNode& node : List(entry, ".args")) {
    const KernelArgument& argument = kernel.arguments.emplace_back(KernelArgument{
        .kind = Text(node, ".value_kind"),
        .offset = Number(node, ".offset"),
        .size = Number(node, ".size"),
    });
    Require(uint64_t{argument.offset} + argument.size <= kMaxArgumentBytes,
            kernel.name + " has an argument outside its segment");
  }
  std::vector<msgpack::DocNode> cluster = List(entry, ".cluster_dims");
  for (size_t i = 0; i < std::min(cluster.size(), kernel.cluster.size()); ++i) {
    kernel.cluster[i] = std::max(1U, Number(&cluster[i], ".cluster_dims"));
  }
  return kernel;
}

absl::StatusOr<CodeObject> Parse(std::string_view bytes) {
  Require(bytes.starts_with(kElfMagic), "it is not an ELF file");
  Require(bytes.size() <= kMaxCodeObjectBytes, "it is larger than 256 MiB");
  const std::string aligned(bytes);
  const ElfFile file = Take(ElfFile::create(aligned));
  const auto& header = file.getHeader();
  Require(header.getFileClass() == elf::ELFCLASS64 && header.e_machine == elf::EM_AMDGPU,
          "it is an ELF file for another kind of processor");
  Require(header.e_type == elf::ET_DYN, "it is not linked");
  const uint8_t abi = header.e_ident[elf::EI_ABIVERSION];
  Require(abi >= elf::ELFABIVERSION_AMDGPU_HSA_V4 && abi <= elf::ELFABIVERSION_AMDGPU_HSA_V6,
          "its code-object version is not 4, 5 or 6");
  const std::optional<Arch> arch = ArchOf(file);
  if (!arch) {
    return absl::FailedPreconditionError(
        "the code object is for another GPU than gfx942, gfx950 or gfx1250");
  }

  CodeObject object{.arch = *arch, .image = LoadSegments(file)};
  const Symbols symbols = ReadSymbols(file);
  const llvm::StringRef blob = FindMetadata(file);
  RequirePlainMetadata(blob);
  msgpack::Document metadata;
  Require(metadata.readFromBlob(blob, /*Multi=*/false), "its metadata is damaged");
  for (msgpack::DocNode& entry : List(metadata.getRoot(), "amdhsa.kernels")) {
    object.kernels.push_back(ReadKernel(entry, symbols, object));
  }
  return object;
}

}  // namespace

const Kernel* CodeObject::Find(std::string_view name) const {
  const auto found = std::ranges::find(kernels, name, &Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

absl::StatusOr<CodeObject> ParseCodeObject(std::string_view file) {
  try {
    return Parse(file);
  } catch (const Malformed& defect) {
    return absl::InvalidArgumentError(
        absl::StrCat("not a whole AMDGPU code object: ", defect.what()));
  }
}

std::string_view ElfFileAt(const void* start) {
  const char* bytes = static_cast<const char*>(start);
  if (std::strncmp(bytes, kElfMagic.data(), kElfMagic.size()) != 0) return {};
  elf::Elf64_Ehdr header{};
  std::memcpy(&header, start, sizeof(header));
  // Linkers put the section table last.
  return {bytes, header.e_shoff + (uint64_t{header.e_shnum} * header.e_shentsize)};
}

}  // namespace lockstep::sim
