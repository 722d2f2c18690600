//! The one class of error that waiting cannot cure. Every other error is retried.

/// The configuration, the command line or a server's own settings forbid the work.
/// A one-shot run exits 2; the service reports it and holds the data.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// Returns a [`Refusal`] with a formatted message, as `anyhow::bail!` does a plain error.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::Refusal(format!($($message)*)).into())
    };
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<Refusal>()
}
