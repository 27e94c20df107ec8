//! The table through its Rust API, for what Python cannot reach or reaches only slowly.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float32Array, Float64Array, Int32Array, Int64Array, ListArray,
    RecordBatch, StringArray, StructArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Schema};
use futures::TryStreamExt;

use super::handle::Table;
use super::ops::CompactOptions;
use super::schema::Leaves;
use super::write::{Mode, Staged, WriteOptions, Writer};
use crate::nd::{self, Casting};
use crate::{Error, Result};

/// One variable along `x`, with a row for each length. `None` is a dataset that lacks it.
pub(super) fn variable(
    name: &str,
    values: ArrayRef,
    lengths: &[Option<usize>],
) -> (Field, ArrayRef) {
    let field = nd::variable_field(name, values.data_type().clone(), Default::default());
    let DataType::Struct(children) = field.data_type().clone() else {
        unreachable!()
    };
    let list = |child: usize, lengths: Vec<usize>, items: ArrayRef| -> ArrayRef {
        let DataType::List(item) = children[child].data_type().clone() else {
            unreachable!()
        };
        Arc::new(ListArray::new(
            item,
            OffsetBuffer::from_lengths(lengths),
            items,
            None,
        ))
    };
    let ranks: Vec<_> = lengths.iter().map(|length| length.iter().count()).collect();
    let sizes = UInt32Array::from_iter_values(lengths.iter().flatten().map(|&n| n as u32));
    let arrays = vec![
        list(0, lengths.iter().map(|n| n.unwrap_or(0)).collect(), values),
        list(
            1,
            ranks.clone(),
            Arc::new(StringArray::from(vec!["x"; sizes.len()])),
        ),
        list(2, ranks, Arc::new(sizes)),
    ];
    let nulls: NullBuffer = lengths.iter().map(Option::is_some).collect();
    (
        field,
        Arc::new(StructArray::new(children, arrays, Some(nulls))),
    )
}

pub(super) fn batch(columns: Vec<(Field, ArrayRef)>) -> Vec<RecordBatch> {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    vec![RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()]
}

/// A dataset for each value, which is all of its variable `v`.
fn singles(values: impl Array + 'static) -> Vec<RecordBatch> {
    let lengths = vec![Some(1); values.len()];
    batch(vec![variable("v", Arc::new(values), &lengths)])
}

pub(super) fn ints(values: std::ops::Range<i32>) -> Vec<RecordBatch> {
    singles(Int32Array::from_iter_values(values))
}

/// The values of a variable in each dataset.
async fn rows(table: &Table, name: &str) -> Result<Vec<Option<Vec<Option<f64>>>>> {
    let mut leaves = Leaves::default();
    leaves.add(&[name]);
    let mut rows = Vec::new();
    for index in 0..table.num_fragments() {
        let mut batches = table
            .read_live(index, leaves.schema(&table.schema()))
            .await?;
        while let Some(batch) = batches.try_next().await? {
            let lists = nd::Column::new(batch.column(0))?.values.iter();
            let floats =
                lists.map(|list| list.map(|list| cast(&list, &DataType::Float64).unwrap()));
            rows.extend(
                floats.map(|list| {
                    list.map(|list| list.as_primitive::<Float64Type>().iter().collect())
                }),
            );
        }
    }
    Ok(rows)
}

pub(super) async fn values(table: &Table) -> Result<Vec<f64>> {
    let rows = rows(table, "v").await?;
    Ok(rows.into_iter().flatten().flatten().flatten().collect())
}

fn floats(values: impl IntoIterator<Item = i32>) -> Vec<f64> {
    values.into_iter().map(f64::from).collect()
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn writer(&self, mode: Mode, change: impl FnOnce(&mut WriteOptions)) -> Result<Writer> {
        let mut options = WriteOptions {
            mode,
            stats: true,
            ..Default::default()
        };
        change(&mut options);
        Writer::new(self.0.path().to_str().unwrap(), options).await
    }

    async fn write(&self, mode: Mode, batches: Vec<RecordBatch>) -> Result<Table> {
        let mut writer = self.writer(mode, |_| {}).await?;
        writer.write(batches).await?;
        writer.finish().await
    }

    fn data_files(&self) -> usize {
        std::fs::read_dir(self.0.path().join("data")).map_or(0, Iterator::count)
    }
}

