//! What callers see, and the rules that their values must meet. It imports nothing else of the crate.

mod breakers;
mod collections;
mod draft;
pub(crate) mod error;
pub(crate) mod layout;
mod lent;
pub mod limits;
mod mask;
mod order;
mod output;
mod request;
mod reservation;
mod rules;
mod sample;
mod scored;
mod sequence;
mod token_ids;
pub(crate) mod uniform;
pub(crate) mod validate;

pub use breakers::Breakers;
pub(crate) use collections::{Marks, SmallMap, sorted_by_number};
pub use draft::Draft;
pub use error::Error;
pub use layout::{Dtype, Layout};
pub use lent::Lent;
pub(crate) use lent::Lists;
pub use mask::Mask;
pub use order::{Engine, Stage};
pub use output::Output;
pub use request::Request;
pub use reservation::{Feature, Reservation};
pub use sample::{Finish, Logprobs, Sample, Score, Status};
pub use scored::Scored;
pub use sequence::{Sequence, SequenceUpdate};
pub(crate) use token_ids::TokenIds;
pub use uniform::{Purpose, seeded_uniform, stream_seed};
