//! Lets tests use `?` and still learn the line that failed.

use std::fmt;
use std::panic::Location;

use tokio::task::JoinHandle;

pub type Outcome<T = ()> = Result<T, Failure>;

pub struct Failure(String);

impl<E: std::error::Error> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(format!("{}: {error} ({error:?})", Location::caller()))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `tokio::spawn` for a block that uses `?`.
pub fn task<T: Send + 'static>(
    work: impl Future<Output = Outcome<T>> + Send + 'static,
) -> JoinHandle<Outcome<T>> {
    tokio::spawn(work)
}

/// Asserts the variant of a call's error, and gives its message.
#[macro_export]
macro_rules! assert_fails {
    ($result:expr, $variant:ident) => {
        match $result {
            Err(error @ ferrisson::Error::$variant { .. }) => error.to_string(),
            Err(error) => panic!("expected {}, got {error:?}", stringify!($variant)),
            Ok(_) => panic!("expected {}, got success", stringify!($variant)),
        }
    };
}

/// Asserts that a call failed with `Lost`, for this reason.
#[macro_export]
macro_rules! assert_lost {
    ($result:expr, $reason:ident) => {
        match $result {
            Err(ferrisson::Error::Lost { reason, .. }) => {
                assert_eq!(reason, ferrisson::LossReason::$reason)
            }
            Err(error) => panic!("expected Lost, got {error:?}"),
            Ok(_) => panic!("expected Lost, got success"),
        }
    };
}

/// Waits for tasks, and fails with the first that failed.
pub async fn all(tasks: Vec<JoinHandle<Outcome>>) -> Outcome {
    for task in tasks {
        task.await??;
    }
    Ok(())
}
