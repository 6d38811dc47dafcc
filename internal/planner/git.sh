# shellcheck shell=sh disable=SC2154
# This is git, except that it refuses to put a worktree of the host's repository where the host cannot use it.
# The planner puts the first lines before it, which set the variables sbx_git, sbx_held, sbx_key and sbx_message.
case " $* " in *" worktree add "* | *" worktree move "*) ;; *) exec "$sbx_git" "$@" ;; esac

# on_host PATH: whether what is written there reaches the host.
on_host() {
  [ -z "$sbx_held" ] || case $1 in "$sbx_held"/*) return 1 ;; esac
  while [ ! -e "$1" ]; do set -- "$(dirname -- "$1")"; done
  [ -w "$1" ] || return 1
  case $(findmnt --noheadings --raw --output FSTYPE,FSROOT --target "$1" 2> /dev/null | tail -n 1) in
    'tmpfs /' | */projects/"$sbx_key"/home | */projects/"$sbx_key"/review/*) return 1 ;;
  esac
}

# strands ARG...: whether git would make or move such a worktree with these arguments.
strands() (
  value='' target=''
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd -- "$2" 2> /dev/null || exit 1; shift ;;
      --git-dir) export GIT_DIR="$2"; shift ;;
      --git-dir=*) export GIT_DIR="${1#*=}" ;;
      -c | --work-tree | --namespace) shift ;;
      -*) ;;
      *) break ;;
    esac
    [ $# -eq 0 ] || shift
  done
  case "$1 $2" in 'worktree add') skip= ;; 'worktree move') skip=1 ;; *) exit 1 ;; esac
  shift 2
  for word; do
    case $value:$word in
      1:*) value= ;;
      :--reason | :-[bB] | :-[dfq]*[bB]) value=1 ;;
      :-*) ;;
      *) [ -n "$skip" ] || { target=$word; break; }; skip= ;;
    esac
  done
  [ -n "$target" ] && common=$("$sbx_git" rev-parse --git-common-dir 2> /dev/null) || exit 1
  common=$(realpath -m -- "$common") && target=$(realpath -m -- "$target") && on_host "$common" || exit 1
  ! { on_host "$common/worktrees" && on_host "$target"; }
)

if strands "$@"; then
  printf '%s\n' "$sbx_message" >&2
  exit 128
fi
exec "$sbx_git" "$@"
