//! Text and bytes as UTF-8 without padding, and the form that gives them back.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, StringBuilder};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

// The letters of a `TextForm`.
const STR: char = 's';
const UTF8_BYTES: char = 'b';
const LATIN1_BYTES: char = 'l';
const NAN: char = 'n';
const NONE: char = 'o';

/// One element of an array of text, by its type in Python.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element<'a> {
    /// A `str`.
    Str(&'a str),
    /// A `bytes`.
    Bytes(&'a [u8]),
    /// Missing, as NaN.
    NaN,
    /// Missing, as `None`.
    None,
}

/// How text is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// As it is. Bytes must be UTF-8.
    Plain,
    /// Bytes lose their padding, and are read as Latin-1 where they are not UTF-8.
    Lossless {
        /// Whether `str` elements lose their padding too.
        padded_str: bool,
    },
}

/// The padding that the elements lost.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Padding {
    /// Spaces up to this many bytes of UTF-8. 0 is no padding.
    Width(usize),
    /// The tail of each element that is not missing.
    Tails(Vec<String>),
}

/// What turns stored text into the original objects: a letter for each element that is present,
/// a letter for each that is missing, and the padding. One letter stands for all if they agree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextForm(String, String, Padding);

/// Collects the elements of an array.
#[derive(Debug)]
pub struct TextPacker {
    packing: Packing,
    values: StringBuilder,
    present: String,
    missing: String,
    /// The tails, end to end, and for each element its full length and that of its tail.
    tails: String,
    lengths: Vec<(u32, u32)>,
}

impl TextPacker {
    /// A packer with room for `count` elements.
    pub fn new(packing: Packing, count: usize) -> Self {
        Self {
            packing,
            values: StringBuilder::with_capacity(count, count),
            present: String::new(),
            missing: String::new(),
            tails: String::new(),
            lengths: Vec::new(),
        }
    }

    /// Adds the next element, as many `times` as it stands in a row.
    pub fn push(&mut self, element: Element<'_>, times: usize) -> Result<()> {
        let letter = match element {
            Element::Str(text) => return self.push_text(text, STR, times),
            Element::Bytes(bytes) => return self.push_bytes(bytes, times),
            Element::NaN => NAN,
            Element::None => NONE,
        };
        self.missing.extend(repeat_n(letter, times));
        self.values.append_nulls(times);
        Ok(())
    }

    fn push_bytes(&mut self, bytes: &[u8], times: usize) -> Result<()> {
        match (str::from_utf8(bytes), self.packing) {
            (Ok(text), _) => self.push_text(text, UTF8_BYTES, times),
            (Err(error), Packing::Plain) => Err(Error::InvalidArgument(format!(
                "the text is not UTF-8 ({error}); write with casting=\"lossless\""
            ))),
            (Err(_), Packing::Lossless { .. }) => {
                let text: String = bytes.iter().copied().map(char::from).collect();
                self.push_text(&text, LATIN1_BYTES, times)
            }
        }
    }

    fn push_text(&mut self, full: &str, letter: char, times: usize) -> Result<()> {
        if i32::try_from(self.values.values_slice().len() + full.len() * times).is_err() {
            return Err(Error::InvalidArgument(
                "one row holds at most 2 GiB of a variable's text; write the dataset in chunks"
                    .into(),
            ));
        }
        let mut text = full;
        if let Packing::Lossless { padded_str } = self.packing {
            if padded_str || letter != STR {
                let last = full.bytes().rposition(|byte| byte != b' ' && byte != 0);
                text = &full[..last.map_or(0, |last| last + 1)];
            }
            let tail = &full[text.len()..];
            self.present.extend(repeat_n(letter, times));
            if !tail.is_empty() {
                self.tails.extend(repeat_n(tail, times));
            }
            let lengths = (full.len() as u32, tail.len() as u32);
            self.lengths.extend(repeat_n(lengths, times));
        }
        self.values.append_value_n(text, times);
        Ok(())
    }

    fn padding(&self) -> Padding {
        let width = self.lengths.first().map_or(0, |&(full, _)| full);
        if self.tails.is_empty() {
            return Padding::Width(0);
        }
        if !self.tails.contains('\0') && self.lengths.iter().all(|&(full, _)| full == width) {
            return Padding::Width(width as usize);
        }
        let mut rest = self.tails.as_str();
        let tails = self.lengths.iter().map(|&(_, length)| {
            let tail;
            (tail, rest) = rest.split_at(length as usize);
            tail.to_owned()
        });
        Padding::Tails(tails.collect())
    }

    /// The text to store, and its form.
    pub fn finish(mut self) -> (ArrayRef, TextForm) {
        let padding = self.padding();
        let form = TextForm(shorten(self.present), shorten(self.missing), padding);
        (Arc::new(self.values.finish()), form)
    }
}

fn shorten(mut letters: String) -> String {
    if letters.as_bytes().windows(2).all(|pair| pair[0] == pair[1]) {
        letters.truncate(1);
    }
    letters
}

impl TextForm {
    /// Gives `visit` each element that a [`TextPacker`] took.
    pub fn unpack(&self, values: &StringArray, mut visit: impl FnMut(Element<'_>)) -> Result<()> {
        let Self(present, missing, padding) = self;
        let mismatch = || Error::Damaged("the stored text does not match its record".into());
        let (mut present, mut missing) = (present.chars().cycle(), missing.chars().cycle());
        let (mut text, mut seen) = (String::new(), 0);
        for value in values {
            let Some(value) = value else {
                visit(match missing.next() {
                    Some(NAN) => Element::NaN,
                    Some(NONE) => Element::None,
                    _ => return Err(mismatch()),
                });
                continue;
            };
            text.clear();
            text.push_str(value);
            match padding {
                Padding::Width(width) => {
                    text.extend(repeat_n(' ', width.saturating_sub(value.len())));
                }
                Padding::Tails(tails) => text.push_str(tails.get(seen).ok_or_else(mismatch)?),
            }
            seen += 1;
            match present.next() {
                Some(STR) => visit(Element::Str(&text)),
                Some(UTF8_BYTES) => visit(Element::Bytes(text.as_bytes())),
                Some(LATIN1_BYTES) => {
                    let bytes: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
                    visit(Element::Bytes(&bytes.map_err(|_| mismatch())?));
                }
                _ => return Err(mismatch()),
            }
        }
        Ok(())
    }
}
