//! Characters and strings.

use std::borrow::Cow;

use arrow::array::StringArray;

use super::attrs::Attrs;
use super::fills::FILLS;
use super::numbers::names_a_value;
use super::time::is_time;
use crate::nd::convert::{Element, Packing, TextPacker, Values};
use crate::netcdf::container::Attr;
use crate::netcdf::refusal::{Refusal, Result};

/// The texts that stand for a missing one. Any fill makes an array one of objects.
struct Fills<'a>(Option<Vec<Element<'a>>>);

impl<'a> Fills<'a> {
    /// Consumes the attributes that decoding takes from any text.
    fn new(attrs: &mut Attrs<'a>) -> Result<Self> {
        let mut fills = None;
        for fill in FILLS.into_iter().filter_map(|name| attrs.consume(name)) {
            if names_a_value(fill)? {
                let fills: &mut Vec<_> = fills.get_or_insert_default();
                match fill {
                    Attr::Bytes(bytes) => fills.push(Element::Bytes(before_nuls(bytes))),
                    Attr::Text(text) => fills.push(Element::Str(text)),
                    Attr::Texts(texts) => fills.extend(texts.iter().map(|it| Element::Str(it))),
                    Attr::Numbers(_) | Attr::Compound(..) => {}
                }
            }
        }
        attrs.consume("_Unsigned");
        let is_packed = attrs
            .get("scale_factor")
            .or(attrs.get("add_offset"))
            .is_some();
        let is_converted =
            attrs.text("units").is_some_and(is_time) || attrs.text("dtype") == Some("bool");
        if is_packed || is_converted {
            return Err(Refusal::declined("text with the attributes of numbers"));
        }
        Ok(Self(fills))
    }

    /// A text is compared whole, so four spaces are not the fill of one.
    fn mask<'b>(&self, element: Element<'b>) -> Element<'b> {
        match self.0.iter().flatten().any(|fill| *fill == element) {
            true => Element::NaN,
            false => element,
        }
    }
}

/// NumPy takes the NULs at the end of a text for unused.
fn before_nuls(bytes: &[u8]) -> &[u8] {
    let last = bytes.iter().rposition(|&byte| byte != 0);
    &bytes[..last.map_or(0, |last| last + 1)]
}

fn packer(lossless: bool, padded_str: bool, count: usize) -> TextPacker {
    let packing = match lossless {
        true => Packing::Lossless { padded_str },
        false => Packing::Plain,
    };
    TextPacker::new(packing, count)
}

/// `count` texts and their dtype. Each has `joined` characters, or else one.
pub(super) fn characters(
    bytes: &[u8],
    count: usize,
    joined: Option<usize>,
    attrs: &mut Attrs<'_>,
    lossless: bool,
) -> Result<(Values, String)> {
    if attrs
        .get("_FillValue")
        .is_some_and(|it| !matches!(it, Attr::Bytes(_)))
    {
        return Err(Refusal::declined("a _FillValue of another type"));
    }
    let encoding = attrs.consume("_Encoding");
    let encoding = encoding.map(|name| name.text().unwrap_or_default().to_lowercase());
    let (fills, width) = (Fills::new(attrs)?, joined.unwrap_or(1));
    let mut packer = packer(lossless, joined.is_some(), count);
    let mut done = 0;
    while done < count {
        // Flags and blank texts come in long runs, in which each byte is that of the text before.
        let (first, rest) = (&bytes[done * width..], &bytes[(done + 1) * width..]);
        let repeated = rest.iter().zip(first).take_while(|(a, b)| a == b).count();
        let times = repeated.checked_div(width).map_or(count, |more| more + 1);
        let bytes = before_nuls(&first[..width]);
        let text = encoding.as_ref().map(|it| decode(bytes, it)).transpose()?;
        let element = text.as_deref().map_or(Element::Bytes(bytes), Element::Str);
        packer.push(fills.mask(element), times)?;
        done += times;
    }
    let (values, form) = packer.finish();
    let dtype = match encoding.is_some() || fills.0.is_some() {
        true => "|O".into(),
        false => format!("|S{}", width.max(1)),
    };
    Ok((Values::Text(values, form), dtype))
}

fn decode<'a>(bytes: &'a [u8], encoding: &str) -> Result<Cow<'a, str>> {
    let text = match encoding {
        "utf-8" | "utf8" => str::from_utf8(bytes).ok().map(Cow::from),
        "ascii" | "us-ascii" => bytes.is_ascii().then(|| String::from_utf8_lossy(bytes)),
        "iso-8859-1" | "latin-1" | "latin1" => {
            Some(bytes.iter().copied().map(char::from).collect())
        }
        _ => {
            return Err(Refusal::declined(format_args!(
                "the _Encoding '{encoding}'"
            )));
        }
    };
    text.ok_or_else(|| {
        Refusal::declined(format_args!(
            "text that is not in its _Encoding, {encoding}"
        ))
    })
}

/// NumPy's type for all these strings.
pub(super) fn unicode_type(strings: &StringArray) -> String {
    let lengths = strings.iter().flatten().map(|text| text.chars().count());
    let order = if cfg!(target_endian = "big") {
        '>'
    } else {
        '<'
    };
    format!("{order}U{}", lengths.max().unwrap_or(0).max(1))
}

/// Strings of the type `unicode`, and the dtype that they then have.
pub(super) fn strings<'a>(
    strings: impl Iterator<Item = &'a str>,
    unicode: &str,
    attrs: &mut Attrs<'_>,
    lossless: bool,
) -> Result<(Values, String)> {
    let has_characters = matches!(attrs.get("_FillValue"), Some(Attr::Bytes(_)));
    if has_characters || attrs.get("_Encoding").is_some() {
        return Err(Refusal::declined(
            "strings with the attributes of characters",
        ));
    }
    let fills = Fills::new(attrs)?;
    let mut packer = packer(lossless, fills.0.is_none(), 0);
    for text in strings {
        packer.push(fills.mask(Element::Str(text)), 1)?;
    }
    let (values, form) = packer.finish();
    let dtype = if fills.0.is_some() { "|O" } else { unicode };
    Ok((Values::Text(values, form), dtype.into()))
}
