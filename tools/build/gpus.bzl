"""Finds the machine's GPUs, so that Bazel can show the tests of other chips as skipped."""

visibility("private")

# The driver's number for each chip.
_TARGET_VERSIONS = {"gfx1250": "120500", "gfx942": "90402", "gfx950": "90500"}

def _impl(ctx):
    nodes = ctx.execute(["sh", "-c", "cat /sys/class/kfd/kfd/topology/nodes/*/properties"]).stdout
    versions = [line.split(" ")[1] for line in nodes.splitlines() if line.startswith("gfx_target_version ")]
    present = [arch for arch, version in _TARGET_VERSIONS.items() if version in versions]

    # With none of our chips nothing is skipped, so that the tests fail and say why.
    ctx.file("BUILD", 'constraint_setting(name = "gpu")\n' + "".join([
        'constraint_value(name = "has_{}", constraint_setting = ":gpu")\n'.format(arch) +
        'filegroup(name = "{}", target_compatible_with = {}, visibility = ["//visibility:public"])\n'.format(
            arch,
            ["has_" + arch] if present and arch not in present else [],
        )
        for arch in _TARGET_VERSIONS
    ]))

system_gpus = repository_rule(
    implementation = _impl,
    doc = "Has a target for each chip. A test that depends on that of an absent chip is skipped.",
    local = True,
)
