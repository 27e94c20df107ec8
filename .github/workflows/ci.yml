name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: "0"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
      # A runner promises 14 GB of disk, and the build alone takes about 10.
      - name: Make room
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/lance-nd/target
          key: test-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'python/Cargo.toml') }}
      - run: scripts/test
      - run: scripts/demo

  # `test` builds with all features, which hides a wrong `cfg`.
  features:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Install protoc
        run: sudo apt-get update && sudo apt-get install --yes protobuf-compiler libprotobuf-dev
      - name: Compile with no feature, and with each alone
        run: |
          for feature in "" netcdf shell cluster; do
            cargo check --locked -p lance-nd --no-default-features --features "$feature"
          done

  test-oldest:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
      - name: Make room
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Both go on PATH, and the last is `python3`.
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.10
            3.11
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # Only `test` saves the cache, since it builds more.
      - uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/lance-nd/target
          key: test-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'python/Cargo.toml') }}
      - run: scripts/test-oldest
