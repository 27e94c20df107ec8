"""The modules of a Rust crate, and the file that defines what a path names."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))
KINDS = ["const", "enum", "function", "static", "struct", "trait", "type"]
ITEMS = {f"{kind}_item" for kind in KINDS}
PATHS = {"scoped_identifier", "scoped_type_identifier"}


def text(node):
    return " ".join(node.text.decode().split())


def name_of(node):
    return text(node.child_by_field_name("name"))


def visibility(node):
    return next((text(it) for it in node.children if it.type == "visibility_modifier"), "")


def attributes(node):
    """The attributes of an item, such as `cfg(test)`."""
    found = []
    while (node := node.prev_sibling) and node.type in ("attribute_item", "line_comment"):
        if node.type == "attribute_item":
            found.insert(0, text(node)[2:-1])
    return found


def imported(node, prefix=()):
    """The path of each name that the tree of a `use` brings in, and that name."""
    part = node.child_by_field_name
    if node.type == "use_declaration":
        yield from imported(part("argument"))
    elif node.type == "scoped_use_list":
        yield from imported(part("list"), (*prefix, *text(part("path")).split("::")))
    elif node.type == "use_list":
        for member in node.named_children:
            yield from imported(member, prefix)
    elif node.type == "use_as_clause":
        yield (*prefix, *text(part("path")).split("::")), text(part("alias"))
    else:
        path = prefix if node.type == "self" else (*prefix, *text(node).split("::"))
        yield path, path[-1]


@dataclass(eq=False)
class Module:
    """One file."""

    file: Path
    parent: "Module | None" = None
    declaration: Node | None = None
    children: dict[str, "Module"] = field(default_factory=dict)
    items: dict[str, Node] = field(default_factory=dict)
    uses: dict[str, tuple[tuple[str, ...], Node]] = field(default_factory=dict)

    def __post_init__(self):
        self.tree = PARSER.parse(self.file.read_bytes()).root_node
        self.path = (*self.parent.path, name_of(self.declaration)) if self.parent else ()
        is_index = self.file.stem in ("lib", "mod")
        folder = self.file.parent if is_index else self.file.with_suffix("")
        for node in self.tree.named_children:
            if node.type == "mod_item" and not node.child_by_field_name("body"):
                file = folder / f"{name_of(node)}.rs"
                file = file if file.exists() else file.with_suffix("") / "mod.rs"
                self.children[name_of(node)] = Module(file, self, node)
            elif node.type in ITEMS:
                self.items[name_of(node)] = node
            elif node.type == "use_declaration":
                self.uses.update({name: (path, node) for path, name in imported(node)})

    @property
    def root(self):
        return self.parent.root if self.parent else self

    @property
    def is_test(self):
        return bool(self.parent) and (
            "cfg(test)" in attributes(self.declaration) or self.parent.is_test
        )

    def walk(self):
        yield self
        for child in self.children.values():
            yield from child.walk()

    def resolve(self, path):
        """The module that defines `path`, and the item there. `None` for another crate's."""
        if not path or path[0] == "*":
            return self, None
        first, *rest = path
        modules = {"crate": self.root, "self": self, "super": self.parent, **self.children}
        # A function may have the name of a module, but only the module has members.
        is_other = not rest and (first in self.items or first in self.uses)
        if first in modules and not is_other:
            return modules[first].resolve(rest)
        if first in self.items:
            return self, first
        if first in self.uses and self.uses[first][0] != (first,):
            target = (*self.uses[first][0], *rest)
            return self.resolve(target) if target[0] in modules else None
        return None

    def paths(self):
        """Each path that the code imports or spells out, tests and re-exports aside."""
        pending = [self.tree]
        while pending:
            node = pending.pop()
            if "cfg(test)" in attributes(node) or node.type == "visibility_modifier":
                continue
            if node.type == "use_declaration":
                yield from (path for path, _ in imported(node) if not visibility(node))
            elif node.type == "token_tree":
                # The arguments of a macro are not parsed.
                paths = re.findall(r"\b(?:crate|super)(?:::\w+)+", text(node))
                yield from (tuple(path.split("::")) for path in paths)
            elif node.type in PATHS:
                yield tuple(text(node).split("::"))
            else:
                pending += node.named_children
