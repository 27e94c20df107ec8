//! The memory limit of our sessions, and the folder that they spill to.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{self, LogicalPlan};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::sql::corrections::SpillPool;
use crate::sql::spilling::{NO_DISK_LIMIT, default_pool};
use crate::{Error, Result};

pub(crate) const MEMORY_LIMIT: &str = "datafusion.runtime.memory_limit";
pub(crate) const TEMP_DIRECTORY: &str = "datafusion.runtime.temp_directory";
const DISK_LIMIT: &str = "datafusion.runtime.max_temp_directory_size";

/// Among a session's extensions, the folder that its user chose.
struct Folder(Option<PathBuf>);

/// Carries out a `SET` or `RESET` of one of our settings. False for any other statement.
pub(super) async fn execute(context: &SessionContext, statement: &Statement) -> Result<bool> {
    let is_setting = match statement {
        Statement::Statement(inner) => matches!(**inner, ast::Statement::Set(_)),
        other => matches!(other, Statement::Reset(_)),
    };
    if !is_setting {
        return Ok(false);
    }
    match context.state().statement_to_plan(statement.clone()).await? {
        LogicalPlan::Statement(logical_expr::Statement::SetVariable(it)) => {
            set(context, &it.variable, Some(&it.value))
        }
        LogicalPlan::Statement(logical_expr::Statement::ResetVariable(it)) => {
            set(context, &it.variable, None)
        }
        _ => Ok(false),
    }
}

/// Changes a setting of this session alone; `None` restores its default. False if it is not ours.
///
/// DataFusion would install its own pool, and forget either setting of the folder for the other.
pub(super) fn set(context: &SessionContext, name: &str, value: Option<&str>) -> Result<bool> {
    if ![MEMORY_LIMIT, TEMP_DIRECTORY, DISK_LIMIT].contains(&name) {
        return Ok(false);
    }
    let mut state = context.state();
    let mut environment = RuntimeEnv::clone(state.runtime_env());
    let size = || value.map(|value| bytes(name, value)).transpose();
    if name == MEMORY_LIMIT {
        environment.memory_pool = Arc::new(size()?.map_or_else(default_pool, SpillPool::strict));
    } else {
        let mut limit = environment.disk_manager.max_temp_directory_size();
        if name == DISK_LIMIT {
            limit = size()?.map_or(NO_DISK_LIMIT, |size| size as u64);
        } else {
            let folder = Folder(value.map(absolute).transpose()?);
            state.config_mut().set_extension(Arc::new(folder));
        }
        let folder = state.config().get_extension::<Folder>();
        environment.disk_manager = disk(folder.and_then(|it| it.0.clone()), limit)?;
    }
    let id = state.session_id().to_owned();
    let builder = SessionStateBuilder::new_from_existing(state).with_session_id(id);
    *context.state_ref().write() = builder.with_runtime_env(Arc::new(environment)).build();
    Ok(true)
}

/// A query may run after the working directory has changed.
fn absolute(folder: &str) -> Result<PathBuf> {
    std::path::absolute(folder).map_err(|error| unusable(folder, error))
}

fn disk(folder: Option<PathBuf>, limit: u64) -> Result<Arc<DiskManager>> {
    let builder = DiskManager::builder().with_max_temp_directory_size(limit);
    let Some(folder) = folder else {
        return Ok(Arc::new(builder.build()?));
    };
    let builder = builder.with_mode(DiskManagerMode::Directories(vec![folder.clone()]));
    let disk = builder.build();
    Ok(Arc::new(
        disk.map_err(|error| unusable(folder.display(), error))?,
    ))
}

fn unusable(folder: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
    Error::InvalidOption(format!("cannot use '{folder}' as temp_directory: {cause}"))
}

/// Takes a number of bytes, and the spellings of both DataFusion and datafusion-cli.
fn bytes(name: &str, value: &str) -> Result<usize> {
    let size = value.to_ascii_uppercase().replace(' ', "");
    let size = size.strip_suffix('B').unwrap_or(&size);
    // DataFusion's parser panics on other letters, and reads NaN as zero.
    let is_plain = size.is_ascii() && !size.contains("NAN");
    let with_unit = || SessionContext::parse_capacity_limit(name, size).ok();
    let bytes = is_plain.then(|| size.parse().ok().or_else(with_unit));
    bytes.flatten().ok_or_else(|| {
        Error::InvalidOption(format!(
            "setting '{name}': '{value}' is not a size, such as 500M or 1.5G"
        ))
    })
}
