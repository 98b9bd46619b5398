//! Talking to a server.

mod answers;
mod builder;
mod checks;
mod client;
mod download;
mod problem;
mod redirects;
mod retries;
mod signatures;
mod stall;
mod tls;
mod transfer;

pub use answers::{Plan, PlannedTensor, ServerInfo};
pub use builder::ClientBuilder;
pub use client::Client;
pub use download::{Download, Progress};
pub use problem::{Code, Fault, Problem};
