"""The pinned clang as a C++ toolchain. It targets glibc 2.28, and uses nothing of the machine's."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc:defs.bzl", "cc_common", "cc_toolchain")

# For the repository that host_toolchain.bzl writes.
visibility("public")

_COMPILE = [ACTION_NAMES.c_compile, ACTION_NAMES.cpp_compile, ACTION_NAMES.preprocess_assemble]
_LINK = [
    ACTION_NAMES.cpp_link_dynamic_library,
    ACTION_NAMES.cpp_link_executable,
    ACTION_NAMES.cpp_link_nodeps_dynamic_library,
]

_TOOLS = {
    "ar": "llvm-ar",
    "cpp": "clang-cpp-23",
    "gcc": "clang-23",
    "gcov": "llvm-cov",
    "ld": "ld.lld",
    "nm": "llvm-nm",
    "objcopy": "llvm-objcopy",
    "objdump": "llvm-objdump",
    "strip": "llvm-strip",
}

def _flags(actions, flags):
    return flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])

def _config_impl(ctx):
    prefix = ctx.attr.prefix
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "lockstep_clang",
        target_system_name = "x86_64-conda-linux-gnu",
        target_cpu = "k8",
        target_libc = "glibc-2.28",
        compiler = "clang",
        tool_paths = [tool_path(name = name, path = prefix + "/bin/" + file) for name, file in _TOOLS.items()],
        cxx_builtin_include_directories = [prefix],
        # Bazel adds those that pass on a target's own files and flags.
        features = [
            feature(name = "default_compile_flags", enabled = True, flag_sets = [
                _flags(_COMPILE, ["-fstack-protector", "-fno-omit-frame-pointer", "-fcolor-diagnostics"]),
                # The linker drops what is not used.
                _flags(_COMPILE, ["-ffunction-sections", "-fdata-sections"]),
            ]),
            feature(name = "default_link_flags", enabled = True, flag_sets = [
                _flags(_LINK, ["-fuse-ld=lld", "-Wl,--gc-sections", "-Wl,-z,relro,-z,now"]),
                # Programs run with the pinned C++ library. Shared libraries must not point to it.
                _flags([ACTION_NAMES.cpp_link_executable], ["-Wl,-rpath," + prefix + "/lib"]),
            ]),
            # Bazel's own feature of this name would leave the C++ library out.
            feature(name = "user_link_flags", enabled = True, flag_sets = [
                flag_set(actions = _LINK, flag_groups = [
                    flag_group(flags = ["%{user_link_flags}"], iterate_over = "user_link_flags", expand_if_available = "user_link_flags"),
                    flag_group(flags = ["-Wl,--as-needed", "-lstdc++", "-lm", "-lpthread", "-ldl"]),
                ]),
            ]),
            feature(name = "opt", flag_sets = [_flags(_COMPILE, ["-O2", "-DNDEBUG"])]),
            feature(name = "dbg", flag_sets = [_flags(_COMPILE, ["-g"])]),
            feature(name = "supports_start_end_lib", enabled = True),
        ],
    )

_config = rule(implementation = _config_impl, attrs = {"prefix": attr.string(mandatory = True)})

def pinned_cc_toolchain(name, prefix):
    """A toolchain for Linux on x86-64, from the environment at `prefix`."""
    _config(name = name + "_config", prefix = prefix)

    # The prefix is named after its contents, so the tools need not be inputs of each action.
    native.filegroup(name = name + "_no_files")
    cc_toolchain(
        name = name + "_cc",
        toolchain_config = name + "_config",
        supports_param_files = True,
        **{kind + "_files": name + "_no_files" for kind in ["all", "compiler", "dwp", "linker", "objcopy", "strip"]}
    )
    native.toolchain(
        name = name,
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
