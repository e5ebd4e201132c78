"""Command-line settings, without a dependency on skylib."""

visibility("private")

bool_flag = rule(
    implementation = lambda ctx: [],
    build_setting = config.bool(flag = True),
)
