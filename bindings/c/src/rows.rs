//! Rows of logits, and a batch of requests on them.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::hash::{BuildHasher, RandomState};

use logit_sampler::cpu::{Batch, Sampler};
use logit_sampler::settings::Settings;
use logit_sampler::{Dtype, Error, Layout, Request};

use crate::boundary::*;

pub const LOGIT_F32: u32 = 0;
pub const LOGIT_F16: u32 = 1;
pub const LOGIT_BF16: u32 = 2;

/// What a request that has no token writes.
pub const LOGIT_NO_TOKEN: u32 = 0xFFFF_FFFF;

/// Logits in the caller's memory, which are only read.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    pub data: *const c_void,
    /// `LOGIT_F32`, `LOGIT_F16` or `LOGIT_BF16`.
    pub dtype: u32,
    pub count: u32,
    /// Tokens in a row.
    pub vocab: u32,
    /// Elements from the start of one row to the next. Zero means `vocab`.
    pub stride: usize,
}

impl Rows {
    pub unsafe fn batch<'a>(self, requests: &'a [Request]) -> Result<Batch<'a>, Failure> {
        let stride = if self.stride == 0 { self.vocab as usize } else { self.stride };
        let before_the_last = self.count.checked_sub(1).ok_or_else(|| wrong("rows.count", "0"))?;
        let length = stride.saturating_mul(before_the_last as usize).saturating_add(self.vocab as usize);
        let layout = |dtype| Layout::new(dtype, self.count, self.vocab).row_stride(stride as u64);
        // SAFETY: the caller's.
        let halves = || unsafe { list("rows.data", self.data.cast::<u16>(), length) };
        Ok(match self.dtype {
            // SAFETY: the caller's.
            LOGIT_F32 => {
                Batch::new(unsafe { list("rows.data", self.data.cast::<f32>(), length) }?, layout(Dtype::F32), requests)
            }
            LOGIT_F16 => Batch::new(halves()?, layout(Dtype::F16), requests),
            LOGIT_BF16 => Batch::new(halves()?, layout(Dtype::Bf16), requests),
            _ => return Err(wrong("rows.dtype", "none of LOGIT_F32, LOGIT_F16 and LOGIT_BF16")),
        })
    }
}

thread_local!(pub static SAMPLER: RefCell<Sampler> = RefCell::default());

fn request(row: u32, settings: Result<Settings, Error>, vocab: u32) -> Result<Request, Error> {
    let mut request = Request::new(row);
    settings?.apply(&mut request, vocab)?;
    // A drafter must share its seed with its verifier, and a request that only scores would draw if it had one.
    if request.drafting.is_none() && (request.score.is_none() || request.top_logprobs.is_some()) {
        request.seed.get_or_insert_with(|| RandomState::new().hash_one(()));
    }
    Ok(request)
}

/// Runs a JSON array of `count` requests, and writes a token for each. A request's `row` is by default its index.
///
/// Unless `samples` is null, it gets a JSON array with each one's status, probability and any logprobs. That stands
/// until this thread next gets JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn logit_sample(
    rows: Rows,
    requests: *const c_char,
    tokens: *mut u32,
    count: usize,
    samples: Option<&mut *const c_char>,
) -> Code {
    guarded(|| {
        // SAFETY: the caller's.
        let all_settings = Settings::from_json_array(unsafe { text("requests", requests) }?)?;
        if all_settings.len() != count {
            return Err(wrong("count", &format!("{count}, but there are {} requests", all_settings.len())));
        }
        if count > 0 && (tokens.is_null() || !tokens.is_aligned()) {
            return Err(wrong("tokens", "null, or not aligned"));
        }
        let numbered = |(row, settings)| {
            let Failure(code, message) = match request(row, settings, rows.vocab) {
                Ok(request) => return Ok(request),
                Err(error) => error.into(),
            };
            Err(Failure(code, format!("request {row}: {message}")))
        };
        let requests: Vec<Request> = (0..).zip(all_settings).map(numbered).collect::<Result<_, _>>()?;
        // SAFETY: the caller's.
        let batch = unsafe { rows.batch(&requests) }?;
        let results = SAMPLER.with_borrow_mut(|sampler| sampler.run(batch))?;
        for (index, sample) in results.iter().enumerate() {
            // SAFETY: there is room for `count`.
            unsafe { tokens.add(index).write(sample.token.unwrap_or(LOGIT_NO_TOKEN)) };
        }
        if let Some(samples) = samples {
            *samples = lent_json(serde_json::to_string(&results));
        }
        Ok(())
    })
}
