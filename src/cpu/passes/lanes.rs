//! Chunks, and what a pass asks of one.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8};

pub const LANES: usize = 8;

/// Tokens that are skipped or read together. A `u64` has a bit for each.
pub const CHUNK: usize = 64;
pub const VECTORS: usize = CHUNK / LANES;

pub type Chunk = [f32; CHUNK];

/// A chunk in registers.
pub type Vectors<S> = [f32x8<S>; VECTORS];

#[inline(always)]
pub fn load<S: Simd>(simd: S, chunk: &Chunk) -> Vectors<S> {
    let mut vectors = [f32x8::splat(simd, 0.0); VECTORS];
    for (vector, values) in vectors.iter_mut().zip(chunk.as_chunks::<LANES>().0) {
        *vector = f32x8::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
pub fn store<S: Simd>(vectors: Vectors<S>, chunk: &mut Chunk) {
    for (vector, values) in vectors.iter().zip(chunk.as_chunks_mut::<LANES>().0) {
        vector.store_slice(values);
    }
}

/// Beside a NaN it gives either. WebAssembly's `max` must give the NaN, which takes x86 eight instructions.
#[inline(always)]
fn higher_of_four<S: Simd>(a: f32x4<S>, b: f32x4<S>) -> f32x4<S> {
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    return core::arch::wasm32::f32x4_pmax(a.into(), b.into()).simd_into(a.simd);
    #[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
    a.max(b)
}

#[inline(always)]
pub fn higher<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
    if cfg!(not(target_arch = "wasm32")) {
        return a.max(b);
    }
    let ((a_low, a_high), (b_low, b_high)) = (a.split(), b.split());
    higher_of_four(a_low, b_low).combine(higher_of_four(a_high, b_high))
}

#[inline(always)]
pub fn highest_by_lane<S: Simd>([a, b, c, d, e, f, g, h]: Vectors<S>) -> f32x8<S> {
    higher(higher(higher(a, b), higher(c, d)), higher(higher(e, f), higher(g, h)))
}

#[inline(always)]
pub fn sum_by_lane<S: Simd>([a, b, c, d, e, f, g, h]: Vectors<S>) -> f32x8<S> {
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

#[inline(always)]
pub fn highest_lane<S: Simd>(values: f32x8<S>) -> f32 {
    let (low, high): (f32x4<S>, f32x4<S>) = values.split();
    let four = higher_of_four(low, high);
    let two = higher_of_four(four, four.slide::<2>(four));
    higher_of_four(two, two.slide::<1>(two))[0]
}

#[inline(always)]
pub fn sum_of_lanes<S: Simd>(values: f32x8<S>) -> f32 {
    let (low, high): (f32x4<S>, f32x4<S>) = values.split();
    let four = low + high;
    let two = four + four.slide::<2>(four);
    (two + two.slide::<1>(two))[0]
}

macro_rules! comparisons {
    ($($name:ident: $compare:ident),*) => {$(
        /// A bit for each such token.
        #[inline(always)]
        pub fn $name<S: Simd>(vectors: Vectors<S>, bound: f32) -> u64 {
            let mut bits = 0;
            for (nth, vector) in vectors.into_iter().enumerate() {
                bits |= vector.$compare(bound).to_bitmask() << (LANES * nth);
            }
            bits
        }
    )*};
}

comparisons!(at_least: simd_ge, above: simd_gt, equal_to: simd_eq);

#[inline(always)]
pub fn between<S: Simd>(vectors: Vectors<S>, lowest: f32, highest: f32) -> u64 {
    let mut bits = 0;
    for (nth, vector) in vectors.into_iter().enumerate() {
        bits |= (vector.simd_ge(lowest) & vector.simd_le(highest)).to_bitmask() << (LANES * nth);
    }
    bits
}

macro_rules! weights_where {
    ($($name:ident: $compare:ident),*) => {$(
        #[inline(always)]
        pub fn $name<S: Simd>(simd: S, chunk: Vectors<S>, mut weights: Vectors<S>, bound: f32) -> f64 {
            for (weights, logits) in weights.iter_mut().zip(chunk) {
                *weights = logits.$compare(bound).select(*weights, f32x8::splat(simd, 0.0));
            }
            sum_of_lanes(sum_by_lane(weights)).into()
        }
    )*};
}

weights_where!(weight_above: simd_gt, weight_at: simd_eq);

#[inline(always)]
pub fn holds<S: Simd>(chunk: Vectors<S>, logit: f32) -> bool {
    let mut found = chunk[0].simd_eq(logit);
    for logits in &chunk[1..] {
        found |= logits.simd_eq(logit);
    }
    found.any_true()
}

/// The places of a word's set bits, lowest first.
pub struct SetBits(pub u64);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let place = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % CHUNK);
        self.0 &= self.0.wrapping_sub(1);
        place
    }
}
