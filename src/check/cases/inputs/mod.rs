//! Seeded inputs and statistics for the conformance suite. Nothing here knows wgpu.

#[cfg(test)]
mod extremes;
mod random;
mod requests;
mod rows;
mod statistics;

#[cfg(test)]
pub use extremes::extreme_request;
pub use random::Random;
pub use requests::{
    every_route, in_any_order, late_filters, random_request, with_edits, with_late_filters, with_repeats,
};
#[allow(unused_imports, reason = "only the tests and the benchmark use them")]
pub use rows::{RareRow, rare_rows};
pub use rows::{every_shape, model_like, odd_rows, unlucky_for_the_bracket, unlucky_for_the_shortlist};
pub use statistics::fits;
