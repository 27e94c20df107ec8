//! Text between NumPy's three forms (`S`, `U` and objects) and Arrow's UTF-8.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, GenericStringArray, OffsetSizeTrait, StringArray, StringBuilder,
};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyFloat, PyList, PyString};

use super::numpy::bytes_of;

// The letters of a `Form`.
const STR: char = 's';
const UTF8_BYTES: char = 'b';
const LATIN1_BYTES: char = 'l';
const NAN: char = 'n';
const NONE: char = 'o';

/// How text is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    /// As it is. Bytes must be UTF-8.
    Plain,
    /// Bytes lose their padding, and are read as Latin-1 where they are not UTF-8.
    Lossless {
        /// Whether `str` elements lose their padding too.
        padded_str: bool,
    },
}

/// The padding that the elements lost.
#[derive(FromPyObject, IntoPyObject)]
pub(super) enum Padding {
    /// Spaces up to this many bytes of UTF-8. 0 is no padding.
    Width(usize),
    /// The tail of each element that is not missing.
    Tails(Vec<String>),
}

/// What turns stored text into the original objects: a letter for each element that is present,
/// a letter for each that is missing, and the padding. One letter stands for all if they agree.
pub(super) type Form = (String, String, Padding);

struct Packer {
    packing: Packing,
    values: StringBuilder,
    present: String,
    missing: String,
    /// The tails, end to end, and for each element its full length and that of its tail.
    tails: String,
    lengths: Vec<(usize, usize)>,
}

impl Packer {
    fn push(&mut self, mut text: &str, kind: char) -> PyResult<()> {
        if let Packing::Lossless { padded_str } = self.packing {
            let full = text;
            if padded_str || kind != STR {
                text = text.trim_end_matches([' ', '\0']);
            }
            self.present.push(kind);
            self.tails.push_str(&full[text.len()..]);
            self.lengths.push((full.len(), full.len() - text.len()));
        }
        if i32::try_from(self.values.values_slice().len() + text.len()).is_err() {
            return Err(PyValueError::new_err(
                "one row holds at most 2 GiB of a variable's text; write the dataset in chunks",
            ));
        }
        self.values.append_value(text);
        Ok(())
    }

    fn push_bytes(&mut self, py: Python<'_>, bytes: &[u8]) -> PyResult<()> {
        match (std::str::from_utf8(bytes), self.packing) {
            (Ok(text), _) => self.push(text, UTF8_BYTES),
            (Err(_), Packing::Plain) => self.push(&decode(py, bytes)?, UTF8_BYTES),
            (Err(_), Packing::Lossless { .. }) => {
                let text: String = bytes.iter().copied().map(char::from).collect();
                self.push(&text, LATIN1_BYTES)
            }
        }
    }

    fn push_missing(&mut self, kind: char) {
        self.missing.push(kind);
        self.values.append_null();
    }

    /// False if the object is neither text nor missing.
    fn push_object(&mut self, item: &Bound<'_, PyAny>) -> PyResult<bool> {
        if let Ok(bytes) = item.cast::<PyBytes>() {
            self.push_bytes(item.py(), bytes.as_bytes())?;
        } else if let Ok(text) = item.cast::<PyString>() {
            self.push(text.to_str()?, STR)?;
        } else if item.is_none() {
            self.push_missing(NONE);
        } else if item.extract::<f64>().is_ok_and(f64::is_nan) {
            self.push_missing(NAN);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn padding(&self) -> Padding {
        let width = self.lengths.first().map_or(0, |&(full, _)| full);
        if self.tails.is_empty() {
            return Padding::Width(0);
        }
        if !self.tails.contains('\0') && self.lengths.iter().all(|&(full, _)| full == width) {
            return Padding::Width(width);
        }
        let mut rest = self.tails.as_str();
        let tails = self.lengths.iter().map(|&(_, length)| {
            let tail;
            (tail, rest) = rest.split_at(length);
            tail.to_owned()
        });
        Padding::Tails(tails.collect())
    }

    fn finish(mut self) -> (ArrayRef, Form) {
        let padding = self.padding();
        let form = (shorten(self.present), shorten(self.missing), padding);
        (Arc::new(self.values.finish()), form)
    }
}

fn shorten(mut letters: String) -> String {
    if letters.as_bytes().windows(2).all(|pair| pair[0] == pair[1]) {
        letters.truncate(1);
    }
    letters
}

/// UTF-8 bytes as text, or Python's own `UnicodeDecodeError`.
pub(super) fn decode<'a>(py: Python<'_>, bytes: &'a [u8]) -> PyResult<Cow<'a, str>> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(text.into()),
        Err(_) => {
            let text = PyBytes::new(py, bytes).call_method0("decode")?;
            Ok(text.extract::<String>()?.into())
        }
    }
}

