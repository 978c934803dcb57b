//! The crate's bridge as WebAssembly, for `../src/core.ts` to call. Each entry of the package has a build of its own.

use std::cell::RefCell;

#[cfg(feature = "cpu")]
use logit_sampler::bridge::cpu::Core;
#[cfg(feature = "gpu")]
use logit_sampler::bridge::gpu::Core;
#[cfg(feature = "settings")]
use logit_sampler::bridge::settings::Core;
use logit_sampler::bridge::{Entry, Reply};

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
        *reply = core.answer(&String::from_utf8_lossy(&text[..text_bytes]), words);
        *places = [reply.text.as_ptr().addr(), reply.text.len(), reply.words.as_ptr().addr(), reply.words.len()];
        places.as_ptr()
    })
}
