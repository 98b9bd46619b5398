//! Runs the conformance cases and the benchmark through the client's public API.

mod encoding;
mod fields;
mod ops;
mod resolved;
mod rewrite;
mod signatures;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, fs};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tensorwell::{Client, Code, Error, JsonRequest, Signature};

use resolved::Resolved;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: driver conformance URL
       driver download URL REQUEST_FILE -|null|PATH
       driver rewrite IN OUT";

#[derive(Deserialize)]
struct Case {
    request: Option<Resolved>,
    body: Option<String>,
    signature: Option<String>,
    dims: Option<BTreeMap<String, usize>>,
    seed: Option<String>,
    file: Option<String>,
    promotion: Option<bool>,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["conformance", url] => conformance(url),
        ["download", url, request, out] => download(url, request, out),
        ["rewrite", source, out] => rewrite::rewrite(source, out),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("driver: {error}");
            ExitCode::FAILURE
        }
    }
}

fn client(url: &str) -> tensorwell::Result<Client> {
    Client::builder(url).api_key(env::var("TENSORWELL_API_KEY").unwrap_or_default()).build()
}

fn conformance(url: &str) -> Outcome<()> {
    let client = client(url)?;
    for line in io::stdin().lines() {
        // A failed case still gets its line, so that the later ones keep their places.
        let answer = answer(&client, &line?).unwrap_or_else(|error| match error.downcast_ref() {
            Some(Error::Refused(problem)) => {
                let code = problem.code.as_ref().map(Code::as_str);
                json!({"status": problem.status, "code": code})
            }
            Some(Error::InvalidSignature(why)) => json!({"invalid": why}),
            _ => json!({"error": error.to_string()}),
        });
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(())
}

fn answer(client: &Client, line: &str) -> Outcome<Value> {
    let tensors = match serde_json::from_str(line)? {
        Case { request: Some(request), .. } => client.fetch(&request.typed()?)?,
        Case { body: Some(text), .. } => client.fetch(&JsonRequest::new(text))?,
        Case { signature: Some(text), file: Some(path), .. } => {
            let report = client.check_file(path, &Signature::from_json(&text)?)?;
            return Ok(signatures::report(&report));
        }
        Case { signature: Some(text), dims: Some(dims), seed, .. } => {
            let dims: Vec<_> = dims.iter().map(|(name, &length)| (name.as_str(), length)).collect();
            let seed = seed.map(|digits| digits.parse()).transpose()?;
            client.fetch(&client.sample(&Signature::from_json(&text)?, &dims, seed)?)?
        }
        Case { promotion: Some(true), .. } => return Ok(signatures::promotion()),
        _ => return Err("this is none of the lines that docs/clients.md lists".into()),
    };
    let mut described = Map::new();
    for tensor in tensors {
        let hex: String = encoding::bytes(&tensor)?.iter().map(|b| format!("{b:02x}")).collect();
        let fields = json!({"dtype": tensor.dtype(), "shape": tensor.shape(), "hex": hex});
        described.insert(tensor.name().to_owned(), fields);
    }
    Ok(json!({"tensors": described}))
}

fn download(url: &str, request: &str, out: &str) -> Outcome<()> {
    let client = client(url)?;
    let text = fs::read(request).map_err(|error| format!("{request}: {error}"))?;
    let request = serde_json::from_slice::<Resolved>(&text)?.typed()?;
    match out {
        "-" => client.stream(&request, raw_stdout()?)?,
        "null" => client.stream(&request, io::sink())?,
        path => client.save(&request, path)?,
    };
    Ok(())
}

/// Bypasses `io::stdout`, whose line buffering would search every chunk for a newline.
#[cfg(unix)]
fn raw_stdout() -> io::Result<impl Write> {
    std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(fs::File::from)
}

#[cfg(not(unix))]
fn raw_stdout() -> io::Result<impl Write> {
    Ok(io::stdout().lock())
}
