#!/bin/bash
# `cargo install --git` must give a working command where Slurm's headers are not to be found.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
SLURM_PREFIX=/nonexistent cargo install --quiet --locked --debug --git "file://$PWD" --root "$root" --target-dir target/installed
"$root/bin/ucx-check" faults memlock-limit | grep -q "locked memory"
echo "cargo install --git gave $("$root/bin/ucx-check" --version)"
