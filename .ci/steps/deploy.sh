#!/bin/bash
# deploy/ and openapi.yaml under the tools that will read them, and the quick tests on the newest LTS of Node.
set -euo pipefail
environments=$(mktemp -d)
trap 'rm -rf "$environments"' EXIT
conda() { micromamba create --yes --quiet --no-pyc --channel conda-forge --prefix "$environments/$1" "${@:2}"; }

conda kubernetes kubernetes-server kubernetes-client=1.34
npm install --silent --prefix "$environments/openapi" @redocly/cli@1.34 @hey-api/openapi-ts@0.80 typescript@5.9
export KUBERNETES_BIN=$environments/kubernetes/bin OPENAPI_TOOLS=$environments/openapi
for name in monitoring proxy pods api-server openapi; do node "test/deploy/$name.js"; done

conda lts nodejs=24
for file in test/{rights/rights,routes/{standards,connections,shortcut},client/client,storage/formats,attach/attach}.test.js; do
  "$environments/lts/bin/node" "$file"
done
