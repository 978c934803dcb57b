//! The same contract on the CPU, for logits in a slice. It needs no wgpu.
//!
//! ```
//! use logit_sampler::cpu::{Batch, Sampler, Sequences};
//! use logit_sampler::{Dtype, Layout, Request};
//!
//! let (mut sampler, mut pool) = (Sampler::new(), Sequences::new(1, 4096)?);
//! let sequence = pool.create(&[464, 3290], &[])?;
//! let requests = [Request::new(0).top_p(0.9).repetition_penalty(1.1).seed(7).sequence(sequence)];
//! for _ in 0..3 {
//!     let logits = vec![0.0f32; 50_257]; // from the model
//!     let batch = Batch::new(&logits, Layout::new(Dtype::F32, 1, 50_257), &requests).sequences(&pool);
//!     assert!(sampler.run(batch)?[0].token.is_some());
//! }
//! assert_eq!(pool.read(&[(sequence, 2)], 10)?[0].tokens.len(), 3);
//! # Ok::<(), logit_sampler::Error>(())
//! ```
//!
//! A result is the same bit for bit whatever the batch, the threads and the instruction set.

mod batch;
mod beams;
#[cfg(feature = "check")]
pub mod check;
mod cut;
mod edits;
mod filters;
mod history;
mod job;
mod ngrams;
mod outputs;
pub(crate) mod passes;
mod repeats;
mod report;
mod rules;
mod sampler;
mod search;
mod sequences;
mod softmax;
mod survivors;
mod thinking;
mod tokens;
mod worker;

pub use batch::{Batch, Logit, sorted_top_k};
pub(crate) use batch::{NO_LIMITS, dtype_of};
pub use half;
pub use sampler::Sampler;
pub use sequences::Sequences;
