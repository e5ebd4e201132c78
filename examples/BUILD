load("@rules_cc//cc:defs.bzl", "cc_test")

# consumer/ is a workspace of its own. Here its program runs on the simulator, and gets linted.
cc_test(
    name = "consumer_test",
    size = "small",
    srcs = ["consumer/main.cc"],
    copts = [
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Werror",
    ],
    env = {"LOCKSTEP_SIM_DEVICES": "MI355X"},
    linkstatic = True,
    tags = ["simulator"],
    deps = ["//gfx950"],
)
