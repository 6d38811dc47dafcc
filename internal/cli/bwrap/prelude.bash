set -euo pipefail
scratch=$(mktemp -d "${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}/sbx-bwrap.XXXXXX")
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
args=()

add() { args+=("$@"); }

# pass NAME: pass the caller's variable, if it is set.
pass() { if value=$(printenv "$1"); then add --setenv "$1" "$value"; fi; }

# data OPTION TARGET: mount a file with the content of standard input.
data() { cat > "$scratch/${#args[@]}"; add "$1" "$scratch/${#args[@]}" "$2"; }

# copy SOURCE TARGET: mount a writable copy, which is deleted at exit.
copy() { cp -RP --preserve=mode "$1" "$scratch/${#args[@]}"; add --bind "$scratch/${#args[@]}" "$2"; }

# pin OPTION SOURCE TARGET: make TARGET a mount point, if SOURCE exists. Symlinks are skipped: they could lead anywhere.
pin() { if [ -e "$2" ] && [ ! -L "$2" ]; then add "$@"; fi; }

# hide SOURCE TARGET: cover TARGET with something unreadable, if SOURCE exists.
hide() {
  if [ -L "$1" ]; then
    return
  elif [ -d "$1" ]; then
    add --perms 0000 --tmpfs "$2" --remount-ro "$2"
  elif [ -e "$1" ]; then
    add --ro-bind /dev/null "$2"
  fi
}
