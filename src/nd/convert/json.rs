//! JSON as records and sources hold it: ASCII, with the keys of objects in their own order.

use std::marker::PhantomData;
use std::{fmt, io};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::ser::Formatter;

/// Named values in order. In JSON they are an object.
#[derive(Debug, Clone)]
pub struct Entries<T>(pub Vec<(String, T)>);

impl<T> Entries<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&T> {
        let mut entries = self.0.iter();
        entries.find_map(|(name, value)| (name == key).then_some(value))
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<T> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    /// Adds an entry at the end, or replaces its value in place.
    pub(crate) fn set(&mut self, key: &str, value: T) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some(entry) => entry.1 = value,
            None => self.0.push((key.into(), value)),
        }
    }
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(String, T)> for Entries<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl<T: Serialize> Serialize for Entries<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

struct InOrder<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
    type Value = Entries<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Escapes what Python's `json` does, so that equal values are equal text in every release.
struct Ascii;

impl Formatter for Ascii {
    fn write_string_fragment<W>(&mut self, writer: &mut W, text: &str) -> io::Result<()>
    where
        W: io::Write + ?Sized,
    {
        if text.bytes().max() < Some(0x7f) {
            return writer.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => writer.write_all(&[unit as u8]),
            _ => write!(writer, "\\u{unit:04x}"),
        })
    }

    fn write_raw_fragment<W>(&mut self, writer: &mut W, json: &str) -> io::Result<()>
    where
        W: io::Write + ?Sized,
    {
        self.write_string_fragment(writer, json)
    }
}

/// `value` as JSON without spaces.
pub(crate) fn to_ascii(value: &(impl Serialize + ?Sized)) -> String {
    let mut json = Vec::with_capacity(64);
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, Ascii);
    (value.serialize(&mut serializer)).expect("our objects have text for keys");
    String::from_utf8(json).expect("JSON is UTF-8")
}
