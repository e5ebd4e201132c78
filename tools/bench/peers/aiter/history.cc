#include "tools/bench/peers/aiter/history.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {

absl::StatusOr<std::string> ReadFromHistory(const std::string& repository,
                                            const std::string& commit, const std::string& path) {
  std::vector<std::string> words = {"git",      "-C",   repository,
                                    "cat-file", "blob", commit + ":" + path};
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::InternalError("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started = posix_spawnp(&child, "git", &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string contents;
  std::array<char, 4096> chunk;
  ssize_t count = 0;
  while (contents.size() <= sim::kMaxCodeObjectBytes &&
         (count = read(ends[0], chunk.data(), chunk.size())) > 0) {
    contents.append(chunk.data(), count);
  }
  close(ends[0]);

  if (!started) return absl::NotFoundError("git is not installed");
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0 || count != 0) {
    return absl::NotFoundError(
        absl::StrCat("git finds no ", path, " in commit ", commit, " of '", repository, "'"));
  }
  return contents;
}

}  // namespace lockstep::bench
