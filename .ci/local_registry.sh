# shellcheck shell=bash
# What Bazel would download, for a machine that reaches neither its registry nor GitHub.

STAND_IN_RULES=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/stand_in_rules.bzl

# write_stand_ins DIRECTORY: one repository that can pose as any of Bazel's sets of rules.
write_stand_ins() {
  local file
  for file in cc/{defs,cc_library,private/toolchain/cc_configure,toolchains/toolchain_config_utils} deps \
    java/{repositories,rules_java_deps} protobuf_deps python/repositories shell/sh_binary; do
    install -D --mode=644 "$STAND_IN_RULES" "$1/$file.bzl"
    touch "$(dirname "$1/$file")/BUILD"
  done
  touch "$1/WORKSPACE"
}

# add_module REGISTRY NAME VERSION [SOURCES [MODULE_FILE_LINE]]
add_module() {
  local module=$1/modules/$2/$3
  mkdir -p "$module/source"
  [[ -z ${4:-} ]] || cp -rL --no-preserve=mode "$4/." "$module/source"
  printf '%s\n' "module(name = '$2', version = '$3')" "${5:-}" | tee "$module/MODULE.bazel" >"$module/source/MODULE.bazel"
  echo "{\"type\": \"local_path\", \"path\": \"$module/source\"}" >"$module/source.json"
}

# write_registry REGISTRY INSTALL_BASE REPOSITORIES RULES: has every module that Bazel, Lockstep or
# the current directory names. REPOSITORIES are those that a build with a WORKSPACE has left.
write_registry() {
  local name version needs_rules="bazel_dep(name = 'rules_cc', version = '0.0.17')"
  while read -r name version; do
    case $name in
      rules_cc | rules_shell) add_module "$1" "$name" "$version" "$4" ;;
      abseil-cpp) add_module "$1" "$name" "$version" "$3/com_google_absl" "$needs_rules" ;;
      nlohmann_json) add_module "$1" "$name" "$version" "$3/nlohmann_json" "$needs_rules" ;;
      platforms) add_module "$1" "$name" "$version" "$2/platforms" "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" ;;
      *) add_module "$1" "$name" "$version" ;;
    esac
  done < <(sed -n 's/^bazel_dep(name = "\([^"]*\)", version = "\([^"]*\)".*/\1 \2/p' \
    "$2/embedded_tools/MODULE.bazel" "$3/lockstep/MODULE.bazel" MODULE.bazel \
    - <<<'bazel_dep(name = "platforms", version = "0.0.7")') # Bazel 7's own request, which no file shows.
  echo '{}' >"$1/bazel_registry.json"
}
