#!/bin/sh
# This is git, except that it refuses to put a worktree of the host's repository where the host cannot use it.
sbx_git=%[1]s
case " $* " in *" worktree add "* | *" worktree move "*) ;; *) exec "$sbx_git" "$@" ;; esac

# on_host PATH: whether what is written there reaches the host.
on_host() {
  [ -z %[2]s ] || case $1 in %[2]s/*) return 1 ;; esac
  while [ ! -e "$1" ]; do set -- "${1%%/*}/"; [ -e "$1" ] || set -- "${1%%/}"; done
  [ -w "$1" ] || return 1
  case $(findmnt --noheadings --raw --output FSTYPE,FSROOT --target "$1" 2> /dev/null | tail -n 1) in
    'tmpfs /' | */projects/%[3]s/home | */projects/%[3]s/review/*) return 1 ;;
  esac
}

strands() (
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

if value='' target='' strands "$@"; then
  printf '%%s\n' %[4]s >&2
  exit 128
fi
exec "$sbx_git" "$@"
