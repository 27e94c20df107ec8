use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::{cast, concat};
use arrow::datatypes::DataType;

use super::Coding;
use crate::Result;
use crate::nd::VALUES;
use crate::table::reader::reads::Reads;
use crate::table::tests::{batch, variable};
use crate::table::write::{WriteOptions, Writer};

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

/// The length of each row; `None` where the variable is absent.
fn lengths(random: &mut Random, rows: usize, longest: usize, has_gaps: bool) -> Vec<Option<usize>> {
    let mut length = |_| match random.below(8) {
        0 if has_gaps => None,
        1 if has_gaps => Some(0),
        // Rows that end where a block ends.
        2 => Some(longest.min(1024)),
        _ => Some(1 + random.below(longest)),
    };
    (0..rows).map(&mut length).collect()
}

fn some_ranges(random: &mut Random, len: usize, step: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::new(), random.below(2));
    while start < len {
        let end = len.min(start + 1 + random.below(step));
        ranges.push(start..end);
        start = end + random.below(step);
    }
    ranges
}

#[tokio::test]
async fn rows_and_their_parts_are_what_was_written() -> Result<()> {
    // Type, distinct values, null items, absent and empty rows, rows, longest row, compression.
    let cases = [
        (DataType::Float32, 1 << 20, false, false, 40, 3000, None),
        (DataType::Float64, 1 << 20, true, true, 40, 3000, None),
        (
            DataType::Float32,
            1 << 20,
            true,
            false,
            40,
            3000,
            Some("zstd"),
        ),
        (DataType::Int16, 1 << 10, false, true, 3000, 3, Some("lz4")),
        (DataType::Int64, 50, true, true, 3000, 5, None),
        (DataType::UInt8, 2, false, false, 3000, 1, None),
        (DataType::Int32, 1, false, true, 500, 4, None),
        (DataType::Utf8, 4, true, true, 100, 500, None),
        (DataType::Utf8, 400, false, false, 100, 500, None),
        // Enough for more than one page.
        (DataType::Int64, 1 << 30, false, false, 12, 500_000, None),
        // Blocks of flags are long, and their levels compressed.
        (DataType::Utf8, 2, true, false, 2000, 100, None),
        (DataType::Utf8, 1, false, true, 5000, 2, None),
        (DataType::Float64, 1 << 20, false, true, 5000, 1, None),
    ];
    for (seed, case) in cases.iter().enumerate() {
        let (data_type, distinct, has_nulls, has_gaps, rows, longest, compression) = case.clone();
        let random = &mut Random(seed as u64);
        let lengths = lengths(random, rows, longest, has_gaps);
        let values = (0..lengths.iter().flatten().sum::<usize>()).map(|_| {
            let value = random.below(distinct) as i64;
            (!has_nulls || random.below(5) > 0).then_some(value)
        });
        let values = cast(
            &(Arc::new(Int64Array::from_iter(values)) as ArrayRef),
            &data_type,
        )?;
        let column = variable("v", values, &lengths);
        let written = column.1.as_struct().column(0).as_list::<i32>().clone();

        let folder = tempfile::tempdir().unwrap();
        let mut options = WriteOptions::default();
        if let Some(compression) = compression {
            options.column_defaults.set("compression", compression)?;
        }
        let mut writer = Writer::new(folder.path().to_str().unwrap(), options).await?;
        writer.write(batch(vec![column])).await?;
        let table = writer.finish().await?;
        let leaf = table.list_leaf(0, "v", VALUES, &Reads::default()).await?;
        let leaf = leaf.unwrap_or_else(|| panic!("{case:?} is left to Lance"));
        assert!(longest < 500_000 || leaf.num_pages() > 1);

        for wanted in [
            std::iter::once(0..rows).collect(),
            some_ranges(random, rows, 4),
        ] {
            let ranges: Vec<_> = wanted
                .iter()
                .map(|rows| rows.start as u64..rows.end as u64)
                .collect();
            let (lists, located) = (
                leaf.read_rows(&ranges, Coding::WhereStored).await?,
                leaf.locate(&ranges).await?,
            );
            let (lists, located) = (lists.unwrap(), located.unwrap());
            let (mut parts, mut expected) = (Vec::new(), Vec::new());
            for (index, row) in wanted.into_iter().flatten().enumerate() {
                assert_eq!(lists.is_valid(index), lengths[row].is_some(), "{case:?}");
                assert!(
                    cast(&lists.value(index), &data_type)? == written.value(row),
                    "{case:?}"
                );
                for part in some_ranges(random, located[index].len(), 1 + longest / 3) {
                    parts.push(located[index].part(part.start, part.len()));
                    expected.push(written.value(row).slice(part.start, part.len()));
                }
            }
            let expected = concat(&expected.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            assert!(
                cast(&leaf.read_items(&parts).await?.unwrap(), &data_type)? == expected,
                "{case:?}"
            );
        }
    }
    Ok(())
}
