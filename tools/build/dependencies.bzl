"""The repositories that Lockstep needs. One that the caller has already declared is kept."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":extensions.bzl", "machine_repositories")
load(":system_libraries.bzl", "native_rules", "system_abseil", "system_googletest", "system_json", "system_rules")

# buildifier: disable=unnamed-macro
def lockstep_dependencies():
    """Declares the repositories. Call it from WORKSPACE."""
    maybe(system_rules, name = "rules_cc", debian_package = "bazel-rules-cc", path = "/usr/share/bazel/rules/cc")
    maybe(system_rules, name = "bazel_skylib", debian_package = "bazel-skylib", path = "/usr/share/bazel/tools/skylib")
    maybe(native_rules, name = "rules_python", package = "python", rules = ["py_binary", "py_library", "py_test"])
    maybe(system_abseil, name = "com_google_absl")
    maybe(system_googletest, name = "com_google_googletest")
    maybe(system_json, name = "nlohmann_json")
    machine_repositories()
