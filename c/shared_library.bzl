"""Links shared libraries from the objects that the static build has already compiled.

Choosing the runtime by a transition would compile every kernel again. Objects that were compiled
for a position-independent executable suit a library in which no symbol can be interposed, and
where one does not, the link fails.
"""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("//tools/build:cc.bzl", "lockstep_cc_binary")

visibility("private")

# A library with the simulator names @lockstep_llvm//:static in its place.
_SHARED_LLVM = Label("@lockstep_llvm//:llvm")

def _linker_inputs(targets):
    return depset(transitive = [target[CcInfo].linking_context.linker_inputs for target in targets]).to_list()

def _is_abseil(linker_input):
    return "absl" in linker_input.owner.workspace_name or "abseil" in linker_input.owner.workspace_name

def _whole(ctx, library):
    if not library.static_library and not library.pic_static_library:
        return library
    return cc_common.create_library_to_link(
        actions = ctx.actions,
        static_library = library.pic_static_library or library.static_library,
        alwayslink = True,
    )

def _contents_impl(ctx):
    # The simulator shares abseil with the library, and nothing else.
    configured = [each for each in _linker_inputs([ctx.attr._configured_runtime]) if not _is_abseil(each)]
    kept = [each for each in _linker_inputs(ctx.attr.deps) if each not in configured]
    kept += [each for each in _linker_inputs(ctx.attr.runtime) if each not in kept]
    kept = [each for each in kept if each.owner != _SHARED_LLVM]
    flags = [flag for each in kept for flag in each.user_link_flags]
    return [CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([
        cc_common.create_linker_input(
            owner = ctx.label,
            libraries = depset([_whole(ctx, library) for each in kept for library in each.libraries]),
            user_link_flags = flags,
        ),
    ])))]

_contents = rule(
    implementation = _contents_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "runtime": attr.label_list(providers = [CcInfo]),
        "_configured_runtime": attr.label(default = "//:hip_runtime"),
    },
)

def shared_library(name, exports, runtime, deps = [], **kwargs):
    """A library whose file name and soname are `name`, and which needs only the C library.

    Args:
      name: The file.
      exports: Patterns of the only symbols that it exports.
      runtime: The libraries that stand in for whatever `//:hip_runtime` selects.
      deps: The rest of its code.
      **kwargs: Common attributes of the library, such as visibility.
    """
    _contents(name = name + "_contents", deps = deps, runtime = runtime)
    native.genrule(
        name = name + "_exports",
        outs = [name + ".lds"],
        cmd = "echo '{{ global: {}; local: *; }};' > $@".format("; ".join(exports)),
    )
    lockstep_cc_binary(
        name = name,
        additional_linker_inputs = [name + ".lds"],
        linkopts = [
            "-l:libstdc++.a",
            "-static-libgcc",
            "-Wl,--strip-all",
            "-Wl,--version-script=$(location {}.lds)".format(name),
            "-Wl,-soname," + name,
            # Its own calls stay inside, though another HIP runtime is loaded.
            "-Wl,-Bsymbolic",
            # Loaded kernels are kept for the life of the process.
            "-Wl,-z,nodelete",
        ] + select({
            # A sanitizer's functions come from the executable.
            "//tools/build:sanitized": [],
            # A HIP function that loaded_hip_runtime.cc lacks fails the link.
            "//conditions:default": ["-Wl,-z,defs"],
        }),
        linkshared = True,
        deps = [name + "_contents"],
        **kwargs
    )
