#!/usr/bin/env bash
# Usage: pack-release.sh FOLDER
# FOLDER holds the functions' zips and the CLI's archives. This adds the module with those zips in it, and the checksums.
set -euo pipefail
assets=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
git archive HEAD:terraform | tar -x -C "$module"
mkdir "$module/dist"
cp "$assets"/*.zip "$module/dist/"
cp LICENSE "$module/"
chmod 755 "$module"
tar -czf "$assets/tfwarden-module.tar.gz" -C "$module" .

cd "$assets"
sha256sum -- *.zip *.tar.gz >SHA256SUMS
