//! Lets Lance write a file, or the end of one, into memory.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use async_trait::async_trait;
use lance_io::object_writer::WriteResult;

/// Clones share the bytes, since Lance keeps the writer that it is given.
#[derive(Clone)]
pub(crate) struct MemoryWriter {
    start: usize,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl MemoryWriter {
    /// For the part of a file that begins at byte `start`.
    pub fn starting_at(start: usize) -> Self {
        Self {
            start,
            bytes: Arc::default(),
        }
    }

    pub fn take(&self) -> Vec<u8> {
        self.with(std::mem::take)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        work(&mut self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl tokio::io::AsyncWrite for MemoryWriter {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        more: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        self.with(|bytes| bytes.extend_from_slice(more));
        Poll::Ready(Ok(more.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[async_trait]
impl lance_io::traits::Writer for MemoryWriter {
    async fn tell(&mut self) -> lance_core::Result<usize> {
        Ok(self.start + self.with(|bytes| bytes.len()))
    }

    async fn shutdown(&mut self) -> lance_core::Result<WriteResult> {
        let size = self.tell().await?;
        Ok(WriteResult { size, e_tag: None })
    }
}
