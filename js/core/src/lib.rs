//! The crate's validation, planning, shaders and decoding, for `../src/core.ts` to call.
//!
//! It compiles the crate's own modules, so that they need not be public. A call is a line of JSON
//! and an array of words, and so is its reply. A batch's call has one more line for each request.

#[macro_use]
#[path = "../../../src/setters.rs"]
mod setters;

macro_rules! from_the_crate {
    ($($name:ident: $path:literal),*) => {
        $(#[allow(dead_code, unused_imports, reason = "the rest is for wgpu")] #[path = $path] mod $name;)*
    };
}

from_the_crate! {
    api: "../../../src/api/mod.rs",
    kernels: "../../../src/kernels/mod.rs",
    plan: "../../../src/plan/mod.rs",
    settings: "../../../src/settings/mod.rs",
    stages: "../../../src/stages/mod.rs"
}

mod batch;
mod calls;
mod replies;

use std::cell::RefCell;

use api::*;
use calls::Core;
use replies::Reply;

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
extern "C" fn call() -> *const usize {
    EXCHANGE.with_borrow_mut(|Exchange { core, text, words, reply, places }| {
        *reply = Reply::default();
        *reply = core.call(&String::from_utf8_lossy(text), words).unwrap_or_else(|error| replies::error(&error));
        *places = [reply.text.as_ptr().addr(), reply.text.len(), reply.words.as_ptr().addr(), reply.words.len()];
        places.as_ptr()
    })
}
