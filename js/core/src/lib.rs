//! The crate without wgpu, for `../src/core.ts` to call. Each entry of the package has a build of its own.
//!
//! It compiles the crate's own modules, so that they need not be public. A call is a line of JSON,
//! any further text and an array of words, and so is its reply.

#![allow(non_camel_case_types, reason = "in `object!` each key also names its value's type")]

#[macro_use]
#[path = "../../../src/setters.rs"]
mod setters;

macro_rules! from_the_crate {
    ($($name:ident: $path:literal),*) => {
        $(#[allow(dead_code, unused_imports, reason = "no build needs all of it")] #[path = $path] mod $name;)*
    };
}

from_the_crate! {
    api: "../../../src/api/mod.rs",
    kernels: "../../../src/kernels/mod.rs",
    plan: "../../../src/plan/mod.rs",
    settings: "../../../src/settings/mod.rs",
    stages: "../../../src/stages/mod.rs"
}

#[cfg(feature = "cpu")]
from_the_crate!(cpu: "../../../src/cpu/mod.rs");

#[cfg_attr(feature = "gpu", path = "calls/gpu/mod.rs")]
#[cfg_attr(feature = "cpu", path = "calls/cpu.rs")]
#[cfg_attr(feature = "settings", path = "calls/settings.rs")]
mod calls;
#[cfg(feature = "settings")]
mod fields;
#[cfg(not(feature = "settings"))]
mod pools;
mod replies;
#[cfg(not(feature = "settings"))]
mod requests;
#[cfg(not(feature = "settings"))]
mod samples;

use std::cell::RefCell;

use api::*;
use calls::Core;
// The settings need json5 anyway. A second parser is worth its download only where a call takes microseconds.
#[cfg(not(feature = "cpu"))]
use json5::from_str as parse;
use replies::Reply;
#[cfg(feature = "cpu")]
use serde_json::from_str as parse;

/// Where a list starts among the call's words, and how long it is.
#[derive(Clone, Copy, serde::Deserialize)]
struct Span(usize, usize);

impl Span {
    fn of(self, words: &[u32]) -> &[u32] {
        &words[self.0..][..self.1]
    }
}

#[derive(Default)]
struct Exchange {
    core: Core,
    text: Vec<u8>,
    words: Vec<u32>,
    reply: Reply,
    /// Where the reply's text and words are, and how long.
    places: [usize; 4],
}

thread_local!(static EXCHANGE: RefCell<Exchange> = RefCell::default());

/// Makes room for the next call's text.
#[unsafe(no_mangle)]
extern "C" fn text_area(bytes: usize) -> *mut u8 {
    EXCHANGE.with_borrow_mut(|exchange| {
        exchange.text.resize(bytes, 0);
        exchange.text.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn word_area(words: usize) -> *mut u32 {
    EXCHANGE.with_borrow_mut(|exchange| {
        exchange.words.resize(words, 0);
        exchange.words.as_mut_ptr()
    })
}

/// The reply stands until the next call.
#[unsafe(no_mangle)]
extern "C" fn call(text_bytes: usize) -> *const usize {
    EXCHANGE.with_borrow_mut(|Exchange { core, text, words, reply, places }| {
        *reply = Reply::default();
        *reply = answer(core, &String::from_utf8_lossy(&text[..text_bytes]), words)
            .unwrap_or_else(|error| replies::error(&error));
        *places = [reply.text.as_ptr().addr(), reply.text.len(), reply.words.as_ptr().addr(), reply.words.len()];
        places.as_ptr()
    })
}

fn answer(core: &mut Core, text: &str, words: &[u32]) -> Result<Reply, Error> {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let call = parse(line).map_err(|error| Error::argument("the call", error, "as the types have it"))?;
    core.call(call, rest, words)
}
