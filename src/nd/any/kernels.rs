//! Applies a [`ValueSet`] to arrays.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, StringArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use half::f16;

use super::domain::Keyed;
use super::set::{Edges, ValueSet};
use crate::nd::simd::{top_bits, vectorized};
use crate::{Error, Result};

/// Up to this many intervals, one vector pass for each beats a binary search per value.
const MAX_PASSES: usize = 8;

/// What the least and greatest value of each dataset say about its elements.
pub(crate) struct BoundsVerdict {
    /// Some element may be in the set. True where the bounds are null.
    pub possible: BooleanBuffer,
    /// A bound, which is an element itself, is in the set.
    pub certain: BooleanBuffer,
}

/// Calls the generic `$kernel(values, edges)` with the native values of `$array`.
macro_rules! with_natives {
    ($kernel:ident, $array:expr, $edges:expr) => {{
        let array: &dyn Array = $array;
        let width = array.data_type().primitive_width();
        match (array.data_type(), width) {
            (DataType::Float16, _) => $kernel::<f16>(&natives(array), $edges),
            (DataType::Float32, _) => $kernel::<f32>(&natives(array), $edges),
            (DataType::Float64, _) => $kernel::<f64>(&natives(array), $edges),
            (DataType::UInt8, _) => $kernel::<u8>(&natives(array), $edges),
            (DataType::UInt16, _) => $kernel::<u16>(&natives(array), $edges),
            (DataType::UInt32, _) => $kernel::<u32>(&natives(array), $edges),
            (DataType::UInt64, _) => $kernel::<u64>(&natives(array), $edges),
            (_, Some(1)) => $kernel::<i8>(&natives(array), $edges),
            (_, Some(2)) => $kernel::<i16>(&natives(array), $edges),
            (_, Some(4)) => $kernel::<i32>(&natives(array), $edges),
            (_, Some(8)) => $kernel::<i64>(&natives(array), $edges),
            (other, _) => {
                return Err(Error::Internal(format!(
                    "values of type {other} have no keys"
                )));
            }
        }
    }};
}

impl ValueSet {
    /// Which of `values` are in the set. They may be dictionary-encoded.
    pub(crate) fn mask(&self, values: &dyn Array) -> Result<BooleanBuffer> {
        let inside = if let Some(dictionary) = values.as_any_dictionary_opt() {
            bits_at(&self.mask(dictionary.values())?, dictionary.keys())?
        } else {
            match &self.edges {
                Edges::Keys(edges) => with_natives!(mask_keys, &with_keys(values)?, edges),
                Edges::Text(edges) => mask_text(cast(values, &DataType::Utf8)?.as_string(), edges),
            }
        };
        Ok(match values.nulls() {
            Some(nulls) => &inside & nulls.inner(),
            None => inside,
        })
    }

    /// Whether each list has an element in the set; null for a null list.
    pub(crate) fn any(&self, lists: &ListArray) -> Result<BooleanArray> {
        let offsets = lists.value_offsets();
        let first = offsets[0] as usize;
        let elements = lists
            .values()
            .slice(first, offsets[lists.len()] as usize - first);
        let mask = self.mask(&elements)?;
        let any = BooleanBuffer::collect_bool(lists.len(), |row| {
            let length = lists.value_length(row) as usize;
            let row = mask.slice(offsets[row] as usize - first, length);
            row.set_indices().next().is_some()
        });
        Ok(BooleanArray::new(any, lists.nulls().cloned()))
    }

    /// Judges datasets by their least and greatest elements.
    pub(crate) fn judge(&self, min: &dyn Array, max: &dyn Array) -> Result<BoundsVerdict> {
        let (low, high) = (self.ranks(min)?, self.ranks(max)?);
        let rows = low.len();
        let certain = BooleanBuffer::collect_bool(rows, |i| (low[i] | high[i]) % 2 == 1);
        let possible = &certain | &BooleanBuffer::collect_bool(rows, |i| low[i] != high[i]);
        Ok(match NullBuffer::union(min.nulls(), max.nulls()) {
            None => BoundsVerdict { possible, certain },
            Some(known) => BoundsVerdict {
                possible: &possible | &!known.inner(),
                certain: &certain & known.inner(),
            },
        })
    }

    /// The number of edges at or below each value.
    fn ranks(&self, values: &dyn Array) -> Result<Vec<u32>> {
        Ok(match &self.edges {
            Edges::Keys(edges) => with_natives!(rank_keys, &with_keys(values)?, edges),
            Edges::Text(edges) => {
                let values = cast(values, &DataType::Utf8)?;
                rank_texts(values.as_string(), edges)
            }
        })
    }
}

/// The bit of `entries` that each of `keys` names. That of a null key has no meaning.
pub(crate) fn bits_at(entries: &BooleanBuffer, keys: &dyn Array) -> Result<BooleanBuffer> {
    fn of_keys<K: Keyed + ArrowNativeType>(entries: &BooleanBuffer, keys: &[K]) -> BooleanBuffer {
        // Entries are mostly stored in order, so those that are set are a few ranges of keys.
        let edges = entries.set_slices().flat_map(|(start, end)| [start, end]);
        let edges = edges.take(2 * MAX_PASSES + 1).map(|edge| edge as i128);
        let edges: Vec<i128> = edges.collect();
        if edges.len() <= 2 * MAX_PASSES {
            return mask_keys(keys, &edges);
        }
        bits_where(keys, |key| {
            key.as_usize() < entries.len() && entries.value(key.as_usize())
        })
    }
    Ok(match keys.data_type() {
        DataType::UInt8 => of_keys::<u8>(entries, &natives(keys)),
        DataType::UInt16 => of_keys::<u16>(entries, &natives(keys)),
        _ => of_keys::<u32>(entries, &natives(&cast(keys, &DataType::UInt32)?)),
    })
}

