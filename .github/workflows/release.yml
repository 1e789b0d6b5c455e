# Builds the packages on every platform. A tag such as v0.2.0 also publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # One for each of the platforms in xtask/src/dist/program.rs.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask dist
      - name: Install the packages, and run them
        run: |
          python -m pip install --no-index target/dist/*.whl
          python -c "import mcpweave; assert mcpweave.open().for_store().list_services() == []"
          npm install --prefix target/tried --offline --ignore-scripts ./target/dist/*.tgz
          target/tried/node_modules/.bin/mcpweave --version
      - name: Check that the tag is the packages' version
        if: github.ref_type == 'tag'
        run: test "$(mcpweave --version)" = "mcpweave ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    # PyPI and npm must have this workflow and environment as a trusted publisher.
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      # Every platform makes the launcher. A Windows checkout may change its line endings, so Linux's is taken.
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Sort the packages
        run: |
          mkdir wheels platforms archives
          mv built/ubuntu-24.04/mcpweave-[0-9]*.tgz launcher.tgz
          mv built/*/*.whl wheels
          mv built/*/mcpweave-[a-z]*.tgz platforms
          mv built/*/*.tar.gz built/*/*.tar.gz.sha256 archives
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish to npm, the launcher last
        run: for package in ./platforms/*.tgz ./launcher.tgz; do npm publish --access public "$package"; done
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" archives/* --notes "CHANGELOG.md has the changes and the upgrade steps."
