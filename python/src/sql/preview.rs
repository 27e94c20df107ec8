//! The first rows of a result, as short texts.

use std::fmt::{self, Write};

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use lance_nd::Result;

/// The most characters of one value.
const WIDTH: usize = 48;

/// Fails once it is full, which ends the formatting of a large array.
#[derive(Default)]
struct Short(String, usize);

impl Write for Short {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.1 += 1;
            if self.1 > WIDTH {
                return Err(fmt::Error);
            }
            self.0.push(character);
        }
        Ok(())
    }
}

/// Adds rows of `batch` until there are `count`.
pub(super) fn add_rows(
    rows: &mut Vec<Vec<String>>,
    batch: &RecordBatch,
    count: usize,
) -> Result<()> {
    let options = FormatOptions::default().with_null("NULL");
    let columns = batch.columns().iter();
    let columns = columns.map(|it| ArrayFormatter::try_new(it, &options));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    for row in 0..batch.num_rows().min(count.saturating_sub(rows.len())) {
        let text = |column: &ArrayFormatter| {
            let mut text = Short::default();
            match column.value(row).write(&mut text) {
                Ok(()) => text.0,
                Err(_) => text.0 + "...",
            }
        };
        rows.push(columns.iter().map(text).collect());
    }
    Ok(())
}
