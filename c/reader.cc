#include "c/reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace lockstep::c {
namespace {

// Bounds what is read on the word of a tag that was never set.
constexpr uint64_t kLargestStruct = 4096;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

}  // namespace

size_t Reader::SizeTag(const char* name, const void* given, size_t first_size) {
  if (given == nullptr) {
    status_.Update(Invalid(name, " is null"));
    return 0;
  }
  uint64_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  if (size >= first_size && size <= kLargestStruct && size % sizeof(uint64_t) == 0) return size;
  status_.Update(Invalid(name, ".struct_size = ", size, " is not the struct's sizeof, which is ",
                         first_size, " or a greater multiple of 8, up to ", kLargestStruct));
  return 0;
}

void Reader::CopyTagged(const char* name, const void* given, size_t first_size, void* copy,
                        size_t size) {
  const size_t given_size = SizeTag(name, given, first_size);
  if (given_size == 0) return;
  std::memcpy(copy, given, std::min(given_size, size));
  for (size_t offset = size; offset < given_size; ++offset) {
    if (static_cast<const char*>(given)[offset] == 0) continue;
    status_.Update(absl::UnimplementedError(
        absl::StrCat(name, " sets a field at byte ", offset, ", but this library (version ",
                     LOCKSTEP_VERSION, ") knows only ", size, " bytes; a newer one is needed")));
    return;
  }
}

bool Reader::Flag(const char* name, int64_t value) {
  if (value != 0 && value != 1) status_.Update(Invalid(name, " = ", value, " is neither 0 nor 1"));
  return value == 1;
}

int Reader::Int(const char* name, int64_t value) {
  if (std::in_range<int>(value)) return static_cast<int>(value);
  status_.Update(Invalid(name, " = ", value, " is out of range"));
  return 0;
}

bool Reader::IsSet(const char* name, int64_t is_set, bool has_value) {
  if (is_set == 1 || (is_set == 0 && !has_value)) return is_set == 1;
  status_.Update(Invalid(name, ".is_set = ", is_set, "; give the value as LOCKSTEP_SET(value)"));
  return false;
}

std::optional<int64_t> Reader::Optional(const char* name, lockstep_optional_int field) {
  return IsSet(name, field.is_set, field.value != 0) ? std::optional(field.value) : std::nullopt;
}

std::optional<double> Reader::Optional(const char* name, lockstep_optional_real field) {
  return IsSet(name, field.is_set, field.value != 0) ? std::optional(field.value) : std::nullopt;
}

std::optional<int> Reader::OptionalInt(const char* name, lockstep_optional_int field) {
  return Optional(name, field) ? std::optional(Int(name, field.value)) : std::nullopt;
}

std::optional<DataType> Reader::Type(const char* name, lockstep_type value) {
  using enum DataType;
  constexpr auto kTypes = std::to_array<std::optional<DataType>>(
      {std::nullopt, kF16, kBf16, kF32, kI8, kI32, kF8E4M3, kF8E4M3Fnuz, kF4E2M1x2});
  static_assert(kTypes.size() == LOCKSTEP_F4_E2M1_X2 + 1);
  return kTypes.at(UpTo(name, value, LOCKSTEP_F4_E2M1_X2));
}

int64_t Reader::UpTo(const char* name, int64_t value, int64_t last) {
  if (value >= 0 && value <= last) return value;
  status_.Update(Invalid(name, " = ", value, " is none of the constants 0 to ", last));
  return 0;
}

}  // namespace lockstep::c
