//! The calls that the npm package makes, through `js/core`. It is not part of the public API.
//!
//! A call is a line of JSON, any further text and an array of words, and so is its reply.

#![allow(non_camel_case_types, reason = "in `object!` each key also names its value's type")]

#[cfg(feature = "cpu")]
pub mod cpu;
pub mod gpu;
mod pools;
mod replies;
mod requests;
pub mod settings;

pub use replies::Reply;

use crate::Error;

/// What one entry of the package keeps between its calls.
pub trait Entry: Default {
    type Call: serde::de::DeserializeOwned;

    fn call(&mut self, call: Self::Call, text: &str, words: &[u32]) -> Result<Reply, Error>;

    fn answer(&mut self, text: &str, words: &[u32]) -> Reply {
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        let call =
            serde_json::from_str(line).map_err(|error| Error::argument("the call", error, "as the types have it"));
        call.and_then(|call| self.call(call, rest, words)).unwrap_or_else(|error| replies::error(&error))
    }
}

/// Where a list starts among the call's words, and how long it is.
#[derive(Clone, Copy, serde::Deserialize)]
pub struct Span(usize, usize);

impl Span {
    fn of(self, words: &[u32]) -> &[u32] {
        &words[self.0..][..self.1]
    }
}

/// By the ids that JavaScript chooses.
type Kept<T> = std::collections::HashMap<u32, T>;
