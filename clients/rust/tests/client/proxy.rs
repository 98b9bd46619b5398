//! A loopback proxy in front of the real server, which injects a scripted list of faults.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tensorwell::Client;

use crate::server;

/// What to do with one connection. After the script's end, every one passes.
pub enum Step {
    Pass,
    /// Closes after this much of the body.
    Cut(u64),
    /// Goes silent after this much of the body, until the client leaves.
    Stall(u64),
    /// Replaces text in the request on its way to the server.
    Edit(&'static str, &'static str),
    /// Answers with this status line, further headers and body.
    Answer(&'static str, &'static str, &'static str),
    HangUp,
    Silence,
}

pub struct Proxy {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start(script: impl Into<Vec<Step>>) -> Self {
        Self::listen(script.into(), None)
    }

    /// A proxy that speaks TLS, and its self-signed certificate as PEM.
    #[cfg(feature = "tls")]
    pub fn with_tls() -> (Self, String) {
        let signed = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(signed.signing_key.serialize_der());
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![signed.cert.der().clone()], key.into())
            .unwrap();
        (Self::listen(vec![Step::Cut(100_000)], Some(Arc::new(config))), signed.cert.pem())
    }

    pub fn client(&self) -> Client {
        Client::new(&self.url).unwrap()
    }

    /// Each request so far, head and body, as the client sent it.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn listen(script: Vec<Step>, tls: Option<Arc<ServerConfig>>) -> Self {
        let upstream = server::url().trim_start_matches("http://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            let mut script = script.into_iter();
            for socket in listener.incoming().flatten() {
                let step = script.next().unwrap_or(Step::Pass);
                // A client that leaves early is the subject of several tests, not a fault.
                let _ = match &tls {
                    None => serve(socket, step, &upstream, &log),
                    Some(config) => {
                        let session = ServerConnection::new(Arc::clone(config)).unwrap();
                        serve(StreamOwned::new(session, socket), step, &upstream, &log)
                    }
                };
            }
        });
        Self { url, requests }
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn serve(
    mut client: impl Read + Write,
    step: Step,
    upstream: &str,
    log: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let mut reader = BufReader::new(&mut client);
    let mut request = read_head(&mut reader)?;
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
    reader.take(length.map_or(0, |text| text.parse().unwrap())).read_to_string(&mut request)?;
    log.lock().unwrap().push(request.clone());

    match step {
        Step::HangUp => return Ok(()),
        Step::Silence => return io::copy(&mut client, &mut io::sink()).map(drop),
        Step::Answer(status, headers, body) => {
            let framing = format!("connection: close\r\ncontent-length: {}", body.len());
            return write!(client, "HTTP/1.1 {status}\r\n{headers}{framing}\r\n\r\n{body}");
        }
        Step::Edit(old, new) => request = request.replacen(old, new, 1),
        _ => {}
    }
    let mut server = TcpStream::connect(upstream)?;
    server.write_all(request.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes())?;
    let mut response = BufReader::new(server);
    client.write_all(read_head(&mut response)?.as_bytes())?;
    let limit = if let Step::Cut(bytes) | Step::Stall(bytes) = step { bytes } else { u64::MAX };
    io::copy(&mut response.take(limit), &mut client)?;
    client.flush()?;
    if let Step::Stall(_) = step {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}
