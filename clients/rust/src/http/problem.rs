//! A server's refusal.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use ureq::Body;
use ureq::http::Response;

const LONGEST_BODY: u64 = 1 << 20;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal,)*) => {
        /// Why the server refused, for programs.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
            /// A code that is newer than this crate. Go by the status.
            Other(String),
        }

        impl Code {
            /// The code as the server writes it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for Code {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)*
                    _ => Self::Other(text.to_owned()),
                }
            }
        }
    };
}

codes! {
    /// The body is not JSON.
    MalformedJson = "malformed_json",
    /// The API key is missing or wrong.
    Unauthorized = "unauthorized",
    /// A server with no keys does not answer to this host name.
    Forbidden = "forbidden",
    /// No such route; check the URL's path.
    NotFound = "not_found",
    /// The route takes another method.
    MethodNotAllowed = "method_not_allowed",
    /// The body came too slowly.
    RequestTimeout = "request_timeout",
    /// This replica would make other bytes.
    FileChanged = "file_changed",
    /// An `If-Match` did not match.
    PreconditionFailed = "precondition_failed",
    /// The range is outside the file.
    RangeNotSatisfiable = "range_not_satisfiable",
    /// Past one of the server's limits.
    TooLarge = "too_large",
    /// The request breaks a rule. [`Problem::errors`] says where.
    InvalidRequest = "invalid_request",
    /// The server lacks the device.
    DeviceUnavailable = "device_unavailable",
    /// A fault in the server.
    Internal = "internal",
    /// The server is busy. The same request may succeed later.
    Busy = "busy",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One thing wrong in a request.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// Where, as a JSON pointer such as `/tensors/1/split/indices`.
    pub pointer: String,
    /// What is wrong there.
    pub detail: String,
}

/// An answer other than success.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The HTTP status.
    pub status: u16,
    /// The server's code. It is missing if a gateway or a proxy answered instead.
    pub code: Option<Code>,
    /// The cause and the remedy, for people.
    pub detail: String,
    /// The faults in the request.
    pub errors: Vec<Fault>,
    /// The request's id in the server's log.
    pub request_id: Option<String>,
    /// How long the server asked the client to wait.
    pub retry_after: Option<Duration>,
}

#[derive(Deserialize)]
struct Document {
    code: String,
    detail: String,
    errors: Option<Vec<Fault>>,
    request_id: Option<String>,
}

impl Problem {
    pub(super) fn read(mut response: Response<Body>, server: &str) -> Self {
        let status = response.status();
        let header = |name| response.headers().get(name)?.to_str().ok();
        let mut problem = Self {
            status: status.as_u16(),
            code: None,
            detail: match header("location") {
                Some(target) => format!("{server} redirects to {target}; use that server's URL"),
                None => format!("{server} answered {status}"),
            },
            errors: Vec::new(),
            request_id: None,
            retry_after: header("retry-after").and_then(delay),
        };
        let body = response.body_mut().with_config().limit(LONGEST_BODY).read_to_vec();
        if let Ok(Ok(document)) = body.map(|body| serde_json::from_slice::<Document>(&body)) {
            problem.code = Some(document.code.as_str().into());
            problem.detail = document.detail;
            problem.errors = document.errors.unwrap_or_default();
            problem.request_id = document.request_id;
        }
        problem
    }
}

/// `Retry-After` is a number of seconds or a date.
fn delay(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.code {
            Some(code) => write!(f, "{} ({} {code})", self.detail, self.status),
            None => f.write_str(&self.detail),
        }
    }
}
