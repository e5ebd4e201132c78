workspace(name = "lockstep")

load("//tools/build:dependencies.bzl", "lockstep_dependencies")

lockstep_dependencies()

register_toolchains("@lockstep_host_toolchain//:all")

load("//tools/build:clang_tidy_repository.bzl", "clang_tidy_repository")

clang_tidy_repository(name = "lockstep_clang_tidy")
