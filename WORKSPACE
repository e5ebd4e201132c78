workspace(name = "lockstep")

load("//tools/build:dependencies.bzl", "lockstep_dependencies")

lockstep_dependencies()

register_toolchains("@lockstep_host_toolchain//:all")
