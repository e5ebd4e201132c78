exports_files([".clang-tidy"])

# The HIP runtime that the library links: the real one, or //tools/sim.
label_flag(
    name = "hip_runtime",
    build_setting_default = "@lockstep_hip//:runtime",
    visibility = ["//visibility:public"],
)

package_group(
    name = "internal",
    packages = ["//..."],
)
