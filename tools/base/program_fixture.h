// For tests that run a program as a user would.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tools/base/files.h"

namespace lockstep::base {

// Each test works in a directory of its own.
class ProgramFixture : public testing::Test {
 protected:
  void SetUp() override {
    const std::filesystem::path directory =
        std::filesystem::path(testing::TempDir()) /
        testing::UnitTest::GetInstance()->current_test_info()->name();
    std::filesystem::remove_all(directory);
    std::filesystem::create_directories(directory);
    std::filesystem::current_path(directory);
  }
  void TearDown() override { std::filesystem::current_path(root_); }

  // Returns the exit status, and keeps all that was printed.
  int Shell(const std::string& script) {
    const std::string command = "(" + script + ") >../printed 2>&1";
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    printed_ = Contents("../printed");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  static std::string Contents(const std::string& path) { return ReadFile(path, 32 << 20).value(); }

  const std::filesystem::path root_ = std::filesystem::current_path();
  std::string printed_;
};

}  // namespace lockstep::base
