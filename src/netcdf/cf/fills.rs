//! The numbers that stand for a missing value.

use std::sync::{Arc, LazyLock};

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::cmp::{eq, neq};
use arrow::compute::{cast, filter};
use arrow::datatypes::DataType;

use crate::Result;
use crate::netcdf::container::Attr;

/// The attributes that name missing values, in the order in which they move to the encoding.
pub(super) const FILLS: [&str; 2] = ["missing_value", "_FillValue"];

/// What the NetCDF library puts in cells that are never written, as an attribute. Every value of
/// a single byte may be data.
pub(super) fn default_fill(stored: &DataType) -> Option<&'static (String, Attr)> {
    const FLOAT: f64 = 9.969_209_968_386_869e36;
    static DEFAULTS: LazyLock<[(String, Attr); 8]> = LazyLock::new(|| {
        let fills: [ArrayRef; 8] = [
            Arc::new(Int16Array::from(vec![-i16::MAX])),
            Arc::new(Int32Array::from(vec![-i32::MAX])),
            Arc::new(Int64Array::from(vec![1 - i64::MAX])),
            Arc::new(UInt16Array::from(vec![u16::MAX])),
            Arc::new(UInt32Array::from(vec![u32::MAX])),
            Arc::new(UInt64Array::from(vec![u64::MAX - 1])),
            Arc::new(Float32Array::from(vec![FLOAT as f32])),
            Arc::new(Float64Array::from(vec![FLOAT])),
        ];
        fills.map(|fill| ("_FillValue".into(), Attr::Numbers(fill)))
    });
    let mut defaults = DEFAULTS.iter();
    defaults.find(|(_, fill)| matches!(fill, Attr::Numbers(it) if it.data_type() == stored))
}

/// Those of `numbers` that the type `to` holds, in that type. netCDF4 ignores any other.
pub(super) fn exactly(numbers: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let converted = cast(numbers, to)?;
    let is_same = eq(&cast(&converted, numbers.data_type())?, numbers)?;
    Ok(filter(&converted, &is_same)?)
}

/// The `values` that are none of the `fills` of their type, unless that is all of them.
pub(super) fn differs(values: &ArrayRef, fills: &ArrayRef) -> Result<Option<NullBuffer>> {
    let mut valid = None;
    for index in (0..fills.len()).filter(|&index| fills.is_valid(index)) {
        let differs = neq(values, &Scalar::new(fills.slice(index, 1)))?;
        valid = NullBuffer::union(valid.as_ref(), Some(&differs.values().clone().into()));
    }
    Ok(valid.filter(|valid| valid.null_count() > 0))
}
