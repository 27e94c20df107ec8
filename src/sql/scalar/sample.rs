//! The function that `nd_sample` adds to its query. Users never write it.
//!
//! As a function, it leaves the query in the plan, where any host or cluster can run it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{fmt, ptr};

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use tokio::sync::OnceCell;

use crate::Error;
use crate::table::Table;
use crate::table::sample::{Sampler, Sampling};

/// Takes a value of each coordinate, and gives the variable at the nearest cell.
#[derive(Clone)]
pub(crate) struct SampleFunction {
    pub table: Arc<Table>,
    pub sampling: Sampling,
    /// Whether each query is to read the latest version.
    follows_latest: bool,
    returns: DataType,
    signature: Signature,
    sampler: Arc<OnceCell<Arc<Sampler>>>,
}

impl SampleFunction {
    pub(crate) fn udf(
        table: Table,
        follows_latest: bool,
        sampling: Sampling,
    ) -> crate::Result<ScalarUDF> {
        let variable = table.elements_field(&sampling.variable).ok_or_else(|| {
            let (variable, location) = (&sampling.variable, table.location());
            Error::InvalidArgument(format!("'{variable}' is no variable of {location}"))
        })?;
        Ok(ScalarUDF::new_from_impl(Self {
            table: table.into(),
            sampling,
            follows_latest,
            returns: variable.data_type().clone(),
            // Otherwise it would be copied into filters, and called on a few values at a time.
            signature: Signature::variadic_any(Volatility::Volatile),
            sampler: Arc::default(),
        }))
    }
}

impl fmt::Debug for SampleFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {}", self.sampling.variable, self.table.location())
    }
}

impl PartialEq for SampleFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sampler, &other.sampler)
    }
}

impl Eq for SampleFunction {}

impl Hash for SampleFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(Arc::as_ptr(&self.sampler), state);
    }
}

impl ScalarUDFImpl for SampleFunction {
    fn name(&self) -> &str {
        "__sample"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    /// A view keeps its plan from before this step, so each query of it gets the latest version.
    fn simplify(&self, args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if !self.follows_latest {
            return Ok(ExprSimplifyResult::Original(args));
        }
        let table = self.table.clone();
        let latest = (self.table.runtime()).block_on(async move { table.latest().await })?;
        let pinned = Self::udf(latest, false, self.sampling.clone())?;
        if pinned.return_type(&[])? != self.returns {
            let message = format!("the type of {self:?} has changed since the view was made");
            return Err(Error::SchemaMismatch(message).into());
        }
        Ok(ExprSimplifyResult::Simplified(pinned.call(args)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let points = call.args.iter().map(|it| it.to_array(call.number_rows));
        let (points, this) = (points.collect::<Result<Vec<_>>>()?, self.clone());
        let values = self.table.runtime().block_on(async move {
            let index = async || {
                Sampler::new(this.table.clone(), &this.sampling)
                    .await
                    .map(Arc::new)
            };
            let sampler = this.sampler.get_or_try_init(index).await?;
            sampler.clone().values(&points).await
        });
        Ok(values?.into())
    }
}
