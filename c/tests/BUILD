load("//tools/build:cc.bzl", "lockstep_cc_test")

# The shipped library against the C++ interface, both on the test's own runtime.
lockstep_cc_test(
    name = "c_test",
    srcs = [
        "c_test.cc",
        "//c:liblockstep.so.1",
    ],
    linkopts = ["-rdynamic"],
    deps = [
        "//:hip_runtime",
        "//:lockstep",
        "//c:header",
        "@com_google_absl//absl/status",
    ],
)

sh_test(
    name = "abi_test",
    size = "small",
    srcs = ["abi_test.sh"],
    data = [
        "released.txt",
        "//c:liblockstep.so.1",
        "//c:lockstep_c.h",
    ],
)
