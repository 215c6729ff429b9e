#!/bin/bash
# Test `relkit collect` against a real Slurm, in about two minutes. lab.sh lists what it needs.
#
#   sudo tests/slurm_lab/run.sh PYTHON      a Python in which relkit is installed
set -eu
[ $# = 1 ] || { echo "usage: run.sh PYTHON" >&2; exit 2; }
here=$(dirname "$(realpath "$0")")
# Links stay as they are: resolving a virtual environment's python would leave the environment.
python=$(realpath --no-symlinks "$(command -v "$1")")
scratch=$(mktemp -d -t relkit-slurm-lab.XXXXXX)
if bash "$here/lab.sh" "$scratch" "$here/scenario.sh" "$python" "$here/checks.py"; then
    rm -rf "$scratch"
    echo "All checks against Slurm hold."
else
    echo "Failed. Logs and exports are in $scratch" >&2
    exit 1
fi
