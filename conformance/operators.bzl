"""The operators' packages, for the targets that use them all."""

visibility("//...")

_OPERATORS = ["async_copy", "attention", "gdn", "gemm"]

PROBLEMS = ["//conformance/{}:problem".format(name) for name in _OPERATORS]

# A copy's reference is its input.
REFERENCES = ["//conformance/{}:reference".format(name) for name in _OPERATORS if name != "async_copy"]

CASES = ["//conformance/{}:cases".format(name) for name in _OPERATORS]
