// Reads what a C caller passed, which may come from an older or a newer header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "c/lockstep_c.h"
#include "common/data_type.h"

namespace lockstep::c {

// Each method takes a field's name and value. After a bad one it returns a default, and the reader
// keeps the first complaint.
class Reader {
 public:
  const absl::Status& status() const { return status_; }

  // A copy in this library's own version of the struct. `first_size` is the size with which the
  // struct was first released, and so the least that a caller can have. It stays when fields are
  // appended.
  template <typename Struct>
  Struct Tagged(const char* name, const Struct* given, size_t first_size) {
    Struct copy = {};
    CopyTagged(name, given, first_size, &copy, sizeof(copy));
    return copy;
  }

  // The struct_size of `given`, or 0 if it cannot be one.
  size_t SizeTag(const char* name, const void* given, size_t first_size);

  bool Flag(const char* name, int64_t value);
  int Int(const char* name, int64_t value);
  std::optional<int64_t> Optional(const char* name, lockstep_optional_int field);
  std::optional<double> Optional(const char* name, lockstep_optional_real field);
  std::optional<int> OptionalInt(const char* name, lockstep_optional_int field);
  // Empty for LOCKSTEP_DEFAULT_TYPE.
  std::optional<DataType> Type(const char* name, lockstep_type value);

  // For the enums that C numbers as C++ does.
  template <typename Enum>
  Enum Constant(const char* name, int64_t value, Enum last) {
    return static_cast<Enum>(UpTo(name, value, static_cast<int64_t>(last)));
  }

 private:
  void CopyTagged(const char* name, const void* given, size_t first_size, void* copy, size_t size);
  int64_t UpTo(const char* name, int64_t value, int64_t last);
  bool IsSet(const char* name, int64_t is_set, bool has_value);

  absl::Status status_;
};

}  // namespace lockstep::c