/// The text of an array whose type string is `code`, or `None` if it holds something else.
pub(super) fn pack(
    array: &Bound<'_, PyAny>,
    code: &str,
    packing: Packing,
) -> PyResult<Option<(ArrayRef, Form)>> {
    if !code.starts_with(['S', 'U', 'O']) {
        return Ok(None);
    }
    let py = array.py();
    let count: usize = array.getattr(intern!(py, "size"))?.extract()?;
    let mut packer = Packer {
        packing,
        values: StringBuilder::with_capacity(count, count),
        present: String::new(),
        missing: String::new(),
        tails: String::new(),
        lengths: Vec::new(),
    };
    if code.starts_with('O') {
        let flat = array.call_method0(intern!(py, "ravel"))?;
        let items = flat.call_method0(intern!(py, "tolist"))?;
        for item in items.cast::<PyList>()?.iter() {
            if !packer.push_object(&item)? {
                return Ok(None);
            }
        }
        return Ok(Some(packer.finish()));
    }
    let (memory, is_bytes) = (bytes_of(array)?, code.starts_with('S'));
    let width = memory.len() / count.max(1);
    let mut text = String::new();
    for index in 0..count {
        // NumPy fills the unused end of an element with zeros.
        let element = &memory[index * width..][..width];
        let used = element.iter().rposition(|&byte| byte != 0);
        let used = used.map_or(0, |last| last + 1);
        if is_bytes {
            packer.push_bytes(py, &element[..used])?;
            continue;
        }
        text.clear();
        for &unit in element[..used.next_multiple_of(4)].as_chunks::<4>().0 {
            text.push(char::from_u32(u32::from_ne_bytes(unit)).ok_or_else(|| {
                PyValueError::new_err("the text has a lone surrogate, which UTF-8 cannot hold")
            })?);
        }
        packer.push(&text, STR)?;
    }
    Ok(Some(packer.finish()))
}

/// The original objects of text that [`pack`] read.
pub(super) fn unpack<'py>(
    py: Python<'py>,
    values: &StringArray,
    (present, missing, padding): &Form,
) -> PyResult<Bound<'py, PyList>> {
    let mismatch = || PyValueError::new_err("the stored text does not match its record");
    let (mut present, mut missing) = (present.chars().cycle(), missing.chars().cycle());
    let nan = PyFloat::new(py, f64::NAN).into_any();
    let mut items = Vec::with_capacity(values.len());
    let (mut text, mut seen) = (String::new(), 0);
    for value in values {
        let Some(value) = value else {
            items.push(match missing.next() {
                Some(NAN) => nan.clone(),
                Some(NONE) => py.None().into_bound(py),
                _ => return Err(mismatch()),
            });
            continue;
        };
        text.clear();
        text.push_str(value);
        match padding {
            Padding::Width(width) => {
                text.extend(std::iter::repeat_n(' ', width.saturating_sub(value.len())));
            }
            Padding::Tails(tails) => text.push_str(tails.get(seen).ok_or_else(mismatch)?),
        }
        seen += 1;
        items.push(match present.next() {
            Some(STR) => PyString::new(py, &text).into_any(),
            Some(UTF8_BYTES) => PyBytes::new(py, text.as_bytes()).into_any(),
            Some(LATIN1_BYTES) => {
                let bytes: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
                PyBytes::new(py, &bytes.map_err(|_| mismatch())?).into_any()
            }
            _ => return Err(mismatch()),
        });
    }
    PyList::new(py, items)
}

/// The type string and the memory of a `U` array that is just wide enough.
pub(super) fn to_unicode<'py, O: OffsetSizeTrait>(
    py: Python<'py>,
    values: &GenericStringArray<O>,
) -> PyResult<(String, Bound<'py, PyByteArray>)> {
    let lengths = values.iter().flatten().map(|text| text.chars().count());
    let width = lengths.max().unwrap_or(0).max(1);
    let memory = PyByteArray::new_with(py, values.len() * width * 4, |memory| {
        for (element, text) in memory.chunks_exact_mut(width * 4).zip(values) {
            let units = element.as_chunks_mut::<4>().0.iter_mut();
            for (unit, character) in units.zip(text.unwrap_or_default().chars()) {
                *unit = u32::from(character).to_ne_bytes();
            }
        }
        Ok(())
    })?;
    Ok((format!("U{width}"), memory))
}
