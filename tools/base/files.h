// Whole-file input and output. Every error names the file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lockstep::base {

// Refuses anything but a regular file of at most `max_bytes`, before reading it.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes);

// Whether WriteFile could succeed. Lets a command fail before its work rather than after it.
absl::Status CheckWritable(const std::string& path);

// The file ends up with all of the contents, or stays as it was. A symbolic link is followed, and
// a device or a pipe is written in place.
absl::Status WriteFile(const std::string& path, std::string_view contents);

struct OutputFile {
  std::string path;
  std::string_view contents;
};

// Likewise, and no file is replaced until all have been written.
absl::Status WriteFiles(std::span<const OutputFile> files);

}  // namespace lockstep::base