/// One bit per value, set where `test` holds, in a form that the compiler vectorizes.
pub(crate) fn bits_where<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let mut words = vec![0_u64; values.len().div_ceil(64)];
    let (blocks, rest) = values.as_chunks::<64>();
    vectorized(
        #[inline(always)]
        || {
            for (word, block) in words.iter_mut().zip(blocks) {
                let mut flags = [0_u8; 64];
                for (flag, value) in flags.iter_mut().zip(block) {
                    *flag = u8::from(test(*value)).wrapping_neg();
                }
                *word = top_bits(&flags).to_le();
            }
        },
    );
    for (index, value) in rest.iter().enumerate() {
        words[blocks.len()] |= (u64::from(test(*value)) << index).to_le();
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

fn with_keys(values: &dyn Array) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Boolean => Ok(cast(values, &DataType::UInt8)?),
        _ => Ok(make_array(values.to_data())),
    }
}

fn natives<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The edges as keys of `T`. Only the last can be out of range, and no value reaches it.
fn native_edges<T: Keyed>(edges: &[i128]) -> Vec<T::Key> {
    let native = edges.iter().filter_map(|edge| (*edge).try_into().ok());
    native.collect()
}

fn mask_keys<T: Keyed>(values: &[T], edges: &[i128]) -> BooleanBuffer {
    let edges = native_edges::<T>(edges);
    if edges.len() > 2 * MAX_PASSES {
        return bits_where(values, |value| {
            edges.partition_point(|edge| *edge <= value.key()) % 2 == 1
        });
    }
    let passes = edges.chunks(2).map(|interval| {
        let start = interval[0];
        match interval.get(1) {
            Some(&end) => bits_where(values, |value| (value.key() >= start) & (value.key() < end)),
            None => bits_where(values, |value| value.key() >= start),
        }
    });
    let mask = passes.reduce(|a, b| &a | &b);
    mask.unwrap_or_else(|| BooleanBuffer::new_unset(values.len()))
}

fn rank_keys<T: Keyed>(values: &[T], edges: &[i128]) -> Vec<u32> {
    let edges = native_edges::<T>(edges);
    if edges.len() > 2 * MAX_PASSES {
        let rank = |value: &T| edges.partition_point(|edge| *edge <= value.key()) as u32;
        return values.iter().map(rank).collect();
    }
    let mut ranks = vec![0; values.len()];
    vectorized(
        #[inline(always)]
        || {
            for edge in edges {
                for (rank, value) in ranks.iter_mut().zip(values) {
                    *rank += u32::from(edge <= value.key());
                }
            }
        },
    );
    ranks
}

fn rank_texts(values: &StringArray, edges: &[String]) -> Vec<u32> {
    // Text is ordered as its first seven bytes and its length, unless two are longer and start alike.
    let key = |bytes: &[u8], start: usize, len: usize| {
        let head = len.min(7);
        let word = bytes[start..].first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn(|at| bytes.get(start + at).copied().unwrap_or(0))
        });
        u64::from_be_bytes(word) & !(u64::MAX >> (8 * head)) | len.min(8) as u64
    };
    let keys: Vec<_> = edges
        .iter()
        .map(|it| key(it.as_bytes(), 0, it.len()))
        .collect();
    let (bytes, mut last) = (values.value_data(), (u64::MAX, 0));
    let rank = |(row, ends): (usize, &[i32])| {
        let own = key(bytes, ends[0] as usize, (ends[1] - ends[0]) as usize);
        if own != last.0 {
            last = (own, keys.partition_point(|edge| *edge <= own));
        }
        match own & 8 != 0 && keys[..last.1].last() == Some(&own) {
            true => edges.partition_point(|edge| edge.as_str() <= values.value(row)) as u32,
            false => last.1 as u32,
        }
    };
    values
        .value_offsets()
        .windows(2)
        .enumerate()
        .map(rank)
        .collect()
}

fn mask_text(values: &StringArray, edges: &[String]) -> BooleanBuffer {
    // Quality flags are single characters, which compare as bytes.
    let offsets = values.value_offsets();
    let lengths = offsets[1..].iter().zip(offsets);
    if lengths.fold(true, |all, (end, start)| all & (end - start == 1)) {
        let bytes = &values.value_data()[offsets[0] as usize..][..values.len()];
        let first_byte_at_or_above = |edge: &String| match edge.as_bytes() {
            [] => 0,
            [byte] => i128::from(*byte),
            [byte, ..] => i128::from(*byte) + 1,
        };
        let edges: Vec<i128> = edges.iter().map(first_byte_at_or_above).collect();
        return mask_keys(bytes, &edges);
    }
    bits_where(&rank_texts(values, edges), |rank| rank % 2 == 1)
}
