"""What repository rules share: the pinned environment, and the variables that override it."""

visibility("private")

# They choose the cache.
CACHE_VARIABLES = ["HOME", "XDG_CACHE_HOME"]

def run(ctx, command):
    """Returns the output of a command that must succeed."""
    result = ctx.execute(command)
    if result.return_code:
        fail("\n`{}` failed:\n{}".format(" ".join([str(word) for word in command]), result.stderr))
    return result.stdout.strip()

def pinned(ctx, part):
    """Returns the prefix of a part of environment.lock, and installs the part if it is missing."""

    # Reading it makes Bazel run the rule again when it changes.
    ctx.read(Label(":environment.lock"))
    script = ctx.path(Label(":install.sh"))
    ctx.report_progress("Installing the pinned {} packages, if they are missing".format(part))
    result = ctx.execute(["bash", "-c", 'source "$0" && need_part "$1"', script, part], timeout = 7200)
    if result.return_code:
        fail("\n" + result.stderr.strip().rpartition("\n")[2])
    return result.stdout.strip()

def program(ctx, variable, pinned_name):
    """Returns the program that an environment variable names, or else the pinned one."""
    chosen = ctx.os.environ.get(variable)
    if not chosen:
        return ctx.path("{}/bin/{}".format(pinned(ctx, "build"), pinned_name))
    path = ctx.path(chosen) if "/" in chosen else ctx.which(chosen)
    if not path or not path.exists:
        fail("\n{} is {}, which does not exist. Unset it to use the pinned {}.".format(variable, chosen, pinned_name))
    return path

def write_libraries(ctx, package, libraries):
    """Writes a BUILD file with a public cc_library for each name and dict of attributes.

    Args:
      ctx: The repository context.
      package: The directory of the file.
      libraries: The attributes, by name. `include` stands for those that offer the repository's
        directory of that name as system headers.
    """
    lines = ['load("@rules_cc//cc:defs.bzl", "cc_library")']
    for name, attributes in libraries.items():
        fields = dict(attributes, name = name, visibility = ["//visibility:public"])

        # Bazel splits these as a shell does, and the cache's path may have spaces.
        fields["linkopts"] = ["'{}'".format(flag.replace("$", "$$").replace("'", "'\\''")) for flag in fields.get("linkopts", [])]
        headers = 'hdrs = glob(["include/**"]), includes = ["include"], ' if fields.pop("include", False) else ""
        lines.append("cc_library({}{})".format(headers, ", ".join(["{} = {}".format(key, repr(value)) for key, value in fields.items()])))
    ctx.file(package + "/BUILD" if package else "BUILD", "\n".join(lines) + "\n")
