"""Values that each call for one encoding, and a way to see which encodings a table has."""

import re
from pathlib import Path

import lance.file
import numpy as np
import pyarrow as pa


def scrambled(count, seed):
    """Random bits that no release of NumPy can change: SplitMix64."""
    bits = np.arange(seed << 32, (seed << 32) + count, dtype="uint64") * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return bits ^ bits >> 31


def as_floats(bits, width):
    """Floats with these bits, but starting with both zeros, an infinity and three NaNs."""
    kind = np.dtype(f"u{width}")
    sign, infinity = 1 << 8 * width - 1, int(np.array(np.inf, f"f{width}").view(kind))
    odd = [sign, 0, infinity, infinity | 1, infinity | sign | 5, sign - 1]
    bits = bits.astype(kind)
    bits[: len(odd)] = odd[: len(bits)]
    return bits.view(f"f{width}")


def noise(bits, width):
    return as_floats(bits, width)


def few(bits, width):
    return as_floats(scrambled(64, 1), width)[bits % 64]


def padded(bits, width):
    is_padding = np.arange(len(bits)) % 500 >= 100
    return np.where(is_padding, np.nan, as_floats(scrambled(256, 2), width)[bits % 255])


def nearly_constant(bits, width):
    return as_floats(scrambled(6, 3), width)[np.where(bits % 100 == 0, (bits >> 8) % 6, 4)]


def same_exponent(bits, width):
    one = int(np.array(1, f"f{width}").view(f"u{width}"))
    return as_floats(bits % 2 ** (6 * width - 8) | one, width)


def ramp(bits, width):
    return as_floats(np.arange(len(bits), dtype="uint64") << 8 | bits % 4, width)


def repeated_stretch(bits, width):
    stretches = np.resize(bits, (-(-len(bits) // 50), 50))
    stretches[:, 30:] = stretches[:, :20]
    return as_floats(stretches.ravel()[: len(bits)], width)


def counts(bits, width):
    return (bits % 1000).astype(f"i{width}")


def flags(bits, _):
    return np.array(["1", "4", ""])[np.where(bits % 50 == 0, (bits >> 8) % 3, 0)]


def names(bits, _):
    return np.array([f"profiles/float/cycle/{number}.nc" for number in bits % 10**7])


def rare_truths(bits, _):
    return bits % 500 == 0


# The widths that each is made in, and the encoding that it then gets.
SAMPLES = {
    noise: ([2, 4, 8], set()),
    counts: ([2, 4, 8], {"packed"}),
    few: ([2, 4, 8], {"dictionary", "packed"}),
    padded: ([4, 8], {"dictionary", "lz4"}),
    nearly_constant: ([2, 4, 8], {"dictionary", "zstd"}),
    same_exponent: ([4, 8], {"split", "lz4"}),
    ramp: ([4, 8], {"split", "zstd"}),
    repeated_stretch: ([4, 8], {"lz4"}),
    flags: ([0], {"dictionary", "zstd"}),
    names: ([0], {"zstd"}),
    rare_truths: ([0], {"lz4"}),
}

WORDS = {
    "dictionary": "dictionary: Some",
    "packed": "InlineBitpacking",
    "split": "ByteStreamSplit",
    "lz4": "Lz4",
    "zstd": "Zstd",
    "constant": "ConstantLayout",
}


def leaves(field, path=()):
    if not pa.types.is_struct(field.type):
        return [".".join((*path, field.name))]
    return [leaf for child in field.type for leaf in leaves(child, (*path, field.name))]


def pages(uri, leaf):
    """The pages of a leaf, as pylance describes them."""
    for file in Path(uri).glob("data/*"):
        metadata = lance.file.LanceFileReader(str(file)).metadata()
        paths = [path for field in metadata.schema for path in leaves(field)]
        if leaf in paths:
            yield from metadata.columns[paths.index(leaf)].pages


def leaf_bytes(uri, leaf):
    return sum(buffer.size for page in pages(uri, leaf) for buffer in page.buffers)


def encodings(uri, leaf):
    """For each page of a leaf, the words for how its items are stored."""

    def words(page):
        items = re.search(r"value_compression.*?dictionary: \w+", page.encoding, re.DOTALL)
        text = items[0] if items else page.encoding.partition("rep_compression")[0]
        return {word for word, sign in WORDS.items() if sign in text}

    return [words(page) for page in pages(uri, leaf)]
