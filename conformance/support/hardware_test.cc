#include "conformance/support/hardware.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "conformance/support/devices.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// Why the device is no GPU, in a process with that file open and a driver that lists that chip.
std::string Objection(const Device& device, const std::string& open_file, int target_version) {
  const fs::path root = fs::path(testing::TempDir()) / "machine";
  fs::remove_all(root);
  fs::create_directories(root / "proc/self/fd");
  fs::create_symlink("/dev/null", root / "proc/self/fd/0");
  fs::create_symlink(open_file, root / "proc/self/fd/3");
  for (const int node : {0, 1}) {  // The first is the CPU.
    const fs::path directory =
        root / "sys/devices/virtual/kfd/kfd/topology/nodes" / std::to_string(node);
    fs::create_directories(directory);
    std::ofstream(directory / "properties")
        << "cpu_cores_count 0\nhive_id 18446744073709551615\n"
        << "gfx_target_version " << node * target_version << "\nvendor_id 4098\n";
  }
  return std::string(CheckIsHardware(device, root).message());
}

Device Mi300x() { return {.name = "AMD Instinct MI300X", .target = "gfx942"}; }

TEST(Hardware, IsAChipThatTheOpenDriverLists) {
  EXPECT_EQ(Objection(Mi300x(), "/dev/kfd", 90402), "");
  EXPECT_EQ(Objection({.target = "gfx950"}, "/dev/kfd", 90500), "");
  EXPECT_EQ(Objection({.target = "gfx1250"}, "/dev/kfd", 120500), "");
}

TEST(Hardware, IsNotAnEmulatorEvenBesideARealGpu) {
  EXPECT_THAT(Objection(Mi300x(), "/memfd:kfd (deleted)", 90402), HasSubstr("has not opened"));
  EXPECT_THAT(Objection(Mi300x(), "/dev/kfd", 90010), HasSubstr("lists no gfx942"));
  EXPECT_THAT(
      Objection({.name = "Simulated AMD Instinct MI300X", .target = "gfx942"}, "/dev/kfd", 90402),
      HasSubstr("the simulator stands in"));
}

// This process runs on the simulator, and so has no driver open.
TEST(Evidence, DoesNotRestOnWhatADeviceCallsItself) {
  EXPECT_EQ(EvidenceOf(Mi300x()), "simulated");
}

}  // namespace
}  // namespace lockstep::conformance
