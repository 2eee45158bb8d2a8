#!/bin/bash
# The Python package, and users' own tools (torch, Triton's client, numpy, pandas, pyarrow, gensim), against real ranks.
set -euo pipefail
environment=$(mktemp -d)
trap 'rm -rf "$environment"' EXIT

micromamba create --yes --quiet --no-pyc --prefix "$environment/python" --channel conda-forge \
  python=3.12 pytorch-cpu numpy safetensors tqdm ruff mypy pytest hatchling pip \
  tritonclient geventhttpclient gensim pandas pyarrow
export PYTHON="$environment/python/bin/python"

"$PYTHON" -m ruff check
"$PYTHON" -m ruff format --check

cd python
{ "$PYTHON" -m mypy --cache-dir /dev/null hcomd ../examples ../bench && node ../test/python/clients.js; } >"$environment/log" 2>&1 &
beside=$!
"$PYTHON" -m pytest -q -p no:cacheprovider || failed=1
wait $beside || failed=1
cat "$environment/log"
exit "${failed:-0}"
