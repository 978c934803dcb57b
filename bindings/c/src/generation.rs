//! One output as it grows.

use std::ffi::c_char;

use logit_sampler::Lent;

use crate::boundary::*;
use crate::rows::{Rows, SAMPLER};
use crate::settings::Settings;

/// One output as it grows. It keeps the history, the step, the sampler's state and the finish.
#[derive(Clone)]
pub struct Generation(logit_sampler::Generation);

/// Starts an output after `length` tokens of prompt. Without a seed among the settings it takes a random one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn logit_generation_new(
    settings: Option<&Settings>,
    vocab: u32,
    prompt: *const u32,
    length: usize,
    generation: Option<&mut *mut Generation>,
) -> Code {
    guarded(|| {
        // SAFETY: the caller's.
        let (prompt, place) = (unsafe { list("prompt", prompt, length) }?, required("generation", generation)?);
        let own = required("settings", settings)?.generation(prompt, vocab)?;
        own.request().validate(vocab)?;
        *place = Box::into_raw(Box::new(Generation(own)));
        Ok(())
    })
}

/// Draws the next token from the first row. Unless `mask` is null, token `id` needs bit `id % 32` of its word `id / 32`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn logit_generation_sample(
    generation: Option<&mut Generation>,
    rows: Rows,
    mask: *const u32,
    token: Option<&mut u32>,
) -> Code {
    guarded(|| {
        let (Generation(own), token) = (required("generation", generation)?, required("token", token)?);
        // SAFETY: the caller's.
        let mask = (!mask.is_null()).then(|| unsafe { list("mask", mask, rows.vocab.div_ceil(32) as usize) });
        let lent = [mask.transpose()?.map_or(Lent::default(), |mask| Lent::default().mask(mask))];
        // SAFETY: the caller's.
        let batch = unsafe { rows.batch(std::slice::from_ref(own.request())) }?.lent(&lent);
        let sample = SAMPLER.with_borrow_mut(|sampler| sampler.run(batch))?.remove(0);
        *token = own.accept(sample)?;
        Ok(())
    })
}

/// Undoes the latest draw, as when a grammar rejects it. A retry under a mask is then unbiased.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_take_back(generation: Option<&mut Generation>) -> Code {
    guarded(|| Ok(required("generation", generation)?.0.take_back().map(drop)?))
}

/// Adds a token that was not drawn.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_force(generation: Option<&mut Generation>, token: u32) -> Code {
    guarded(|| match required("generation", generation)?.0.force(&[token]) {
        0 => Err(Failure(LOGIT_FINISHED, "the generation has finished".into())),
        _ => Ok(()),
    })
}

/// Goes back to how it was made, with the same seed.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_reset(generation: Option<&mut Generation>) -> Code {
    guarded(|| required("generation", generation).map(|Generation(own)| own.reset()))
}

/// 0 while it goes on, 1 once it has met a stop token or sequence, and 2 at `max_tokens`.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_finish(generation: Option<&Generation>) -> u32 {
    generation.and_then(|Generation(own)| own.finish()).map_or(0, |finish| finish as u32)
}

/// The sample that it has just drawn as JSON, with its probability and any logprobs; or `null`. That stands until this
/// thread next gets JSON.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_latest(generation: Option<&Generation>, sample: Option<&mut *const c_char>) -> Code {
    guarded(|| {
        *required("sample", sample)? =
            lent_json(serde_json::to_string(&required("generation", generation)?.0.latest()));
        Ok(())
    })
}

/// The copy draws the same tokens from the same rows. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_clone(generation: Option<&Generation>) -> Option<Box<Generation>> {
    generation.cloned().map(Box::new)
}

/// It may be null.
#[unsafe(no_mangle)]
pub extern "C" fn logit_generation_free(generation: Option<Box<Generation>>) {
    drop(generation);
}
