#include "tools/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"

namespace lockstep::base {
namespace {

namespace fs = std::filesystem;

absl::Status CannotRead(const std::string& path, const std::string& reason) {
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", path, ": ", reason));
}

absl::Status CannotWrite(const std::string& path, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot write ", path, ": ", std::generic_category().message(error)));
}

// The end of a chain of symbolic links, which need not exist yet.
fs::path FollowLinks(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMaxLinks && fs::is_symlink(path, error); ++i) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

bool IsDeviceOrPipe(const std::string& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

// Writes and closes `descriptor`. Returns an errno value, or 0.
int WriteAndClose(int descriptor, std::string_view contents) {
  int error = 0;
  while (!contents.empty() && error == 0) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(written);
    if (written < 0 && errno != EINTR) error = errno;
  }
  // Pipes and most devices cannot be synchronised.
  if (error == 0 && fsync(descriptor) != 0 && errno != EINVAL) error = errno;
  if (close(descriptor) != 0 && error == 0) error = errno;
  return error;
}

// A complete file beside its destination, waiting to be renamed.
struct Staged {
  fs::path temporary;
  fs::path destination;
};

absl::Status Stage(const OutputFile& file, std::vector<Staged>& staged) {
  const bool in_place = IsDeviceOrPipe(file.path);
  const fs::path destination = FollowLinks(file.path);
  const fs::path temporary =
      destination.parent_path() / absl::StrCat(".lockstep-", absl::Hex(std::random_device()()));
  const int descriptor = in_place ? open(file.path.c_str(), O_WRONLY)
                                  : open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (descriptor < 0) return CannotWrite(file.path, errno);
  if (!in_place) {
    staged.push_back({temporary, destination});
    struct stat old = {};
    if (stat(destination.c_str(), &old) == 0) fchmod(descriptor, old.st_mode & 0777);
  }
  const int error = WriteAndClose(descriptor, file.contents);
  return error == 0 ? absl::OkStatus() : CannotWrite(file.path, error);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  if (descriptor < 0) return CannotRead(path, std::generic_category().message(errno));
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info = {};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    return CannotRead(path, "it is not a regular file");
  }
  if (info.st_size > max_bytes) {
    return CannotRead(path,
                      absl::StrCat("it has ", info.st_size, " bytes; the limit is ", max_bytes));
  }
  std::string contents(info.st_size, '\0');
  for (size_t done = 0; done < contents.size();) {
    const ssize_t count = read(descriptor, contents.data() + done, contents.size() - done);
    if (count > 0) done += count;
    if (count == 0) return CannotRead(path, "it shrank while being read");
    if (count < 0 && errno != EINTR)
      return CannotRead(path, std::generic_category().message(errno));
  }
  return contents;
}

absl::Status CheckWritable(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return CannotWrite(path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return CannotWrite(path, errno);
  if (IsDeviceOrPipe(path)) return absl::OkStatus();
  const fs::path directory = FollowLinks(path).parent_path() / ".";
  return access(directory.c_str(), W_OK | X_OK) == 0 ? absl::OkStatus() : CannotWrite(path, errno);
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  return WriteFiles(std::array{OutputFile{path, contents}});
}

absl::Status WriteFiles(std::span<const OutputFile> files) {
  for (const OutputFile& file : files) LOCKSTEP_RETURN_IF_ERROR(CheckWritable(file.path));
  std::vector<Staged> staged;
  absl::Cleanup remover = [&staged] {
    for (const Staged& file : staged) unlink(file.temporary.c_str());
  };
  for (const OutputFile& file : files) LOCKSTEP_RETURN_IF_ERROR(Stage(file, staged));
  for (const Staged& file : staged) {
    if (std::rename(file.temporary.c_str(), file.destination.c_str()) != 0) {
      return CannotWrite(file.destination, errno);
    }
  }
  std::move(remover).Cancel();
  return absl::OkStatus();
}

}  // namespace lockstep::base
