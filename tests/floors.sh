#!/usr/bin/env bash
# Run the quick tests with each dependency at its floor in pyproject.toml. It needs uv.
#   tests/floors.sh ENVIRONMENT [pytest's arguments]
# PyTorch is left out, so the tests that need it skip.
set -euo pipefail
environment=$(realpath -m "$1")
cd "$(dirname "$0")/.."

uv venv --quiet --allow-existing --python 3.11 "$environment"
export VIRTUAL_ENV=$environment
uv pip compile --quiet --resolution lowest-direct --extra dask --extra formats pyproject.toml \
    >"$environment/floors.txt"
uv pip install --quiet --requirements "$environment/floors.txt" --editable ".[dev]" pip
"$environment/bin/python" -m pytest -m "not slow" "${@:2}"
