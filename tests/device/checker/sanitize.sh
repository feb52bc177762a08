#!/usr/bin/env bash
# Runs the planted bugs on a GPU under each tool of compute-sanitizer, and lists the tools that report each.
# usage: sanitize.sh DEVICE_SUITE LOG_FOLDER
set -euo pipefail
export suite=$1 logs=$2 DEVICE_SUITE_SCENARIO=planted_bugs TERRANE_DEVICE=cuda
tools=(memcheck racecheck initcheck synccheck)
mkdir -p "$logs"

# A deadlock would never end. The rest of these can end their context, so each has a process of its own.
cases=$("$suite" | grep -v deadlock)
alone='out of bounds|misaligned|barrier that|inactive lane'
groups="$(grep -Ev "$alone" <<<"$cases" | cut -d' ' -f1 | paste -sd,) $(grep -E "$alone" <<<"$cases" | cut -d' ' -f1)"

# shellcheck disable=SC2016 # The inner shell expands them.
for group in $groups; do printf "%s $group\n" "${tools[@]}"; done | xargs -P "$(nproc)" -L 1 bash -c \
  'PLANTED=$1 timeout 25 compute-sanitizer --tool "$0" --padding 32 --print-limit 0 --show-backtrace device "$suite" \
     >"$logs/$0-${1%%,*}.log" 2>&1 || true'

while read -r name _; do
  printf '%s:' "$name"
  for tool in "${tools[@]}"; do
    if grep -qsE "^=========.*\b$name\b" "$logs/$tool"-*.log; then
      printf ' %s' "$tool"
    elif ! grep -qs "^ran $name:" "$logs/$tool"-*.log; then
      printf ' (%s did not finish)' "$tool"
    fi
  done
  echo
done <<<"$cases"
