# shellcheck shell=bash
# For test scripts that have set $work to a folder of their own.
# shellcheck disable=SC2154

quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" && return 1; }; }
says() { # PATTERN COMMAND...
  quietly "${@:2}"
  grep -aE "$1" "$work/log" || { cat "$work/log" && echo "expected: $1" && return 1; }
}
