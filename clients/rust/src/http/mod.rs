//! Talking to a server.

mod answers;
mod builder;
mod client;
mod destination;
mod download;
mod problem;
mod retries;
mod stall;

pub use answers::{Plan, PlannedTensor, ServerInfo};
pub use builder::ClientBuilder;
pub use client::Client;
pub use download::{Download, Progress};
pub use problem::{Code, Fault, Problem};
