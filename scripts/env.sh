# shellcheck shell=bash
# Source this file to get the environment that every script builds in.
# The virtual environment and the compiled dependencies live outside the checkout, so that
# several checkouts share them. Set LANCE_ND_CACHE to move them.

LANCE_ND_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
LANCE_ND_CACHE=${LANCE_ND_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lance-nd}
export LANCE_ND_ROOT LANCE_ND_CACHE
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$LANCE_ND_CACHE/target}
export VIRTUAL_ENV=$LANCE_ND_CACHE/venv
export PATH=$VIRTUAL_ENV/bin:$PATH
export PYO3_PYTHON=$VIRTUAL_ENV/bin/python
export PYTHONPATH=$LANCE_ND_ROOT/python
