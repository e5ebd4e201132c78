// An emulator is preloaded, and replaces libc's file functions to show the runtime a driver and a
// topology of its own. So links and files are read here by system call.
#include "conformance/support/hardware.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <sstream>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDriver = "/dev/kfd";

std::string LinkTarget(const fs::path& link) {
  std::array<char, PATH_MAX> target = {};
  const int64_t size =
      syscall(SYS_readlinkat, AT_FDCWD, link.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<int64_t>(size, 0))};
}

// Empty if the file cannot be read.
std::string Contents(const fs::path& path) {
  const int64_t descriptor = syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return "";
  std::array<char, 4096> page = {};
  const int64_t size = syscall(SYS_read, descriptor, page.data(), page.size());
  syscall(SYS_close, descriptor);
  return {page.data(), static_cast<size_t>(std::max<int64_t>(size, 0))};
}

// The driver writes gfx942 as 90402, and gfx1250 as 120500.
std::string TargetOf(const fs::path& node) {
  std::istringstream properties(Contents(node / "properties"));
  std::string name;
  for (uint64_t value = 0; properties >> name >> value;) {
    if (name == "gfx_target_version")
      return absl::StrFormat("gfx%d%x%x", value / 10000, value / 100 % 100, value % 100);
  }
  return "";
}

template <typename Predicate>
bool AnyEntry(const fs::path& directory, Predicate holds) {
  std::error_code error;
  return std::ranges::any_of(fs::directory_iterator(directory, error), holds);
}

}  // namespace

absl::Status CheckIsHardware(const Device& device, const fs::path& root) {
  const auto no = [&](const std::string& reason) {
    return absl::FailedPreconditionError(absl::StrCat("device ", device.ordinal, " (", device.name,
                                                      ") is not a real GPU: ", reason));
  };
  if (device.IsSimulated()) return no("the simulator stands in for the HIP runtime");
  if (!AnyEntry(root / "proc/self/fd",
                [](const fs::path& link) { return LinkTarget(link) == kDriver; })) {
    return no(absl::StrCat("the runtime has not opened the kernel's ", kDriver));
  }
  if (!AnyEntry(root / "sys/devices/virtual/kfd/kfd/topology/nodes",
                [&](const fs::path& node) { return TargetOf(node) == device.target; })) {
    return no("the kernel's driver lists no " + device.target);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::conformance
