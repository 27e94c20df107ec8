//! What a caller tells us about its SQL functions, whose names mean nothing here.

/// Describes the function of a name.
pub(crate) type Functions = fn(&str) -> FunctionInfo;

/// What a function does with the variable that is its first argument.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FunctionInfo {
    /// The children that it touches, so that a scan may leave out the others. `None` means all.
    pub reads: Option<&'static [&'static str]>,
    pub stats: StatsUse,
}

/// What the least and the greatest element of a variable tell about a function of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StatsUse {
    Nothing,
    /// Its result is one of the elements, so it lies between them.
    GivesElement,
    /// It says whether some element passes a test. Its arguments are the variable, the name of an
    /// element test, and the operands of that.
    TestsElements,
    /// It gives the kilometres between two points, each a latitude and a longitude.
    Distance,
    /// It says whether a latitude and a longitude are in a region, which is given as WKT.
    Within,
}

impl FunctionInfo {
    /// For a function that may do anything.
    pub(crate) fn unknown(_name: &str) -> Self {
        Self {
            reads: None,
            stats: StatsUse::Nothing,
        }
    }
}
