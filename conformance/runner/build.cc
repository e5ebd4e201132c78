#include "conformance/runner/build.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "conformance/runner/build_facts.h"

namespace lockstep::conformance {
namespace {

// Empty if git fails. The shell expands the variable, so no path needs quoting.
std::string GitStatus() {
  constexpr const char* kCommand =
      "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; "
      "git --no-optional-locks -C \"$BUILD_WORKSPACE_DIRECTORY\" "
      "status --porcelain=v2 --branch --untracked-files=no 2>/dev/null";
  std::FILE* pipe = popen(kCommand, "r");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) return "";
  std::string output;
  std::array<char, 4096> buffer = {};
  while (std::fgets(buffer.data(), buffer.size(), pipe) != nullptr) output += buffer.data();
  return pclose(pipe) == 0 ? output : "";
}

// Not if Lockstep is a dependency of the workspace, or a copy inside another repository.
bool RunsInOwnCheckout() {
  const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  std::error_code error;
  return kIsMainRepository && workspace != nullptr &&
         std::filesystem::exists(std::filesystem::path(workspace) / ".git", error);
}

}  // namespace

Build ThisBuild() {
  Build build = {.compiler = kDeviceCompiler};
  if (!RunsInOwnCheckout()) return build;
  const std::vector<std::string> lines = absl::StrSplit(GitStatus(), '\n', absl::SkipEmpty());
  for (absl::string_view line : lines) {
    if (line[0] != '#') build.dirty = true;
    if (absl::ConsumePrefix(&line, "# branch.oid ") && line != "(initial)")
      build.commit = std::string(line);
  }
  build.dirty &= !build.commit.empty();
  return build;
}

}  // namespace lockstep::conformance
