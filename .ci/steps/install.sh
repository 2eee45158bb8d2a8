#!/bin/bash
# The package as users install it. That builds the addon five times, so the compiler's results are cached.
set -euo pipefail
CCACHE_DIR=${CCACHE_DIR:-$(mktemp -d)} CCACHE_BASEDIR=/ CCACHE_NOHASHDIR=1 \
  CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime PATH="/usr/lib/ccache:$PATH" \
  node test/install/install.js
