//! Logits of any type, read as chunks of f32.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, u32x8};
use half::f16;

use super::lanes::{CHUNK, Chunk, LANES, VECTORS, Vectors, load, store};

/// The 16-bit types are held as their bits.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    F32(&'a [f32]),
    F16(&'a [u16]),
    Bf16(&'a [u16]),
}

impl Row<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::F32(logits) => logits.len(),
            Self::F16(bits) | Self::Bf16(bits) => bits.len(),
        }
    }

    pub fn chunks(self) -> usize {
        self.len().div_ceil(CHUNK)
    }

    pub fn get(self, place: usize) -> f32 {
        match self {
            Self::F32(logits) => logits[place],
            Self::F16(bits) => f16::from_bits(bits[place]).to_f32_const(),
            Self::Bf16(bits) => f32::from_bits(u32::from(bits[place]) << 16),
        }
    }

    /// Past the row's end it is -inf.
    #[inline(always)]
    pub(super) fn chunk<S: Simd>(self, simd: S, index: usize) -> Vectors<S> {
        match self {
            _ if index >= self.len() / CHUNK => load(simd, &self.padded_chunk(index)),
            Self::F32(logits) => load(simd, &logits.as_chunks().0[index]),
            Self::F16(bits) => widen_f16(simd, &bits.as_chunks().0[index]),
            Self::Bf16(bits) => widen_bf16(simd, &bits.as_chunks().0[index]),
        }
    }

    #[cold]
    fn padded_chunk(self, index: usize) -> Chunk {
        let (first, mut chunk) = (index * CHUNK, [f32::NEG_INFINITY; CHUNK]);
        (first..self.len()).zip(&mut chunk).for_each(|(place, logit)| *logit = self.get(place));
        chunk
    }
}

#[inline(always)]
fn widen_bf16<S: Simd>(simd: S, bits: &[u16; CHUNK]) -> Vectors<S> {
    let mut vectors = [f32x8::splat(simd, 0.0); VECTORS];
    for (vector, bits) in vectors.iter_mut().zip(bits.as_chunks::<LANES>().0) {
        *vector = (u32x8::from_fn(simd, |lane| bits[lane].into()) << 16).bitcast();
    }
    vectors
}

#[inline(always)]
fn widen_f16<S: Simd>(simd: S, bits: &[u16; CHUNK]) -> Vectors<S> {
    const SIGN: u32 = 1 << 31;
    const BETWEEN_THE_BIASES: f32 = (1u128 << (127 - 15)) as f32;

    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = simd.level().as_avx2() {
        let mut vectors = [f32x8::splat(simd, 0.0); VECTORS];
        for (vector, bits) in vectors.iter_mut().zip(bits.as_chunks().0) {
            *vector = super::avx2::widened(avx2, *bits).simd_into(simd);
        }
        return vectors;
    }
    let (infinity, zero) = (u32x8::splat(simd, f32::INFINITY.to_bits()), u32x8::splat(simd, 0));
    let mut vectors = widen_bf16(simd, bits);
    for vector in &mut vectors {
        let bits: u32x8<S> = vector.bitcast();
        // With its fields in an f32's places, only the exponent's bias is wrong.
        let size = ((bits & !SIGN) >> 3).bitcast::<f32x8<S>>() * BETWEEN_THE_BIASES;
        let not_finite = size.simd_ge(65_536.0).select(infinity, zero);
        *vector = (size.bitcast::<u32x8<S>>() | not_finite | (bits & SIGN)).bitcast();
    }
    vectors
}

/// Copies a row as f32, with -inf for the tokens that `mask` does not allow.
pub fn copy_allowed(level: Level, row: Row<'_>, mask: Option<&[u32]>, copy: &mut [f32]) {
    let word = |index: usize| u64::from(mask.map_or(u32::MAX, |words| words.get(index).copied().unwrap_or(0)));
    dispatch!(level, simd => {
        let banned = f32x8::splat(simd, f32::NEG_INFINITY);
        for (index, copy) in copy.as_chunks_mut().0[..row.chunks()].iter_mut().enumerate() {
            let allowed = word(2 * index) | word(2 * index + 1) << 32;
            let mut chunk = if allowed == 0 { [banned; VECTORS] } else { row.chunk(simd, index) };
            if allowed != u64::MAX {
                for (nth, logits) in chunk.iter_mut().enumerate() {
                    let (word, first_bit) = ((allowed >> (nth / 4 * 32)) as u32, nth % 4 * LANES);
                    let bits = u32x8::from_fn(simd, |lane| 1 << (first_bit + lane));
                    *logits = (bits & word).simd_eq(bits).select(*logits, banned);
                }
            }
            store(chunk, copy);
        }
    });
}
