#!/bin/sh
# Runs each fuzz target in the given packages, or in all, for FUZZTIME. An input that fails is
# saved under the package's testdata/fuzz, where every later `go test` tries it.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- internal
failed=
for file in $(grep -rl --include='*_test.go' '^func Fuzz' "$@"); do
	for target in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file"); do
		echo "$file: $target"
		go test "./$(dirname "$file")" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-15s}" -fuzzminimizetime 5s || failed="$failed $target"
	done
done
[ -z "$failed" ] || { echo "These failed:$failed"; exit 1; }
