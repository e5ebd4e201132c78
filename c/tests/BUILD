load("//tools/build:cc.bzl", "lockstep_cc_test")
load("//tools/build:script_test.bzl", "script_test")

# The shipped library against the C++ interface, both on the test's own runtime.
lockstep_cc_test(
    name = "c_test",
    srcs = [
        "attention_test.cc",
        "c_interface.h",
        "c_test.cc",
        "gdn_test.cc",
        "gemm_test.cc",
        "//c:liblockstep.so.1",
    ],
    linkopts = ["-rdynamic"],
    deps = [
        "//:hip_runtime",
        "//:lockstep",
        "//c:header",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

script_test(
    name = "abi_test",
    size = "small",
    src = "abi_test.sh",
    data = [
        "released.txt",
        "//c:liblockstep.so.1",
        "//c:liblockstep_sim.so",
        "//c:liblockstep_simulated.so",
        "//c:lockstep_c.h",
    ],
)
