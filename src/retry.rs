//! How often, and how soon, a transient error gets another try.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use sqlload_api::{Error, ErrorKind, Result};

/// Short, so that a server that is down gives a prompt exit of 75, and the scheduler tries again later.
pub fn pauses() -> impl Iterator<Item = Duration> + Send + Sync + Unpin {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(3).with_jitter().build()
}

pub async fn retry<T, F: Future<Output = Result<T>>>(work: impl FnMut() -> F) -> Result<T> {
    work.retry(pauses()).sleep(tokio::time::sleep).when(|error: &Error| error.kind == ErrorKind::Transient).await
}
