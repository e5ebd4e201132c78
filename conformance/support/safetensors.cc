#include "conformance/support/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <system_error>
#include <tuple>
#include <vector>

#include "common/data_type.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/files.h"
#include "tools/base/strict_json.h"

namespace lockstep::conformance {
namespace {

using base::Invalid;
using base::Quoted;
using Json = nlohmann::json;

constexpr size_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";

struct Dtype {
  std::string_view name;
  int bits;
  std::optional<DataType> type;
};

constexpr auto kDtypes = std::to_array<Dtype>({
    {"F16", 16, DataType::kF16},
    {"BF16", 16, DataType::kBf16},
    {"F32", 32, DataType::kF32},
    {"I8", 8, DataType::kI8},
    {"I32", 32, DataType::kI32},
    {"U8", 8, DataType::kU8},
    {"F8_E4M3", 8, DataType::kF8E4M3},
    {"F8_E4M3FNUZ", 8, DataType::kF8E4M3Fnuz},
    {"F8_E8M0", 8, DataType::kF8E8M0},
    {"F4", 4, DataType::kF4E2M1x2},
    {"BOOL", 8},
    {"I16", 16},
    {"U16", 16},
    {"U32", 32},
    {"I64", 64},
    {"U64", 64},
    {"F64", 64},
    {"C64", 64},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"F8_E5M2", 8},
    {"F8_E5M2FNUZ", 8},
});

// A tensor as the header describes it.
struct Entry {
  std::string name;
  Dtype dtype;
  Shape shape;
  int64_t begin = 0;
  int64_t end = 0;
};

absl::StatusOr<std::vector<int64_t>> Sizes(const Json& fields, const char* key) {
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  const Json& list = fields[key];
  if (list.is_array() && std::ranges::all_of(list, is_size))
    return list.get<std::vector<int64_t>>();
  return Invalid(key, " is not a list of integers from 0 to 2^63 - 1");
}

std::optional<int64_t> BitsOf(const Entry& entry) {
  if (std::ranges::count(entry.shape, 0) > 0) return 0;
  int64_t bits = entry.dtype.bits;
  for (const int64_t extent : entry.shape) {
    if (__builtin_mul_overflow(bits, extent, &bits)) return std::nullopt;
  }
  return bits;
}

absl::Status ParseEntry(const Json& fields, Entry& entry) {
  if (fields.size() != 3 || !fields.contains("dtype") || !fields.contains("shape") ||
      !fields.contains("data_offsets") || !fields["dtype"].is_string()) {
    return Invalid("expected exactly a dtype name, a shape and data_offsets");
  }
  const auto name = fields["dtype"].get<std::string>();
  const auto* const dtype = std::ranges::find(kDtypes, name, &Dtype::name);
  if (dtype == kDtypes.end()) return Invalid("unknown dtype ", Quoted(name));
  entry.dtype = *dtype;
  LOCKSTEP_ASSIGN_OR_RETURN(entry.shape, Sizes(fields, "shape"));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, Sizes(fields, "data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    return Invalid("data_offsets is not [begin, end]");
  }
  entry.begin = offsets[0];
  entry.end = offsets[1];
  const std::optional<int64_t> bits = BitsOf(entry);
  if (!bits || *bits % 8 != 0 || *bits / 8 != entry.end - entry.begin) {
    return Invalid(name, ShapeText(entry.shape), " does not match its ", entry.end - entry.begin,
                   " bytes");
  }
  // The file counts 4-bit values, and a tensor counts pairs.
  if (entry.dtype.type == DataType::kF4E2M1x2) {
    if (entry.shape.back() % 2 != 0) return Invalid("the rows of F4 must be whole bytes");
    entry.shape.back() /= 2;
  }
  return absl::OkStatus();
}

absl::Status CheckCoverage(std::vector<Entry> entries, int64_t data_bytes) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tuple(entry.begin, entry.end); });
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.end > data_bytes) {
      return Invalid("the file is cut short: tensor ", Quoted(entry.name), " ends at byte ",
                     entry.end, " of ", data_bytes, " bytes of data");
    }
    if (entry.begin < covered) return Invalid("tensor ", Quoted(entry.name), " overlaps another");
    if (entry.begin > covered) return Invalid("there is a gap before tensor ", Quoted(entry.name));
    covered = entry.end;
  }
  if (covered < data_bytes) return Invalid(data_bytes - covered, " bytes follow the last tensor");
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> HeaderText(std::string_view bytes) {
  if (bytes.size() <= kLengthBytes || bytes[kLengthBytes] != '{') {
    return Invalid("this is not a safetensors file: no header follows the first 8 bytes");
  }
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    return Invalid("the header has ", length, " bytes; the limit is ", kMaxHeaderBytes);
  }
  if (length > bytes.size() - kLengthBytes) return Invalid("the file is cut short in its header");
  return bytes.substr(kLengthBytes, length);
}

struct Header {
  Metadata metadata;
  std::vector<Entry> entries;
  int64_t data_offset = 0;
};

