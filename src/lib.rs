//! Exact, repeatable token sampling from logits that stay on the GPU, on any wgpu back end.
//!
//! # From a slice
//!
//! ```
//! use logit_sampler::{Request, Sampler};
//!
//! let logits = [1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];
//! let request = Request::new(0).temperature(0.8).top_k(3).top_p(0.9).seed(42);
//! let samples = Sampler::open()?.sample(&logits, 7, &[request])?;
//! assert!(matches!(samples[0].token, Some(0 | 4 | 6)));
//! # Ok::<(), logit_sampler::Error>(())
//! ```
//!
//! # Inside an engine
//!
//! The sampler takes your device, records into your encoder, and neither submits nor blocks.
//!
//! ```
//! use logit_sampler::{Batch, Dtype, Layout, Request, Sampler, wgpu};
//! # use wgpu::util::DeviceExt;
//! # let logit_sampler::Gpu { device, queue, .. } = pollster::block_on(logit_sampler::Gpu::open())?;
//! # let storage = |contents| device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
//! #     label: None, contents, usage: wgpu::BufferUsages::STORAGE });
//! # let (logits, tokens) = (storage(&[0; 4000]), storage(&[0; 8]));
//!
//! let mut sampler = Sampler::new(&device, &queue);
//! let requests = [Request::greedy(0), Request::new(1).min_p(0.05).seed(7)];
//! let batch = Batch::new(&logits, Layout::new(Dtype::F16, 2, 1000), &requests).tokens(&tokens, 0);
//!
//! let mut encoder = device.create_command_encoder(&Default::default());
//! // ... the model writes `logits` ...
//! let step = sampler.encode(&mut encoder, &batch)?;
//! // ... the next forward pass reads `tokens` ...
//! let mut readback = step.read_back(&mut encoder)?; // optional
//! queue.submit([encoder.finish()]);
//! let samples = readback.wait(std::time::Duration::from_secs(10))?;
//! # assert_eq!(samples[0].token, Some(0));
//! # Ok::<(), logit_sampler::Error>(())
//! ```
//!
//! # Where to look
//!
//! | For | See |
//! |---|---|
//! | One output, token by token | [`Generation`] |
//! | A server's clients, and their bodies | `settings::Model` |
//! | Filters, masks, penalties, logprobs and seeds | [`Request`] |
//! | Another order of the filters, or another engine's | [`Stage`], [`Engine`] |
//! | Types, offsets and strides of logits | [`Layout`] |
//! | The same requests at every step | [`Roster`] |
//! | A loop that never stalls | [`Reservation`], [`Kernels`] |
//! | Many steps in one submit | [`Sequences`] |
//! | The logprobs and ranks of given tokens | [`Scored`] |
//! | Speculative decoding | [`Draft`] |
//! | Probabilities, masked logits or a sorted top k on the GPU | [`Output`] |
//! | Stop strings | [`StopStrings`] |
//! | Beam search | [`Search`] |
//! | No GPU | `cpu::Sampler` |
//! | What the answer should be | [`reference`](mod@reference) |
//! | How large anything may be | [`limits`] |
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `wgpu-31` | yes | The GPU types for wgpu 31, in `wgpu_31` and at the root |
//! | `wgpu-30`, `wgpu-29` | | The same types for those versions, in `wgpu_30` and `wgpu_29` |
//! | `cpu` | by `cli` | `cpu`: the same contract for logits in a slice. It needs no wgpu |
//! | `rayon` | by `cli` | Threads for `cpu` |
//! | `serde` | by `cli` | `settings`: requests from JSON, and from other engines' files. Requests and results serialise |
//! | `check` | by `cli` | `check`, the conformance suite |
//! | `cli` | yes | The `logit-sampler` program |

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, clippy::missing_errors_doc)]
#![cfg_attr(
    not(any(feature = "wgpu-31", feature = "wgpu-30", feature = "wgpu-29")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[macro_use]
mod setters;

mod api;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
#[cfg(feature = "bridge")]
#[doc(hidden)]
#[allow(missing_docs, missing_debug_implementations, clippy::missing_errors_doc)]
pub mod bridge;
#[cfg(feature = "cpu")]
pub mod cpu;
mod generation;
#[cfg(feature = "cli")]
#[doc(hidden)]
#[allow(missing_docs)]
pub mod inspect;
mod kernels;
mod plan;
pub mod reference;
#[cfg(feature = "serde")]
pub mod settings;
mod stages;
#[cfg(any(feature = "bench", feature = "check"))]
#[doc(hidden)]
pub mod table;

pub use api::{
    Beam, Breakers, Draft, Dtype, EarlyStopping, Emitted, Engine, Error, Feature, Finish, Hypothesis, Layout, Lent,
    Logprobs, LogprobsOf, Mask, Output, Purpose, Request, Reservation, Sample, SamplerState, Score, Scored, Search,
    SearchUpdate, Sequence, SequenceUpdate, Stage, Status, StopStrings, limits, seeded_uniform, stream_seed,
};
pub use generation::Generation;

/// The GPU types for one major version of wgpu, from the one source.
macro_rules! gpu_types {
    ($wgpu:ident, waits_without_locks: $waits:literal, mapped_range: $mapped:expr) => {
        pub use ::$wgpu as wgpu;
        pub use gpu::*;

        /// Otherwise a waiting poll holds up other threads' submits, and may panic on its timeout.
        #[cfg(not(target_family = "wasm"))]
        const WAITS_WITHOUT_LOCKS: bool = $waits;

        fn mapped_range(device: &wgpu::Device, buffer: &wgpu::Buffer, bytes: u64) -> Option<wgpu::BufferView> {
            let mapped: fn(&wgpu::Device, wgpu::BufferSlice<'_>) -> _ = $mapped;
            mapped(device, buffer.slice(..bytes))
        }
    };
}

/// The GPU types for wgpu 31. They are also at the crate's root.
#[cfg(feature = "wgpu-31")]
#[path = "."]
pub mod wgpu_31 {
    #[cfg(feature = "check")]
    pub mod check;
    mod gpu;
    gpu_types!(wgpu, waits_without_locks: true, mapped_range: |_, slice| slice.get_mapped_range().ok());
}

/// The GPU types for wgpu 30.
#[cfg(feature = "wgpu-30")]
#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod wgpu_30 {
    #[cfg(feature = "check")]
    pub mod check;
    mod gpu;
    gpu_types!(wgpu_30, waits_without_locks: false, mapped_range: |_, slice| slice.get_mapped_range().ok());
}

/// The GPU types for wgpu 29.
#[cfg(feature = "wgpu-29")]
#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod wgpu_29 {
    #[cfg(feature = "check")]
    pub mod check;
    mod gpu;
    // It reports a buffer as mapped even if the device's loss has destroyed it since, and then panics.
    gpu_types!(wgpu_29, waits_without_locks: false, mapped_range: |device, slice| {
        gpu::must_be_alive(device).ok().map(|()| slice.get_mapped_range())
    });
}

#[cfg(feature = "wgpu-31")]
#[doc(inline)]
pub use wgpu_31::*;

#[cfg(all(doctest, feature = "cpu"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "wgpu-31"))]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

#[cfg(all(doctest, feature = "wgpu-31", feature = "serde"))]
#[doc = include_str!("../docs/serving.md")]
struct Serving;

#[cfg(all(doctest, feature = "cpu"))]
#[doc = include_str!("../docs/cpu.md")]
struct OnTheCpu;

#[cfg(all(doctest, feature = "wgpu-31"))]
#[doc = include_str!("../docs/branching.md")]
struct Branching;
