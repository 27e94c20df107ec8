# shellcheck shell=bash
# The steps that the scripts share. They need Rust, a C compiler and Python, but no root.

# shellcheck source=scripts/env.sh
. "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$LANCE_ND_ROOT" || exit
export LANCE_ND_ALLOW_DEBUG=1

# Every cargo command selects the same features: one difference would rebuild DataFusion and Lance.
EVERYTHING=(--locked --workspace --all-features)

step() { printf '\n==> %s\n' "$*" >&2; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# Checkouts share the built files, so their scripts take turns.
lock_cache() {
    mkdir -p "$LANCE_ND_CACHE"
    exec 9>"$LANCE_ND_CACHE/lock"
    command -v flock >/dev/null || return 0
    flock --nonblock 9 && return
    step "Waiting for another script that uses $LANCE_ND_CACHE"
    flock 9
}

# Makes `$1` a command of the virtual environment that runs the Python module `$2`.
add_command() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec "$(dirname "$0")/python" -m %s "$@"\n' "$2" >"$VIRTUAL_ENV/bin/$1"
    chmod +x "$VIRTUAL_ENV/bin/$1"
}

# The package runs from the checkout, so no installer adds its command, or its backend for xarray.
register_checkout() {
    add_command lance-nd lance_nd
    python - <<'PYTHON'
import pathlib, sysconfig, tomli
with open("python/pyproject.toml", "rb") as file:
    groups = tomli.load(file)["project"]["entry-points"]
folder = pathlib.Path(sysconfig.get_path("purelib"), "lance_nd_checkout-0.dist-info")
folder.mkdir(exist_ok=True)
(folder / "METADATA").write_text("Metadata-Version: 2.1\nName: lance-nd-checkout\nVersion: 0\n")
with open(folder / "entry_points.txt", "w") as file:
    for group, entries in groups.items():
        print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
PYTHON
}

pip_install() { python -m pip install --quiet --disable-pip-version-check "$@"; }

# Prints lists of pyproject.toml, by name: `dependencies`, an extra or a dependency group.
requirements() {
    python - "$@" <<'PYTHON'
import sys, tomli
with open("python/pyproject.toml", "rb") as file:
    config = tomli.load(file)
lists = config["project"] | config["project"]["optional-dependencies"] | config["dependency-groups"]
for name in sys.argv[1:]:
    print(*lists[name], sep="\n")
PYTHON
}

# Installs the package's dependencies, and those of the dependency groups given as arguments.
install_dependencies() {
    step "Installing Python packages in $VIRTUAL_ENV"
    if ! "$PYO3_PYTHON" -m pip --version >/dev/null 2>&1; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
            fail "Python 3.10 or later is needed, as python3"
        python3 -m venv --clear "$VIRTUAL_ENV"
        hash -r
    fi
    pip_install tomli
    requirements dependencies "$@" >"$VIRTUAL_ENV/requirements.txt"
    pip_install --requirement "$VIRTUAL_ENV/requirements.txt"
    register_checkout
    if ! command -v "${PROTOC:-protoc}" >/dev/null; then
        pip_install grpcio-tools
        add_command protoc grpc_tools.protoc
        unset PROTOC
    fi
}

# The tests on Azure need this emulator, and are skipped without it.
install_azurite() {
    local folder=$LANCE_ND_CACHE/azurite
    PATH=$PATH:$folder/node_modules/.bin
    command -v azurite-blob >/dev/null && return
    command -v npm >/dev/null || return 0
    step "Installing the Azure emulator in $folder"
    mkdir -p "$folder"
    echo '{}' >"$folder/package.json"
    (cd "$folder" && npm install --silent --ignore-scripts azurite@3) ||
        echo "warning: Azurite could not be installed" >&2
}

# Builds the native module and puts it in python/lance_nd.
build_module() {
    step "Building (the first build is long: it compiles DataFusion)"
    command -v cargo >/dev/null || fail "Rust is needed: see https://rustup.rs"
    cargo build "${EVERYTHING[@]}" --lib
    local library=$CARGO_TARGET_DIR/debug/lib_lance_nd.so module=python/lance_nd/_lance_nd.abi3.so
    [ "$(uname)" = Darwin ] && library=${library%.so}.dylib
    # A rename leaves the old file intact for any Python that has it loaded.
    cp "$library" "$module.new.so"
    mv "$module.new.so" "$module"
}
