//! The integration tests. They share one binary, since each binary costs a long link.

mod embedding;
mod scripts;
