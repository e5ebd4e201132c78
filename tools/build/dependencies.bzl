"""The repositories that Lockstep needs. One that the caller has already declared is kept."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":builtin_rules.bzl", "RULES_CC", "RULES_PYTHON", "SKYLIB", "builtin_rules")
load(":extensions.bzl", "machine_repositories")
load(":libraries.bzl", "abseil", "googletest", "nlohmann_json")

# buildifier: disable=unnamed-macro
def lockstep_dependencies():
    """Declares the repositories. Call it from WORKSPACE."""

    # Bazel 8 needs the real ones, and declares them itself.
    if native.bazel_version.startswith("7."):
        maybe(builtin_rules, name = "bazel_skylib", files = SKYLIB)
        maybe(builtin_rules, name = "rules_cc", files = RULES_CC)
        maybe(builtin_rules, name = "rules_python", files = RULES_PYTHON)
    maybe(abseil, name = "com_google_absl")
    maybe(googletest, name = "com_google_googletest")
    maybe(nlohmann_json, name = "nlohmann_json")
    machine_repositories()