// `start` is the beginning of a file of `file_bytes`, and need not reach its data.
absl::StatusOr<Header> ParseHeader(std::string_view start, int64_t file_bytes) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string_view text, HeaderText(start));
  LOCKSTEP_ASSIGN_OR_RETURN(const Json json, base::ParseJsonObject(text, "the header"));
  Header header = {.data_offset = static_cast<int64_t>(kLengthBytes + text.size())};
  for (const auto& [name, fields] : json.items()) {
    if (name != kMetadataKey) {
      Entry& entry = header.entries.emplace_back(Entry{.name = name});
      LOCKSTEP_RETURN_IF_ERROR(Within("tensor " + Quoted(name), ParseEntry(fields, entry)));
    } else if (fields.is_object() && std::ranges::all_of(fields, &Json::is_string)) {
      fields.get_to(header.metadata);
    } else {
      return Invalid(kMetadataKey, " is not an object of strings");
    }
  }
  // Only after this is it safe to allocate: the tensors are no larger than the file.
  LOCKSTEP_RETURN_IF_ERROR(CheckCoverage(header.entries, file_bytes - header.data_offset));
  return header;
}

// Refuses the wrong file without reading gigabytes of it. ReadFile() explains an unreadable one.
absl::Status CheckHeaderOf(const std::string& path, const MetadataCheck& check) {
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error || file_bytes > kMaxSafetensorsBytes) return absl::OkStatus();
  std::string start(std::min<int64_t>(file_bytes, kLengthBytes + kMaxHeaderBytes), '\0');
  if (!std::ifstream(path).read(start.data(), std::ssize(start))) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const Header header, ParseHeader(start, file_bytes));
  return check ? check(header.metadata) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<const HostTensor*> FindTensor(const Safetensors& file, const std::string& name) {
  if (file.tensors.contains(name)) return &file.tensors.at(name);
  if (!file.other_tensors.contains(name)) return Invalid("there is no tensor ", Quoted(name));
  return Invalid("tensor ", Quoted(name), " has dtype ", file.other_tensors.at(name).dtype,
                 ", which is not supported");
}

absl::StatusOr<Safetensors> ParseSafetensors(std::string_view bytes) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Header header, ParseHeader(bytes, std::ssize(bytes)));
  const std::string_view data = bytes.substr(header.data_offset);
  Safetensors file = {.metadata = header.metadata};
  for (const Entry& entry : header.entries) {
    const std::string_view own = data.substr(entry.begin, entry.end - entry.begin);
    if (entry.dtype.type) {
      HostTensor& tensor = file.tensors[entry.name] = HostTensor(*entry.dtype.type, entry.shape);
      std::ranges::copy(own, tensor.bytes().begin());
    } else {
      file.other_tensors[entry.name] = {std::string(entry.dtype.name), entry.shape,
                                        std::string(own)};
    }
  }
  return file;
}

absl::StatusOr<Safetensors> ReadSafetensors(const std::string& path, const MetadataCheck& check) {
  LOCKSTEP_RETURN_IF_ERROR(Within(path, CheckHeaderOf(path, check)));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string bytes, base::ReadFile(path, kMaxSafetensorsBytes));
  absl::StatusOr<Safetensors> file = ParseSafetensors(bytes);
  LOCKSTEP_RETURN_IF_ERROR(Within(path, file.status()));
  return file;
}

std::string SerializeSafetensors(const Safetensors& file) {
  struct Part {
    std::string name;
    const Dtype* dtype;
    Shape shape;
    std::string_view bytes;
  };
  std::vector<Part> parts;
  parts.reserve(file.tensors.size() + file.other_tensors.size());
  for (const auto& [name, tensor] : file.tensors) {
    Shape shape = tensor.shape();
    if (tensor.type() == DataType::kF4E2M1x2) shape.back() *= 2;
    parts.push_back(
        {name,
         std::ranges::find(kDtypes, tensor.type(), &Dtype::type),
         shape,
         {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()}});
  }
  for (const auto& [name, tensor] : file.other_tensors) {
    parts.push_back(
        {name, std::ranges::find(kDtypes, tensor.dtype, &Dtype::name), tensor.shape, tensor.bytes});
  }
  // Widest elements first, so that every tensor is aligned for readers that map the file.
  std::ranges::sort(parts, {}, [](const Part& part) {
    return std::pair(-std::max(part.dtype->bits, 8), part.name);
  });

  Json header = Json::object();
  if (!file.metadata.empty()) header[kMetadataKey] = file.metadata;
  size_t offset = 0;
  for (const Part& part : parts) {
    const size_t end = offset + part.bytes.size();
    header[part.name] = {
        {"dtype", part.dtype->name}, {"shape", part.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.append(-text.size() % kLengthBytes, ' ');

  const uint64_t length = text.size();
  std::string bytes(reinterpret_cast<const char*>(&length), kLengthBytes);
  bytes.reserve(kLengthBytes + length + offset);
  bytes += text;
  for (const Part& part : parts) bytes += part.bytes;
  return bytes;
}

}  // namespace lockstep::conformance
