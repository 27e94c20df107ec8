"""The public names of the Rust crate are those in `api/rust.txt`."""

import re
from pathlib import Path

from api_listing import check_listing
from rust_source import Module, attributes, name_of, text, visibility

ROOT = Path(__file__).parents[2]
CRATE = Module(ROOT / "src" / "lib.rs")
HIDDEN = "doc(hidden)"


def is_public(node):
    return visibility(node) == "pub"


def head(node):
    """A declaration without its body, its value and the line breaks that rustfmt chose."""
    end = node.child_by_field_name("body") or node.child_by_field_name("value")
    source = node.text[: end.start_byte - node.start_byte] if end else node.text
    line = " ".join(source.decode().split()).removeprefix("pub ").rstrip(" =;,")
    line = re.sub(r"\( ", "(", re.sub(r",? \)", ")", line))
    return re.sub(r"(?<=[( ])mut (?=self\b|\w+:)", "", line)


def marks(node):
    kept = (it for it in attributes(node) if it.startswith(("non_exhaustive", "cfg", HIDDEN)))
    return "".join(f" #[{it}]" for it in kept)


def members(module, item):
    """The traits, fields, variants and methods of a type."""
    node = module.items[item]
    for derived in filter(None, (re.match(r"derive\((.*)\)", it) for it in attributes(node))):
        yield from (f"impl {trait.strip()} for {item}" for trait in derived[1].split(","))
    body = node.child_by_field_name("body")
    parts = [it for it in body.named_children if it.type != "line_comment"] if body else []
    if node.type == "enum_item":
        yield from (f"variant {text(it)}" for it in parts if it.type == "enum_variant")
    elif node.type == "struct_item":
        fields = [it for it in parts if it.type == "field_declaration"]
        yield from (f"field {head(it)}{marks(it)}" for it in fields if is_public(it))
        # Callers can write such a struct as a literal, so a new field would break them.
        if fields and all(map(is_public, fields)) and "non_exhaustive" not in marks(node):
            yield f"literal {{ {', '.join(map(name_of, fields))} }}"
    for other in CRATE.walk():
        for block in [] if other.is_test else other.tree.named_children:
            if block.type != "impl_item":
                continue
            own = text(block.child_by_field_name("type")).split("<")[0]
            if other.resolve(own.split("::")) != (module, item):
                continue
            if block.child_by_field_name("trait"):
                yield head(block)
            methods = block.child_by_field_name("body").named_children
            yield from (head(it) + marks(it) for it in methods if is_public(it))


def exports(module):
    """The name, declaration and target of all that a module makes public."""
    for name, child in module.children.items():
        if is_public(child.declaration):
            yield name, child.declaration, (child, None)
    for name, node in module.items.items():
        if is_public(node):
            yield name, node, (module, name)
    for name, (path, node) in module.uses.items():
        if is_public(node):
            yield name, node, module.resolve(path)


def listing(module, prefix):
    for name, node, target in exports(module):
        path = f"{prefix}::{name}"
        match target:
            case None:
                yield f"{path}: crate"
            case (inner, None):
                yield f"{path}: mod{marks(node)}"
                # This one may change with the Python package.
                if path != "lance_nd::internal":
                    yield from listing(inner, path)
            case (owner, item):
                yield f"{path}: {head(owner.items[item])}{marks(owner.items[item])}"
                if node is not owner.items[item] and marks(node):
                    yield f"{path}: use{marks(node)}"
                # The members of a type that has two paths are listed at the shorter.
                if module is CRATE or name not in CRATE.uses:
                    yield from (f"{path}: {member}" for member in members(owner, item))


def test_the_rust_names_are_as_listed():
    check_listing("rust", listing(CRATE, "lance_nd"))


def test_the_python_crate_takes_hidden_names_only_from_the_internal_module():
    hidden = {line.split(": ")[0] for line in listing(CRATE, "lance_nd") if HIDDEN in line}
    assert "lance_nd::table::runtime" in hidden
    hidden -= {"lance_nd::internal", "lance_nd::Error"}
    for module in Module(ROOT / "python" / "src" / "lib.rs").walk():
        for path in module.paths():
            prefixes = {"::".join(path[:end]) for end in range(len(path) + 1)}
            assert not prefixes & hidden, module.file
            assert path[-2:] != ("Error", "from_panic"), module.file
