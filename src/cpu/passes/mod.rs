//! The loops over a row, in vectors of eight lanes.
//!
//! Each takes a [`Level`], and is compiled for every instruction set. They add in a fixed order and
//! never fuse a product with a sum, so every set gives the same bits.

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod avx2;
mod buffer;
mod gather;
mod guide;
mod lanes;
mod row;
mod scan;
mod tally;
mod weigh;

pub use buffer::Buffer;
pub use fearless_simd::Level;
pub use gather::{Band, List, gather, gather_weighted, just_above, just_below, probe, probed_chunks};
pub use guide::guide;
pub use lanes::{CHUNK, LANES};
pub use row::{Row, copy_allowed};
pub use scan::{Peaks, Scanned, scan};
pub use tally::{Split, count_before, gap_sums, split_at};
pub use weigh::{Heat, Weights, mass, nearness};
