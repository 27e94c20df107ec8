//! The functions that corrections put into plans. Users never write them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TypeSignature, Volatility,
};

static ANY_ARGUMENTS: Signature = Signature {
    type_signature: TypeSignature::VariadicAny,
    volatility: Volatility::Immutable,
    parameter_names: None,
};

/// How a function computes its result.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    OneArray(fn(&ArrayRef) -> Result<ArrayRef>),
    Values(fn(&[ColumnarValue]) -> Result<ColumnarValue>),
}

type Preimage = fn(&Expr, &Expr, &SimplifyContext) -> Option<PreimageResult>;

/// A function that is NULL only where an argument is. It is known by its name, also on a cluster.
#[derive(Clone, Copy, Debug)]
pub(super) struct HiddenFunction {
    pub name: &'static str,
    pub kernel: Kernel,
    /// `None` for the type of the first argument.
    pub returns: Option<&'static DataType>,
    /// A simpler expression, given the first argument.
    pub simplify: fn(&Expr) -> Option<Expr>,
    /// The first arguments that give a constant result.
    pub preimage: Preimage,
}

impl HiddenFunction {
    pub(super) const fn new(name: &'static str, kernel: Kernel) -> Self {
        Self {
            name,
            kernel,
            returns: None,
            simplify: |_| None,
            preimage: |_, _, _| None,
        }
    }

    pub(super) fn udf(self) -> Arc<ScalarUDF> {
        Arc::new(self.into())
    }

    pub(super) fn of(self, argument: Expr) -> Expr {
        self.udf().call(vec![argument])
    }

    /// The first argument of `expr`, if that is a call of this function.
    pub(super) fn argument(self, expr: &Expr) -> Option<&Expr> {
        match expr {
            Expr::ScalarFunction(call) if call.name() == self.name => call.args.first(),
            _ => None,
        }
    }
}

/// Gives its argument, and so keeps the optimizer from seeing what that is.
pub(super) const KEPT: HiddenFunction =
    HiddenFunction::new("__kept", Kernel::Values(|all| Ok(all[0].clone())));

/// `expr` without [`KEPT`], for a scan, which makes its own sense of casts and lists.
pub(crate) fn in_the_open(expr: Expr) -> Result<Expr> {
    let opened = expr.transform_up(|part| match KEPT.argument(&part) {
        Some(kept) => Ok(Transformed::yes(kept.clone())),
        None => Ok(Transformed::no(part)),
    });
    Ok(opened?.data)
}

impl PartialEq for HiddenFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for HiddenFunction {}

impl Hash for HiddenFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for HiddenFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments.first() {
            Some(first) => Ok(self.returns.unwrap_or(first).clone()),
            None => plan_err!("{} needs an argument", self.name),
        }
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let fields = args.arg_fields;
        let types: Vec<_> = fields.iter().map(|it| it.data_type().clone()).collect();
        let nullable = fields.iter().any(|field| field.is_nullable());
        let field = Field::new(self.name, self.return_type(&types)?, nullable);
        Ok(Arc::new(match (fields, self.returns) {
            ([only], None) => field.with_metadata(only.metadata().clone()),
            _ => field,
        }))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match (self.kernel, &call.args[..]) {
            (Kernel::Values(kernel), all) => kernel(all),
            (Kernel::OneArray(kernel), [ColumnarValue::Array(array)]) => Ok(kernel(array)?.into()),
            (Kernel::OneArray(kernel), [ColumnarValue::Scalar(scalar)]) => {
                Ok(ScalarValue::try_from_array(&kernel(&scalar.to_array()?)?, 0)?.into())
            }
            _ => plan_err!("{} takes one argument", self.name),
        }
    }

    fn simplify(&self, args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match args.first().and_then(self.simplify) {
            Some(simpler) => ExprSimplifyResult::Simplified(simpler),
            None => ExprSimplifyResult::Original(args),
        })
    }

    fn preimage(
        &self,
        args: &[Expr],
        result: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        let found = args
            .first()
            .and_then(|it| (self.preimage)(it, result, info));
        Ok(found.unwrap_or(PreimageResult::None))
    }
}
