#!/bin/bash
# The console and Swagger UI in a real browser.
set -euo pipefail
node test/console/console.js
node test/console/proxied.js
