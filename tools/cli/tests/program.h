// Runs the lockstep program as a user would.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"
#include "tools/base/files.h"
#include "tools/base/program_fixture.h"

namespace lockstep::cli {

namespace fs = std::filesystem;
using conformance::HostTensor;
using conformance::OtherTensor;
using conformance::Safetensors;

inline HostTensor Tensor(DataType type, const conformance::Shape& shape,
                         const std::vector<double>& values) {
  return {type, shape, values};
}

class Program : public base::ProgramFixture {
 protected:
  int Lockstep(const std::string& arguments, const std::string& prelude = "") {
    return Shell(prelude + " '" + (root_ / "tools/cli/lockstep").string() + "' " + arguments);
  }

  // The run must leave the file `out` as it was, and no other behind.
  void ExpectRefusal(const std::string& arguments, int status, const std::string& message,
                     const std::string& prelude = "") {
    ASSERT_TRUE(base::WriteFile("out", "old").ok());
    EXPECT_EQ(Lockstep(arguments, prelude), status) << arguments << '\n' << printed_;
    EXPECT_THAT(printed_, testing::HasSubstr(message));
    EXPECT_EQ(Contents("out"), "old");
    EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator("."), {}),
                testing::UnorderedElementsAre("./in", "./out"));
  }

  static void Save(const std::string& path, const Safetensors& file) {
    ASSERT_TRUE(base::WriteFile(path, SerializeSafetensors(file)).ok());
  }
};

inline HostTensor Indices(const std::vector<int32_t>& values) {
  return Tensor(DataType::kI32, {std::ssize(values)}, {values.begin(), values.end()});
}

template <typename T>
OtherTensor Other(const std::string& dtype, const conformance::Shape& shape,
                  const std::vector<double>& values) {
  const std::vector<T> typed(values.begin(), values.end());
  return {dtype, shape, {reinterpret_cast<const char*>(typed.data()), typed.size() * sizeof(T)}};
}

inline void Put(Safetensors& file, const std::string& name, OtherTensor tensor) {
  file.tensors.erase(name);
  file.other_tensors[name] = std::move(tensor);
}

}  // namespace lockstep::cli
