#!/bin/bash
# Users' own tools against a real cluster: Triton's client, numpy, safetensors and gensim.
set -euo pipefail
environment=$(mktemp -d)
trap 'rm -rf "$environment"' EXIT

micromamba create --yes --quiet --prefix "$environment/python" --channel conda-forge \
  python=3.12 tritonclient geventhttpclient numpy safetensors gensim
PYTHON="$environment/python/bin/python" node test/python/clients.js