#[tokio::test]
async fn large_rows_among_absent_ones_read_back() -> Result<()> {
    let every_tenth = (0..40)
        .map(|row| (row % 10 != 0).then_some(100_000))
        .collect();
    let first = (0..40).map(|row| (row != 0).then_some(100_000)).collect();
    let uneven = vec![
        None,
        Some(250_000),
        None,
        Some(1_200_000),
        None,
        Some(1_200_000),
    ];
    for lengths in [every_tenth, first, uneven] {
        let value = |index: usize| (!index.is_multiple_of(97)).then_some((index % 1009) as f32);
        let folder = Folder::new();
        let mut writer = folder.writer(Mode::Create, |_| {}).await?;
        for &length in &lengths {
            let values = Arc::new(Float32Array::from_iter((0..length.unwrap_or(0)).map(value)));
            writer
                .write(batch(vec![variable("v", values, &[length])]))
                .await?;
        }
        let row = |length| {
            (0..length)
                .map(|index| value(index).map(f64::from))
                .collect()
        };
        let expected: Vec<_> = lengths.iter().map(|length| length.map(row)).collect();
        assert!(rows(&writer.finish().await?, "v").await? == expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_rollback_drops_rows_in_memory_and_in_files() -> Result<()> {
    for target in [None, Some(2000)] {
        let folder = Folder::new();
        let mut writer = folder
            .writer(Mode::Create, |o| o.target_fragment_bytes = target)
            .await?;
        writer.write(ints(0..70)).await?;
        writer.savepoint();
        for start in (1000..1700).step_by(7) {
            writer.write(ints(start..start + 7)).await?;
        }
        writer.rollback().await?;
        writer.write(ints(70..75)).await?;
        let table = writer.finish().await?;
        assert_eq!(values(&table).await?, floats(0..75));
        assert_eq!(folder.data_files(), table.num_fragments());
    }
    Ok(())
}

#[tokio::test]
async fn staged_files_travel_and_are_widened_at_the_commit() -> Result<()> {
    let folder = Folder::new();
    folder.write(Mode::Create, ints(0..2)).await?;
    let lossless = |options: &mut WriteOptions| options.casting = Casting::Lossless;
    let mut driver = folder.writer(Mode::Append, lossless).await?;
    for batches in [ints(2..4), singles(Float32Array::from(vec![4.5]))] {
        let mut worker = folder.writer(Mode::Append, lossless).await?;
        worker.write(batches).await?;
        let text = serde_json::to_string(&worker.stage().await?).unwrap();
        driver
            .adopt(serde_json::from_str::<Staged>(&text).unwrap())
            .await?;
    }
    let table = driver.finish().await?;
    assert_eq!(
        (table.version(), values(&table).await?),
        (2, vec![0.0, 1.0, 2.0, 3.0, 4.5])
    );
    assert_eq!(table.verify().await?.datasets, 5);
    Ok(())
}

#[tokio::test]
async fn lossless_refuses_a_float_beside_a_large_integer_wherever_that_is() -> Result<()> {
    let large = || singles(Int64Array::from(vec![(1 << 53) + 1]));
    let float = || singles(Float64Array::from(vec![0.5]));
    for (stored, buffered, refused) in [
        (large(), ints(0..1), float()),
        (singles(Int64Array::from(vec![1])), large(), float()),
        (float(), ints(0..1), large()),
    ] {
        let folder = Folder::new();
        folder.write(Mode::Create, stored).await?;
        let mut writer = folder
            .writer(Mode::Append, |o| o.casting = Casting::Lossless)
            .await?;
        writer.write(buffered).await?;
        assert!(matches!(
            writer.write(refused).await,
            Err(Error::SchemaMismatch(_))
        ));
        assert_eq!(writer.finish().await?.count_rows(), 2);
    }
    Ok(())
}

#[tokio::test]
async fn compaction_keeps_the_order_around_an_untouched_fragment() -> Result<()> {
    let folder = Folder::new();
    let mut table = folder.write(Mode::Create, ints(0..1)).await?;
    for range in [1..2, 2..9000, 9000..9001, 9001..9002] {
        table = folder.write(Mode::Append, ints(range)).await?;
    }
    assert_eq!(table.delete("array_has(v.values, 5)").await?, 1);
    let options = CompactOptions {
        target_fragment_bytes: Some(table.fragments()[2].bytes),
        ..Default::default()
    };
    let compacted = table.compact(options).await?;
    assert_eq!(
        (compacted.fragments_removed, compacted.fragments_added),
        (4, 2)
    );
    table.cleanup_old_versions(Default::default()).await?;
    let table = table.latest().await?;
    assert_eq!(values(&table).await?, floats((0..9002).filter(|&n| n != 5)));
    assert_eq!(folder.data_files(), 3);
    table.verify().await.map(drop)
}

#[tokio::test]
async fn a_dropped_writer_leaves_no_file() -> Result<()> {
    let folder = Folder::new();
    let small = |options: &mut WriteOptions| {
        options.target_fragment_bytes = Some(1000);
        options.write_parallelism = Some(1);
    };
    let mut writer = folder.writer(Mode::Create, small).await?;
    writer.write(ints(0..100)).await?;
    assert!(folder.data_files() > 0);
    drop(writer);
    assert_eq!(folder.data_files(), 0);
    Ok(())
}

#[tokio::test]
async fn the_record_of_dimensions_covers_our_files() -> Result<()> {
    let folder = Folder::new();
    let column = variable(
        "a.b",
        Arc::new(StringArray::from(vec!["a"])),
        &[None, Some(1)],
    );
    let table = folder.write(Mode::Create, batch(vec![column])).await?;
    std::fs::remove_dir_all(folder.0.path().join("data")).unwrap();
    assert_eq!(table.dimension_lists().await?["a.b"], [["x"]]);
    Ok(())
}
