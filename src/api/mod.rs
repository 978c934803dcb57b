//! What callers see, and the rules that their values must meet. It imports nothing else of the crate.

mod alike;
mod breakers;
mod draft;
pub(crate) mod error;
#[allow(missing_docs, reason = "only `inspect` shows it")]
pub(crate) mod fields;
#[cfg(feature = "serde")]
mod forms;
pub(crate) mod layout;
mod lent;
pub mod limits;
mod marks;
mod mask;
mod order;
mod output;
mod request;
mod reservation;
mod rules;
mod sample;
mod scored;
mod search;
mod sequence;
mod state;
mod stop_strings;
mod token_ids;
pub(crate) mod uniform;
pub(crate) mod validate;
mod validate_branches;

pub use breakers::Breakers;
pub use draft::Draft;
pub(crate) use draft::PROBABILITIES;
pub use error::Error;
pub use layout::{Dtype, Layout};
pub use lent::Lent;
pub(crate) use lent::Lists;
pub(crate) use marks::Marks;
pub use mask::Mask;
pub(crate) use mask::{MaskPart, intersect};
pub(crate) use order::REACH;
pub use order::{Engine, Stage};
pub use output::Output;
pub use request::Request;
pub use reservation::{Feature, Reservation};
pub use rules::LogprobsOf;
pub use sample::{Finish, Logprobs, Sample, Score, Status};
pub use scored::Scored;
pub use search::{Beam, EarlyStopping, Hypothesis, Search, SearchUpdate};
pub use sequence::{Sequence, SequenceUpdate};
pub use state::SamplerState;
pub use stop_strings::{Emitted, StopStrings};
pub(crate) use token_ids::TokenIds;
pub use uniform::{Purpose, seeded_uniform, stream_seed};
