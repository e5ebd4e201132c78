"""Looks for things on the machine, and says what to do when they are absent."""

visibility("private")

def fail_missing(what, remedy):
    fail("\nLockstep cannot find {}.\nRun Lockstep's tools/bazel once to install it, or {}.".format(what, remedy))

def find_program(ctx, what, variable, candidates):
    """Finds a program.

    Args:
      ctx: The repository context.
      what: Describes the program in an error.
      variable: Environment variable that overrides the candidates.
      candidates: Absolute paths, or names to look up in PATH.

    Returns:
      The path of the first candidate that exists.
    """
    chosen = ctx.os.environ.get(variable)
    for candidate in [chosen] if chosen else candidates:
        path = ctx.path(candidate) if "/" in candidate else ctx.which(candidate)
        if path and path.exists:
            return path
    if chosen:
        fail("\n{} is {}, which does not exist. It should name {}.".format(variable, chosen, what))
    return fail_missing("{} (tried {})".format(what, ", ".join(candidates)), "set " + variable)

def run(ctx, command):
    """Returns the output of a command that must succeed."""
    result = ctx.execute(command)
    if result.return_code:
        fail("\n`{}` failed:\n{}".format(" ".join([str(word) for word in command]), result.stderr))
    return result.stdout.strip()
