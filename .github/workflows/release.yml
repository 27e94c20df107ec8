# A pushed tag publishes. A run started by hand does everything else. See docs/releasing.md.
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

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      number: ${{ steps.version.outputs.number }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Compare the tag with Cargo.toml
        id: version
        run: |
          number=$(python3 -c 'import sys, tomllib
          print(tomllib.load(sys.stdin.buffer)["workspace"]["package"]["version"])' <Cargo.toml)
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$number" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $number."
            exit 1
          fi
          echo "number=$number" >>"$GITHUB_OUTPUT"

  tests:
    needs: version
    uses: ./.github/workflows/ci.yml

  crate:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - name: Make room
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # libprotobuf-dev holds the google/protobuf/*.proto files that Lance imports.
      - name: Install protoc
        run: sudo apt-get update && sudo apt-get install --yes protobuf-compiler libprotobuf-dev
      - run: cargo package --locked -p lance-nd

  sdist:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Point the README's links at this commit
        run: sed -E -i "s,\]\((docs/|LICENSE),]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_SHA/\1,g" README.md
      - name: Gather the licences of the crates
        run: |
          cargo vendor --locked --quiet --versioned-dirs "$RUNNER_TEMP/crates"
          cd "$RUNNER_TEMP/crates"
          find . -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -not -name '*.rs' -print0 |
            sort -z | xargs -0 tail -n +1 >"$GITHUB_WORKSPACE/python/LICENSE-THIRD-PARTY.txt"
      - name: Build the sdist
        run: |
          python -m pip install build twine
          python -m build --sdist --outdir dist python
          python -m twine check --strict dist/*
      - uses: actions/upload-artifact@v6
        with:
          name: dist-source
          path: dist/*.tar.gz
          if-no-files-found: error

  # Wheels are built from the sdist, which shows that it is complete. Its build backend brings protoc.
  linux-wheel:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: x86_64 }
          - { runner: ubuntu-24.04-arm, arch: aarch64 }
    runs-on: ${{ matrix.runner }}
    container: quay.io/pypa/manylinux_2_28_${{ matrix.arch }}
    timeout-minutes: 180
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist-source
          path: source
      - name: Install Rust
        run: |
          curl --proto '=https' --fail --silent --show-error --retry 3 https://sh.rustup.rs |
            sh -s -- -y --no-modify-path --profile minimal --default-toolchain "$RUSTUP_TOOLCHAIN"
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
        env:
          # rustup objects to the runner's HOME, which is not that of the container's user.
          HOME: /root
      # The image's `python3` has no pip.
      - name: Build the wheel
        run: /opt/python/cp311-cp311/bin/python -m pip wheel --verbose --no-deps --wheel-dir dist source/*.tar.gz
        env:
          HOME: /root
          MATURIN_PEP517_ARGS: --locked --compatibility manylinux_2_28
          LZMA_API_STATIC: "1"
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  macos-windows-wheel:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist-source
          path: source
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Build the wheel
        run: python -m pip wheel --verbose --no-deps --wheel-dir dist source/*.tar.gz
        env:
          MATURIN_PEP517_ARGS: --locked
          MACOSX_DEPLOYMENT_TARGET: "11.0"
          # Otherwise the wheel would link to Homebrew's liblzma, which a user may not have.
          LZMA_API_STATIC: "1"
          # Lets aws-lc-sys build on Windows without NASM.
          AWS_LC_SYS_PREBUILT_NASM: "1"
          # pip's build folder leaves little of the 260 characters that MSVC allows a path.
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  try-wheel:
    needs: [linux-wheel, macos-windows-wheel]
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.10", "3.14"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          sparse-checkout: scripts
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: dist
      - run: python scripts/try_package.py dist/*.whl

  try-sdist:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          sparse-checkout: scripts
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: actions/download-artifact@v7
        with:
          name: dist-source
          path: dist
      - run: python scripts/try_package.py dist/*.tar.gz

  publish-pypi:
    if: github.event_name == 'push'
    needs: [tests, crate, try-wheel, try-sdist]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          # Lets a second attempt finish an upload that broke off.
          skip-existing: true

  publish-crate:
    if: github.event_name == 'push'
    needs: [version, publish-pypi]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: crates-io
    permissions:
      contents: read
      id-token: write
    steps:
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # A crate's first version is published by hand. Inside the checkout, cargo could find the local crate.
      - name: Look for this version on crates.io
        id: registry
        run: if cargo info "lance-nd@$VERSION"; then echo "found=true" >>"$GITHUB_OUTPUT"; fi
        env:
          VERSION: ${{ needs.version.outputs.number }}
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: rust-lang/crates-io-auth-action@v1
        if: steps.registry.outputs.found != 'true'
        id: auth
      # The job `crate` has compiled the package. Here, no dependency's build script sees the token.
      - run: cargo publish --locked --no-verify -p lance-nd
        if: steps.registry.outputs.found != 'true'
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.auth.outputs.token }}
