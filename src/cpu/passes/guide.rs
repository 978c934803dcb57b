//! Guidance: u + scale × (c − u), where c is a row and u the unconditional one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Row;
use super::lanes::store;

/// Where either logit is infinite the row's own stands, and a NaN in either is a NaN.
pub fn guide(level: Level, own: Row<'_>, unconditional: Row<'_>, scale: f32, guided: &mut [f32]) {
    // The sum is made at a quarter of its size, so that only the product can overflow.
    const LARGEST_QUARTER: f32 = f32::MAX / 4.0;
    dispatch!(level, simd => {
        for (index, guided) in guided.as_chunks_mut().0[..own.chunks()].iter_mut().enumerate() {
            let mut chunk = own.chunk(simd, index);
            for (c, u) in chunk.iter_mut().zip(unconditional.chunk(simd, index)) {
                let lead = *c * 0.25 - u * 0.25;
                let quarter = (u * 0.25 + lead * scale).max(-LARGEST_QUARTER).min(LARGEST_QUARTER);
                *c = lead.abs().simd_le(f32::MAX).select(quarter * 4.0, u.simd_eq(u).select(*c, u));
            }
            store(chunk, guided);
        }
    });
}
