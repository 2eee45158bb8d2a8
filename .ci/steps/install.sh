#!/bin/bash
# The package as users install it. That builds the addon five times, so .ci/run has the compiler's results cached.
set -euo pipefail
PATH="/usr/lib/ccache:$PATH" node test/install/install.js
