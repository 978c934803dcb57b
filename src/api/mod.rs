//! What callers see, and the rules that their values must meet. It imports nothing else of the crate.

mod draft;
pub(crate) mod error;
pub(crate) mod layout;
pub mod limits;
mod mask;
mod order;
mod output;
mod request;
mod sample;
mod sequence;
pub(crate) mod uniform;
pub(crate) mod validate;

pub use draft::Draft;
pub(crate) use draft::DraftTokens;
pub use error::Error;
pub use layout::{Dtype, Layout};
pub use mask::Mask;
pub use order::{Engine, Stage};
pub use output::Output;
pub use request::Request;
pub use sample::{Finish, Logprobs, Sample, Status};
pub use sequence::{Sequence, SequenceUpdate};
pub use uniform::{Purpose, seeded_uniform};
