//! What lossless casting knows of a column beyond its type.

use std::collections::{BTreeMap, HashMap};

use lance_core::datatypes::Field as LanceField;
use serde::{Deserialize, Serialize};

use crate::nd::Numeral;

/// In a column's field metadata, as JSON.
const KEY: &str = "lance_nd:lossless";

/// By column. One that has none is left out.
pub(crate) type ColumnMarks = HashMap<String, Marks>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    /// The text attributes that have only ever held numerals, which their records spell.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub numerals: BTreeMap<String, Numeral>,
    /// The variable of which the column holds those values that are of another kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sibling_of: Option<String>,
}

impl Marks {
    pub fn recorded(column: &LanceField) -> Option<Self> {
        serde_json::from_str(column.metadata.get(KEY)?).ok()
    }

    /// For a schema that has passed through a writer which does not keep these marks true.
    pub fn forget_numerals(column: &mut LanceField) {
        if let Some(mut marks) = Self::recorded(column) {
            marks.numerals.clear();
            Self::record(Some(&marks), column);
        }
    }

    pub fn record(marks: Option<&Self>, column: &mut LanceField) {
        match marks.filter(|marks| **marks != Self::default()) {
            Some(marks) => {
                (column.metadata).insert(KEY.into(), serde_json::json!(marks).to_string())
            }
            None => column.metadata.remove(KEY),
        };
    }
}
