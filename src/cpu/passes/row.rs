//! Logits of any type, read as chunks of f32.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, mask32x8, u32x8};
use half::f16;

use super::lanes::{CHUNK, Chunk, LANES, VECTORS, load, store};

/// The 16-bit types are held as their bits.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    F32(&'a [f32]),
    F16(&'a [u16]),
    Bf16(&'a [u16]),
}

impl<'a> Row<'a> {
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

    /// Unless it can be read where it is, it is written to `spare`. Past the row's end it is -inf.
    #[inline(always)]
    pub(super) fn chunk<'s, S: Simd>(self, simd: S, index: usize, spare: &'s mut Chunk) -> &'s Chunk
    where
        'a: 's,
    {
        match self {
            Self::F32(logits) => match logits.as_chunks().0.get(index) {
                Some(chunk) => return chunk,
                None => self.pad_last_chunk(spare),
            },
            Self::F16(bits) | Self::Bf16(bits) => match (bits.as_chunks().0.get(index), self) {
                (Some(bits), Self::F16(_)) => widen_f16(simd, bits, spare),
                (Some(bits), _) => widen_bf16(simd, bits, spare),
                (None, _) => self.pad_last_chunk(spare),
            },
        }
        spare
    }

    #[cold]
    fn pad_last_chunk(self, chunk: &mut Chunk) {
        let first = self.len() / CHUNK * CHUNK;
        chunk.fill(f32::NEG_INFINITY);
        match self {
            Self::F32(logits) => chunk[..logits.len() - first].copy_from_slice(&logits[first..]),
            _ => (first..self.len()).for_each(|place| chunk[place - first] = self.get(place)),
        }
    }
}

#[inline(always)]
fn in_upper_halves<S: Simd>(simd: S, bits: &[u16; LANES]) -> u32x8<S> {
    u32x8::from_fn(simd, |lane| u32::from(bits[lane]) << 16)
}

#[inline(always)]
fn widen_bf16<S: Simd>(simd: S, bits: &[u16; CHUNK], chunk: &mut Chunk) {
    for (nth, bits) in bits.as_chunks().0.iter().enumerate() {
        store::<S>(in_upper_halves(simd, bits).bitcast(), chunk, nth);
    }
}

#[inline(always)]
fn widen_f16<S: Simd>(simd: S, bits: &[u16; CHUNK], chunk: &mut Chunk) {
    const SIGN: u32 = 1 << 31;
    const BETWEEN_THE_BIASES: f32 = (1u128 << (127 - 15)) as f32;

    for (nth, bits) in bits.as_chunks().0.iter().enumerate() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if let Some(avx2) = simd.level().as_avx2() {
            store::<S>(super::avx2::widened(avx2, *bits).simd_into(simd), chunk, nth);
            continue;
        }
        let bits = in_upper_halves(simd, bits);
        // With its fields in an f32's places, only the exponent's bias is wrong.
        let size = ((bits & !SIGN) >> 3).bitcast::<f32x8<S>>() * BETWEEN_THE_BIASES;
        let not_finite =
            size.simd_ge(65_536.0).select(u32x8::splat(simd, f32::INFINITY.to_bits()), u32x8::splat(simd, 0));
        store::<S>((size.bitcast::<u32x8<S>>() | not_finite | (bits & SIGN)).bitcast(), chunk, nth);
    }
}

/// Copies a row as f32, with -inf for the tokens that `mask` does not allow.
pub fn copy_allowed(level: Level, row: Row<'_>, mask: Option<&[u32]>, copy: &mut [f32]) {
    let word = |index: usize| u64::from(mask.map_or(u32::MAX, |words| words.get(index).copied().unwrap_or(0)));
    dispatch!(level, simd => {
        let (banned, spare) = (f32x8::splat(simd, f32::NEG_INFINITY), &mut [0.0; CHUNK]);
        for (index, copy) in copy.as_chunks_mut().0[..row.chunks()].iter_mut().enumerate() {
            match word(2 * index) | word(2 * index + 1) << 32 {
                0 => copy.fill(f32::NEG_INFINITY),
                u64::MAX => *copy = *row.chunk(simd, index, spare),
                bits => {
                    let chunk = row.chunk(simd, index, spare);
                    for nth in 0..VECTORS {
                        let allowed = mask32x8::from_bitmask(simd, bits >> (LANES * nth));
                        store(allowed.select(load(simd, chunk, nth), banned), copy, nth);
                    }
                }
            }
        }
    });
}
