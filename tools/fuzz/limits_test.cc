// Input that is made to cost time or memory is refused at the limit that the docs state.
#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "tools/fuzz/parsers.h"
#include "tools/fuzz/seeds.h"

namespace lockstep::fuzz {
namespace {

using testing::HasSubstr;

std::string Refusal(std::string_view parser, const std::string& input) {
  return std::string(FindParser(parser)->read(input).message());
}

std::string Repeated(const std::string& text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Limits, OfJson) {
  const std::string deep = "{\"a\":" + std::string(1'000'000, '[');
  EXPECT_THAT(Refusal("safetensors", SafetensorsOf(deep, 0)), HasSubstr("more than 8 deep"));
  EXPECT_THAT(Refusal("report", deep), HasSubstr("more than 8 deep"));
  EXPECT_THAT(Refusal("calls", deep), HasSubstr("more than 8 deep"));
  EXPECT_THAT(Refusal("prebuilt", deep), HasSubstr("more than 8 deep"));
  EXPECT_THAT(Refusal("triton_manifest", deep), HasSubstr("more than 8 deep"));
  EXPECT_THAT(Refusal("safetensors", SafetensorsOf(deep + deep, 0)), HasSubstr("limit is 1048576"));
  EXPECT_THAT(Refusal("safetensors", SafetensorsOf("{\"a\":[" + Repeated("0,", 20'000), 0)),
              HasSubstr("more than 16384 items"));
}

// An object with that value under so many keys.
std::string ObjectOf(const std::string& value, int keys) {
  std::string object = "{";
  for (int i = 0; i < keys; ++i) object += "\"" + std::to_string(i) + "\":" + value + ",";
  object.back() = '}';
  return object;
}

TEST(Limits, OfCalls) {
  const auto batches = [](const std::string& count, int calls) {
    return ObjectOf(
        R"({"op": "gdn", "heads": [1, 1], "dims": [8, 8], "sequences": [[)" + count + ", 1]]}",
        calls);
  };
  EXPECT_THAT(Refusal("calls", batches("1", 2049)), HasSubstr("from 1 to 2048"));
  EXPECT_THAT(Refusal("calls", batches("65537", 1)), HasSubstr("more than 65536 in all"));
  EXPECT_THAT(Refusal("calls", batches("65536", 2048)), HasSubstr("more than 1048576 requests"));
  // Keeping the order of an object's keys costs the square of their number.
  EXPECT_THAT(Refusal("calls", ObjectOf(ObjectOf("0", 100'000), 1)), HasSubstr("'op' is missing"));
}

TEST(Limits, OfPrebuiltKernels) {
  EXPECT_THAT(Refusal("prebuilt", ObjectOf("{}", 1025)), HasSubstr("from 1 to 1024"));
  const auto with_argument = [](const std::string& argument) {
    return Refusal("prebuilt", absl::StrReplaceAll(PrebuiltSeeds()[0], {{"a_scale", argument}}));
  };
  EXPECT_THAT(with_argument(std::string(257, '(')), HasSubstr("longer than 256 bytes"));
  EXPECT_THAT(with_argument(Repeated("m\", \"", 128) + "m"), HasSubstr("more than 128 entries"));
}

TEST(Limits, OfCsv) {
  EXPECT_THAT(Refusal("csv", std::string(1'000'000, ',')), HasSubstr("more than 256 fields"));
  EXPECT_THAT(Refusal("csv", Repeated("a\n", 20'000)), HasSubstr("more than 10000 records"));
  EXPECT_THAT(Refusal("csv", std::string(1'000'000, '"')), HasSubstr("more than 1024 bytes"));
}

// A valid code object, to which tables and contents can be added.
class ElfFile {
 public:
  ElfFile() { std::memcpy(&header_, bytes_.data(), sizeof(header_)); }

  Elf64_Ehdr& header() { return header_; }

  Elf64_Shdr Section(uint32_t type) const {
    Elf64_Shdr section = {};
    for (size_t i = 0; section.sh_type != type; ++i)
      bytes_.copy(reinterpret_cast<char*>(&section), sizeof(section), SectionAt(i));
    return section;
  }

  void ReplaceSection(uint32_t type, const std::string& contents) {
    size_t index = 0;
    Elf64_Shdr section = Section(type);
    while (bytes_.compare(SectionAt(index), sizeof(section), BytesOf(section)) != 0) ++index;
    section.sh_offset = Append(contents);
    section.sh_size = contents.size();
    bytes_.replace(SectionAt(index), sizeof(section), BytesOf(section));
  }

  // Where they start.
  size_t Append(const std::string& contents) {
    bytes_.resize((bytes_.size() + 7) / 8 * 8);
    bytes_ += contents;
    return bytes_.size() - contents.size();
  }

  void AddSection(const Elf64_Shdr& section, int times = 1) {
    header_.e_shoff = Append(bytes_.substr(SectionAt(0), header_.e_shnum * sizeof(section)) +
                             Repeated(BytesOf(section), times));
    header_.e_shnum += times;
  }

  // The last note is the one that counts.
  void AddMetadata(const std::string& blob) {
    constexpr uint32_t kAmdgpuMetadata = 32;
    const std::string note =
        BytesOf(Elf64_Nhdr{7, static_cast<uint32_t>(blob.size()), kAmdgpuMetadata}) +
        std::string("AMDGPU\0\0", 8) + blob + std::string(-blob.size() % 4, '\0');
    AddSection({.sh_type = SHT_NOTE,
                .sh_offset = Append(note),
                .sh_size = note.size(),
                .sh_addralign = 4});
  }

  std::string Verdict() const {
    return Refusal("code_object", BytesOf(header_) + bytes_.substr(sizeof(header_)));
  }

  template <typename T>
  static std::string BytesOf(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
  }

 private:
  size_t SectionAt(size_t index) const { return header_.e_shoff + index * sizeof(Elf64_Shdr); }

  std::string bytes_ = CodeObjectSeeds().front();
  Elf64_Ehdr header_ = {};
};

TEST(Limits, OfCodeObjectMetadata) {
  const auto with = [](const std::string& value) {
    ElfFile file;
    file.AddMetadata("\x81\xA1k" + value);  // In MessagePack, {"k": value}.
    return file.Verdict();
  };
  EXPECT_EQ(with(std::string(15, '\x91') + '\1'), "");
  EXPECT_THAT(with(std::string(16, '\x91') + '\1'), HasSubstr("more than 16 deep"));
  EXPECT_THAT(with(std::string(17 << 20, '\x91')), HasSubstr("more than 16 MiB of notes"));
}

TEST(Limits, OfKernelNames) {
  std::string file = CodeObjectSeeds().front();
  file.at(file.find("\xA7Snippet") + 1) = '\x1B';
  EXPECT_THAT(Refusal("code_object", file), HasSubstr("name is not one word"));
}

// LLVM's disassembler would crash on each.
TEST(Limits, OfInstructions) {
  using namespace std::string_literals;
  EXPECT_THAT(Refusal("machine_code", "\0\xFF\x02\x04\x7E"s), HasSubstr(".long")) << "cut short";
  // v_add_f32_e64 v0, 0, s0 with the 0 as a literal, which that encoding cannot have.
  const std::string add = "\0\0\0\x01\xD1\xFF\0\0\0\0\0\0\0"s;
  EXPECT_NE(Refusal("machine_code", add), "");
  const std::string reserved_sdwa = "\0\xF9\x02\0\x7E\0\x07\x06\0"s;
  EXPECT_THAT(Refusal("machine_code", reserved_sdwa), HasSubstr(".long"));
}

// Each entry of these tables can name the same megabytes again.
TEST(Limits, OfCodeObjectTables) {
  ElfFile notes;
  notes.AddMetadata(std::string(1 << 20, '\1'));
  notes.AddSection({.sh_type = SHT_NOTE, .sh_size = 1 << 20}, 16);
  EXPECT_THAT(notes.Verdict(), HasSubstr("more than 16 MiB of notes"));

  ElfFile symbols;
  symbols.AddSection(symbols.Section(SHT_DYNSYM));
  EXPECT_THAT(symbols.Verdict(), HasSubstr("two tables of dynamic symbols"));

  ElfFile many;
  many.ReplaceSection(SHT_DYNSYM, Repeated(ElfFile::BytesOf(Elf64_Sym{}), 65537));
  EXPECT_THAT(many.Verdict(), HasSubstr("more than 65536 symbols"));

  ElfFile names;
  names.ReplaceSection(SHT_STRTAB, std::string(4097, 'n') + '\0');
  EXPECT_THAT(names.Verdict(), HasSubstr("more than 4096 bytes"));

  ElfFile segments;
  segments.header().e_phnum = 65;
  segments.header().e_phoff =
      segments.Append(Repeated(ElfFile::BytesOf(Elf64_Phdr{.p_type = PT_LOAD}), 65));
  EXPECT_THAT(segments.Verdict(), HasSubstr("more than 64 segments"));
}

}  // namespace
}  // namespace lockstep::fuzz
