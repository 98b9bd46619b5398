//! The routes.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Response};
use ureq::{Agent, Body, RequestBuilder};

use super::retries::Retries;
use crate::{ClientBuilder, Download, Error, Plan, Problem, Result, ServerInfo, Tensors, ToJson};

/// A plan repeats the request and a header of up to 100 MB.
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
        let url = format!("{}/v1/info", self.url);
        self.json(|| self.successful(self.authorized(self.agent.get(&url)).call()))
    }

    /// Checks a request and tells what its file will hold, without making anything.
    pub fn plan(&self, request: &impl ToJson) -> Result<Plan> {
        let body = request.to_json();
        self.json(|| self.post("/v1/plan", &[], &body))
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

    pub(super) fn post(
        &self,
        path: &str,
        query: &[(&str, &str)],
        body: &str,
    ) -> Result<Response<Body>> {
        let request = self.authorized(self.agent.post(format!("{}{path}", self.url)));
        let request = request.query_pairs(query.iter().copied());
        self.successful(request.content_type("application/json").send(body))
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

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.authorization {
            Some(value) => request.header("authorization", value),
            None => request,
        }
    }

    fn successful(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        let response = sent.map_err(|error| self.failed(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(Error::Refused(Box::new(Problem::read(response, &self.server))))
    }

    fn json<T: DeserializeOwned>(&self, send: impl Fn() -> Result<Response<Body>>) -> Result<T> {
        let body = Retries::new(self.retries).run(|| {
            let body = send()?.into_body().into_with_config().limit(LONGEST_JSON);
            body.read_to_vec().map_err(|error| self.failed(error))
        })?;
        serde_json::from_slice(&body).map_err(|error| self.unexpected(error))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.server).finish_non_exhaustive()
    }
}
