//! A condition on the least and greatest values of variables.

use std::fmt;
use std::sync::Arc;

use datafusion::logical_expr::Expr;

use crate::nd::any::ValueSet;

/// Tells of a dataset whether it may match a predicate, and sometimes that it surely does.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum StatsFilter {
    /// Any dataset may match.
    #[default]
    Unknown,
    /// A match needs an element of `variable` in `set`.
    Bounds {
        variable: String,
        set: ValueSet,
        /// Such an element is also enough for a match.
        sufficient: bool,
        /// The condition as it was written.
        source: Arc<Expr>,
    },
    /// A condition that reads no values.
    Exact(Expr),
    And(Vec<StatsFilter>),
    Or(Vec<StatsFilter>),
}

impl StatsFilter {
    pub(super) fn and(mut parts: Vec<Self>) -> Self {
        if parts.iter().all(|part| *part == Self::Unknown) {
            Self::Unknown
        } else if parts.len() == 1 {
            parts.remove(0)
        } else {
            Self::And(parts)
        }
    }

    pub(super) fn or(mut parts: Vec<Self>) -> Self {
        if parts.contains(&Self::Unknown) {
            Self::Unknown
        } else if parts.len() == 1 {
            parts.remove(0)
        } else {
            Self::Or(parts)
        }
    }

    /// The parts that are not made of other parts.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }
}

impl fmt::Display for StatsFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |parts: &[Self]| -> Vec<String> {
            let parts = parts.iter().filter(|part| **part != Self::Unknown);
            parts.map(Self::to_string).collect()
        };
        match self {
            Self::Unknown => f.write_str("true"),
            Self::Bounds { source, .. } => write!(f, "{}", source.human_display()),
            Self::Exact(source) => write!(f, "{}", source.human_display()),
            Self::And(parts) => f.write_str(&known(parts).join(" AND ")),
            Self::Or(parts) => write!(f, "({})", known(parts).join(" OR ")),
        }
    }
}
