# A tag becomes a release with the module, the functions' zips, the CLI and their checksums.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, platform: linux-x86_64, functions: x86_64 }
          - { os: ubuntu-22.04-arm, platform: linux-arm64, functions: arm64 }
          - { os: macos-latest, platform: darwin-arm64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test builds the first release.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: cargo build --locked --release --bin tfwarden
      - run: mkdir -p terraform/dist && tar -czf terraform/dist/tfwarden-${{ matrix.platform }}.tar.gz -C target/release tfwarden
      - if: matrix.functions
        run: make package ARCH=${{ matrix.functions }}
      - if: matrix.functions == 'x86_64'
        run: make test-release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: terraform/dist/*
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: assets
          merge-multiple: true
      - run: scripts/pack-release.sh assets
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes assets/*
        env:
          GH_TOKEN: ${{ github.token }}
