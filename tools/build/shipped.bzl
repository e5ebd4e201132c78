"""Finds the code objects that a library embeds, and checks what the library is made of."""

load(":code_object.bzl", "DeviceSourceInfo")

visibility("//...")

_ShippedInfo = provider(doc = "The code objects and the targets below a target.", fields = ["files", "labels"])

_EDGES = ["deps", "implementation_deps", "src", "srcs"]

_ABSEIL = Label("@com_google_absl//absl/status").workspace_name

def _collect_impl(target, ctx):
    # The user chooses the runtime, which may be the simulator.
    if target.label == ctx.attr._runtime.label:
        return [_ShippedInfo(files = depset(), labels = depset())]
    below = []
    for edge in _EDGES:
        value = getattr(ctx.rule.attr, edge, [])
        below += value if type(value) == "list" else [value]
    infos = [t[_ShippedInfo] for t in below if type(t) == "Target" and _ShippedInfo in t]
    return [_ShippedInfo(
        files = target[DefaultInfo].files if DeviceSourceInfo in target else depset(transitive = [info.files for info in infos]),
        labels = depset([target.label], transitive = [info.labels for info in infos]),
    )]

_collect = aspect(
    implementation = _collect_impl,
    attr_aspects = _EDGES,
    attrs = {"_runtime": attr.label(default = "//:hip_runtime")},
    apply_to_generating_rules = True,
)

def _code_objects_of_impl(ctx):
    library = ctx.attr.library
    folders = ["common", library.label.package] + ctx.attr.chips

    # Visibility cannot see to this, since the chips, the simulator and LLVM are public.
    for label in library[_ShippedInfo].labels.to_list():
        is_ours = label.workspace_name == ctx.label.workspace_name and label.package.partition("/")[0] in folders
        if not is_ours and label.workspace_name != _ABSEIL:
            fail("{} ships, so it must not depend on {}.".format(library.label, label))
    files = library[_ShippedInfo].files
    return [DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files))]

code_objects_of = rule(
    doc = "Fails if `library` uses anything but its package, `chips`, //common, Abseil and the HIP runtime.",
    implementation = _code_objects_of_impl,
    attrs = {
        "chips": attr.string_list(),
        "library": attr.label(mandatory = True, aspects = [_collect]),
    },
)
