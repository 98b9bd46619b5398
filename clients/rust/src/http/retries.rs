//! Whether a failure is worth another try, and after how long.

use std::io::ErrorKind;
use std::time::Duration;

use crate::{Error, Result};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Retries {
    max_retries: u32,
    failures: u32,
    resuming: bool,
}

impl Retries {
    pub fn new(max_retries: u32) -> Self {
        Self { max_retries, failures: 0, resuming: false }
    }

    /// Records that the server has answered, after which every network failure is retried.
    pub fn accepted(&mut self) {
        self.resuming = true;
    }

    pub fn progressed(&mut self) {
        self.failures = 0;
    }

    /// Repeats `attempt` until it succeeds or is not worth repeating.
    pub fn run<T>(&mut self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match attempt() {
                Ok(answer) => return Ok(answer),
                Err(error) => self.wait_after(error)?,
            }
        }
    }

    /// Gives the error back when there should be no next try.
    pub fn wait_after(&mut self, error: Error) -> Result<()> {
        self.delay_after(error).map(std::thread::sleep)
    }

    fn delay_after(&mut self, error: Error) -> Result<Duration> {
        if self.failures >= self.max_retries || !self.is_retryable(&error) {
            return Err(error);
        }
        let backoff = (FIRST_DELAY * (1 << self.failures.min(8))).min(LONGEST_BACKOFF);
        self.failures += 1;
        let asked = error.problem().and_then(|problem| problem.retry_after);
        Ok(asked.map_or(backoff, |delay| delay.min(LONGEST_RETRY_AFTER)))
    }

    /// A server that has never answered is more likely a wrong address than a brief outage.
    fn is_retryable(&self, error: &Error) -> bool {
        match error {
            Error::Refused(problem) => matches!(problem.status, 429 | 502..=504),
            Error::TimedOut { .. } => self.resuming,
            Error::Transport { cause, .. } => {
                self.resuming || cause.downcast_ref().is_some_and(was_cut)
            }
            _ => false,
        }
    }
}

fn was_cut(error: &std::io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Problem;

    fn busy(retry_after: Option<u64>) -> Error {
        Error::Refused(Box::new(Problem {
            status: 503,
            code: None,
            detail: String::new(),
            errors: Vec::new(),
            request_id: None,
            retry_after: retry_after.map(Duration::from_secs),
        }))
    }

    #[test]
    fn retry_after_sets_the_delay_up_to_a_minute() {
        let mut retries = Retries::new(2);
        assert_eq!(retries.delay_after(busy(Some(7))).unwrap().as_secs(), 7);
        assert_eq!(retries.delay_after(busy(Some(u64::MAX))).unwrap().as_secs(), 60);
    }

    #[test]
    fn the_delay_doubles_to_five_seconds_and_then_the_tries_run_out() {
        let mut retries = Retries::new(8);
        let delays = std::iter::from_fn(|| retries.delay_after(busy(None)).ok());
        let millis: Vec<_> = delays.map(|delay| delay.as_millis()).collect();
        assert_eq!(millis, [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
    }
}
