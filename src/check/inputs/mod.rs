//! Seeded inputs and statistics for the conformance suite. Nothing here knows wgpu.

mod random;
mod requests;
mod rows;
mod statistics;

pub use random::Random;
#[cfg(test)]
pub use requests::with_late_filters;
pub use requests::{every_route, late_filters, random_request, with_edits};
pub use rows::{every_shape, model_like, odd_rows, unlucky_for_the_shortlist};
pub use statistics::fits;
