//! Builds a column of text in which neighbours are mostly the same.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};

/// Each of `stretches` is an entry, and how often it comes: at least once.
/// `None` if that is too much for one array.
pub(super) fn repeated_text(
    entries: &StringArray,
    stretches: impl Iterator<Item = (Option<usize>, usize)>,
    len: usize,
    nulls: Option<NullBuffer>,
) -> Option<ArrayRef> {
    let (mut offsets, mut bytes) = (Vec::with_capacity(len + 1), Vec::new());
    offsets.push(0);
    for (entry, count) in stretches {
        let entry = entry.filter(|entry| *entry < entries.len());
        let text = entry.map_or("", |entry| entries.value(entry)).as_bytes();
        let (start, size) = (bytes.len(), text.len() * count);
        i32::try_from(start + size).ok()?;
        offsets.extend((1..count + 1).map(|copies| (start + copies * text.len()) as i32));
        if let [letter] = text {
            bytes.resize(start + size, *letter);
            continue;
        }
        bytes.extend_from_slice(text);
        while bytes.len() < start + size {
            let copied = bytes.len() - start;
            bytes.extend_from_within(start..start + copied.min(size - copied));
        }
    }
    assert_eq!(offsets.len(), len + 1);
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == len));
    // SAFETY: the offsets rise from 0 to the end of the bytes, and part whole entries, which are
    // UTF-8. Their number fits that of the nulls, as asserted.
    Some(Arc::new(unsafe {
        let offsets = OffsetBuffer::new_unchecked(offsets.into());
        StringArray::new_unchecked(offsets, bytes.into(), nulls)
    }))
}
