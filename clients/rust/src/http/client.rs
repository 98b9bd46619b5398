//! The routes.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Response, Uri};
use ureq::{Agent, Body, RequestBuilder};

use super::checks::check_unencoded;
use super::redirects::{self, MOST_REDIRECTS};
use super::retries::Retries;
use crate::{ClientBuilder, Download, Error, Plan, Problem, Result, ServerInfo, Tensors, ToJson};

/// The cap on a JSON answer. A plan repeats the request and a header of up to 100 MB.
const LONGEST_JSON: u64 = 512 << 20;

/// A blocking client for one server. Clones share their connections, and it is `Send` and `Sync`.
#[derive(Clone)]
pub struct Client {
    pub(super) agent: Agent,
    pub(super) url: String,
    pub(super) server: String,
    pub(super) authorization: Option<HeaderValue>,
    pub(super) retries: u32,
    pub(super) max_bytes: u64,
}

impl Client {
    /// A client with the default settings. The URL may have a path, as behind a gateway.
    pub fn new(url: impl Into<String>) -> Result<Self> {
        Self::builder(url).build()
    }

    /// For an API key, a timeout and the other settings.
    ///
    /// ```
    /// let client = tensorwell::Client::builder("https://example.com/tensorwell")
    ///     .api_key("secret")
    ///     .timeout(std::time::Duration::from_secs(10))
    ///     .build()?;
    /// # Ok::<(), tensorwell::Error>(())
    /// ```
    pub fn builder(url: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(url.into())
    }

    /// The server's versions, devices and limits.
    pub fn info(&self) -> Result<ServerInfo> {
        self.json("/v1/info", None)
    }

    /// Checks a request and tells what its file will hold, without making anything.
    pub fn plan(&self, request: &impl ToJson) -> Result<Plan> {
        self.json("/v1/plan", Some(&request.to_json()))
    }

    /// Downloads the file into memory, if it is within [`ClientBuilder::max_bytes`].
    pub fn fetch(&self, request: &impl ToJson) -> Result<Tensors> {
        self.download(request)?.into_tensors()
    }

    /// Downloads the file to `path` as [`Download::save`] does, and returns its length.
    pub fn save(&self, request: &impl ToJson, path: impl AsRef<Path>) -> Result<u64> {
        self.download(request)?.save(path)
    }

    /// Downloads the file into `sink` in flat memory, and returns its length.
    pub fn stream(&self, request: &impl ToJson, sink: impl Write) -> Result<u64> {
        self.download(request)?.write_to(sink)
    }

    /// Starts a download, for its size and seed, a progress callback or a reader.
    pub fn download(&self, request: &impl ToJson) -> Result<Download> {
        Download::start(self.clone(), request.to_json().into_owned())
    }

    /// Posts `body`, or gets if there is none. The answer is a success, perhaps after redirects.
    pub(super) fn send(&self, path: &str, body: Option<&str>) -> Result<Response<Body>> {
        let first = Uri::try_from(format!("{}{path}", self.url));
        let first = first.map_err(|error| self.failed(ureq::Error::Http(error.into())))?;
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let key = self.authorization.as_ref().filter(|_| redirects::same_origin(&first, &url));
            let sent = match body {
                Some(body) => {
                    with_key(self.agent.post(&url), key).content_type("application/json").send(body)
                }
                None => with_key(self.agent.get(&url), key).call(),
            };
            let response = sent.map_err(|error| self.failed(error))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let Some(location) = redirects::location(&response) else {
                return Err(Error::Refused(Box::new(Problem::read(response, &self.server))));
            };
            url = redirects::follow(&url, location).map_err(|cause| {
                self.unexpected(format!("it redirects to {location:?}, which {cause}"))
            })?;
        }
        Err(self.unexpected(format!("it redirects more than {MOST_REDIRECTS} times")))
    }

    pub(super) fn failed(&self, error: ureq::Error) -> Error {
        let server = self.server.clone();
        match error {
            ureq::Error::Timeout(_) => Error::TimedOut { server },
            ureq::Error::Io(cause) => match cause.kind() {
                io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Error::TimedOut { server },
                _ => Error::Transport { server, cause: cause.into() },
            },
            cause => Error::Transport { server, cause: cause.into() },
        }
    }

    pub(super) fn unexpected(&self, detail: impl ToString) -> Error {
        Error::UnexpectedAnswer { server: self.server.clone(), detail: detail.to_string() }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, path: &str, body: Option<&str>) -> Result<T> {
        let body = Retries::new(self.retries).run(|| {
            let response = self.send(path, body)?;
            check_unencoded(&response, self)?;
            let body = response.into_body().into_with_config().limit(LONGEST_JSON);
            body.read_to_vec().map_err(|error| self.failed(error))
        })?;
        serde_json::from_slice(&body).map_err(|error| self.unexpected(error))
    }
}

fn with_key<B>(request: RequestBuilder<B>, key: Option<&HeaderValue>) -> RequestBuilder<B> {
    match key {
        Some(value) => request.header("authorization", value),
        None => request,
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.server).finish_non_exhaustive()
    }
}
