//! A client's settings.

use std::fmt;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderValue, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};

use super::download::CHUNK;
use super::stall::StallLimit;
use super::tls;
use crate::{Client, Error, Result};

/// A longer timeout counts as none, because its deadline could overflow the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// Settings for a [`Client`], from [`Client::builder`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    url: String,
    api_key: Option<String>,
    timeout: Option<Duration>,
    retries: u32,
    max_bytes: u64,
    roots: Option<Vec<u8>>,
}

impl ClientBuilder {
    pub(super) fn new(url: String) -> Self {
        Self {
            url,
            api_key: None,
            timeout: Some(Duration::from_secs(60)),
            retries: 30,
            max_bytes: 4 << 30,
            roots: None,
        }
    }

    /// Sends this key as a bearer token. A blank one counts as none.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.api_key = Some(key.into());
        self
    }

    /// How long to wait for a connection, and then for each next byte: 60 seconds by default, and
    /// for ever with `None`. A download that keeps moving may take any time.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.timeout = timeout.into().filter(|timeout| *timeout <= LONGEST_TIMEOUT);
        self
    }

    /// How many times in a row to try again after a broken connection or a 429, 502, 503 or 504:
    /// 30 by default, which is two minutes. Any progress starts the count afresh.
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = retries;
        self
    }

    /// The largest file that [`Client::fetch`] takes into memory: 4 GiB by default.
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Trusts the certificates in this PEM text, in place of Mozilla's roots. It needs the `tls`
    /// feature.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.roots = Some(pem.into());
        self
    }

    /// Checks the settings. Nothing is sent yet.
    pub fn build(self) -> Result<Client> {
        if self.timeout == Some(Duration::ZERO) {
            return Err(invalid("the timeout must be above zero; for no timeout, use None"));
        }
        let url = self.url.trim().trim_end_matches('/');
        let config = tls::trusting(Agent::config_builder(), self.roots.as_deref())?
            .user_agent(concat!("tensorwell-rust/", env!("CARGO_PKG_VERSION")))
            // Another crate may turn on ureq's gzip, and offsets count the file's own bytes.
            .accept_encoding("identity")
            .http_status_as_error(false)
            // ureq cannot send a body again, so the client follows redirects itself.
            .max_redirects(0)
            .timeout_resolve(self.timeout)
            .timeout_connect(self.timeout)
            .input_buffer_size(CHUNK)
            .build();
        let connector = DefaultConnector::new().chain(StallLimit(self.timeout));
        Ok(Client {
            server: host_and_port(url)?,
            url: url.to_owned(),
            authorization: bearer(self.api_key.as_deref().unwrap_or_default().trim())?,
            agent: Agent::with_parts(config, connector, DefaultResolver::default()),
            retries: self.retries,
            max_bytes: self.max_bytes,
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("timeout", &self.timeout)
            .field("retries", &self.retries)
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::InvalidArgument(detail.into())
}

fn host_and_port(url: &str) -> Result<String> {
    let fault = |rule: &str| invalid(format!("the server's URL {url:?} {rule}"));
    if !(url.starts_with("http://") || url.starts_with("https://")) {
        return Err(fault("must start with http:// or https:// and name a host"));
    }
    if url.starts_with("https://") && !cfg!(feature = "tls") {
        return Err(fault(tls::MISSING));
    }
    if url.contains(['?', '#']) {
        return Err(fault("cannot have a query or a fragment"));
    }
    let uri: Uri = url.parse().map_err(|error| fault(&format!("is not valid: {error}")))?;
    let host = uri.host().filter(|host| !host.is_empty()).ok_or_else(|| fault("has no host"))?;
    // Errors show this, so a password before the host is left out.
    let authority = uri.authority().and_then(|all| all.as_str().rsplit('@').next()).unwrap_or(host);
    if authority != host && uri.port_u16().is_none() {
        return Err(fault("has a port that is not a number up to 65535"));
    }
    Ok(authority.to_owned())
}

fn bearer(key: &str) -> Result<Option<HeaderValue>> {
    if key.is_empty() {
        return Ok(None);
    }
    let mut value = HeaderValue::try_from(format!("Bearer {key}"))
        .ok()
        .filter(|_| key.is_ascii())
        .ok_or_else(|| invalid("an API key is printable ASCII"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}
