//! Gives a variable a wider type.

use arrow::datatypes::DataType;

use crate::Result;
use crate::table::handle::Table;
use crate::table::write::Edit;

impl Table {
    /// Gives a variable a type to which its own casts safely. Only its values and its stats
    /// are written again. If it has that type already, no version is made.
    pub async fn widen(&mut self, variable: &str, to: &DataType) -> Result<()> {
        let mut edit = Edit::default();
        edit.widenings.push((variable.into(), to.clone()));
        self.commit("widen", &mut edit).await
    }
}
