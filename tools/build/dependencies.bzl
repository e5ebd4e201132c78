"""The repositories that Lockstep needs. One that the caller has already declared is kept."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":device_toolchain.bzl", "device_toolchain")
load(":system_libraries.bzl", "native_rules", "system_abseil", "system_googletest", "system_hip", "system_json", "system_llvm", "system_rules")

# buildifier: disable=unnamed-macro
def lockstep_dependencies():
    """Declares the repositories. Call it from WORKSPACE."""
    maybe(system_rules, name = "rules_cc", debian_package = "bazel-rules-cc", path = "/usr/share/bazel/rules/cc")
    maybe(system_rules, name = "bazel_skylib", debian_package = "bazel-skylib", path = "/usr/share/bazel/tools/skylib")
    maybe(native_rules, name = "rules_python", package = "python", rules = ["py_binary", "py_library", "py_test"])
    maybe(system_abseil, name = "com_google_absl")
    maybe(system_googletest, name = "com_google_googletest")
    maybe(system_json, name = "nlohmann_json")
    maybe(system_hip, name = "lockstep_hip")
    maybe(system_llvm, name = "lockstep_llvm")
    maybe(device_toolchain, name = "lockstep_device_toolchain")
