# shellcheck shell=bash
# The scripts in this folder source this file. It provides a cache that all of a user's checkouts share.

if [ "$EUID" = 0 ]; then
  cache=${SBX_TEST_CACHE:-/var/cache/sbx-test}
else
  cache=${SBX_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sbx-test}
fi
# shellcheck disable=SC2034 # the callers use it
bed=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# cached NAME RECIPE COMMAND... prints the path of a folder in the cache, which `COMMAND... FOLDER` fills.
# RECIPE is the cache key: the command runs once for each value, and concurrent callers wait for it.
cached() {
  local dir
  dir=$cache/$1-$(sha256sum <<< "$2" | cut -c1-12)
  if [ ! -d "$dir" ]; then
    mkdir -p "$cache"
    (
      flock 9
      [ -d "$dir" ] && exit
      echo "making $dir" >&2
      rm -rf --one-file-system "$dir.part"
      mkdir "$dir.part"
      "${@:3}" "$dir.part" >&2 9>&- && mv "$dir.part" "$dir"
    ) 9> "$dir.lock" || die "cannot make $dir"
  fi
  echo "$dir"
}
