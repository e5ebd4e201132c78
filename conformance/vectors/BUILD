filegroup(
    name = "vectors",
    srcs = glob(["*.safetensors"]),
    visibility = ["//:internal"],
)
