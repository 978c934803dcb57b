//! The first pass: each chunk's peak, by which later passes skip it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, i16x16};

use super::lanes::*;
use super::{Buffer, Row};

/// The highest logit of each chunk of a row.
#[derive(Debug, Default)]
pub struct Peaks {
    /// Padded with -inf to whole chunks.
    values: Buffer<f32>,
    count: usize,
    pub top: f32,
    /// A sum that is finite only if every logit is, and NaN if any is. Infinities of both signs make it NaN too.
    checksum: f32,
}

impl Peaks {
    pub fn new(vocab: usize) -> Self {
        Self { values: Buffer::new(vocab.div_ceil(CHUNK)), ..Self::default() }
    }
}

/// A row with its peaks.
#[derive(Clone, Copy)]
pub struct Scanned<'a> {
    pub level: Level,
    pub row: Row<'a>,
    pub peaks: &'a Peaks,
}

pub fn scan<'a>(level: Level, row: Row<'a>, peaks: &'a mut Peaks) -> Scanned<'a> {
    let (count, whole) = (row.chunks(), row.len() / CHUNK);
    let values = &mut peaks.values[..count.next_multiple_of(CHUNK)];
    let mut checksum = match row {
        Row::F32(logits) => scan_f32(level, logits.as_chunks().0, values),
        Row::F16(bits) => scan_16(level, bits.as_chunks().0, |bits| Row::F16(bits), values),
        Row::Bf16(bits) => scan_16(level, bits.as_chunks().0, |bits| Row::Bf16(bits), values),
    };
    values[whole..].fill(f32::NEG_INFINITY);
    for logit in (whole * CHUNK..row.len()).map(|place| row.get(place)) {
        (values[whole], checksum) = (values[whole].max(logit), checksum + logit);
    }
    let top = dispatch!(level, simd => {
        let mut top = f32x8::splat(simd, f32::NEG_INFINITY);
        for group in values.as_chunks().0 {
            top = higher(top, highest_by_lane(load(simd, group)));
        }
        highest_lane(top)
    });
    // Either zero may win among equals, and adding zero makes them one.
    (peaks.top, peaks.checksum, peaks.count) = (top + 0.0, checksum, count);
    Scanned { level, row, peaks }
}

/// Returns the sum of the logits.
fn scan_f32(level: Level, chunks: &[Chunk], peaks: &mut [f32]) -> f32 {
    dispatch!(level, simd => {
        let mut sums = f32x8::splat(simd, 0.0);
        for (chunk, peak) in chunks.iter().zip(peaks) {
            let chunk = load(simd, chunk);
            *peak = highest_lane(highest_by_lane(chunk));
            sums += sum_by_lane(chunk);
        }
        sum_of_lanes(sums)
    })
}

/// Compares the logits as integers, sixteen at a time. Returns the sum of the highest and the lowest.
fn scan_16(level: Level, chunks: &[[u16; CHUNK]], as_row: fn(&[u16]) -> Row<'_>, peaks: &mut [f32]) -> f32 {
    // This makes the bits of floats rise with them, and also undoes that. NaNs lie past the infinities.
    let ordered = |bits: i16| bits ^ ((bits >> 15) & i16::MAX);
    let extremes = dispatch!(level, simd => {
        let (mut lowest, mut highest) = (i16x16::splat(simd, 0), 0);
        for (chunks, peaks) in chunks.chunks(CHUNK).zip(peaks.as_chunks_mut().0) {
            let mut best_keys = [0; CHUNK];
            for (chunk, best_key) in chunks.iter().zip(&mut best_keys) {
                let mut best = i16x16::splat(simd, i16::MIN);
                for bits in bytemuck::cast_slice::<u16, i16>(chunk).chunks_exact(16) {
                    let bits = i16x16::from_slice(simd, bits);
                    let keys = bits ^ ((bits >> 15) & i16::MAX);
                    (best, lowest) = (best.max(keys), lowest.min(keys));
                }
                *best_key = best.into_iter().fold(i16::MIN, i16::max);
            }
            highest = best_keys.into_iter().fold(highest, i16::max);
            store(as_row(&best_keys.map(|key| ordered(key) as u16)).chunk(simd, 0), peaks);
        }
        [lowest.into_iter().fold(0, i16::min), highest].map(|key| ordered(key) as u16)
    });
    as_row(&extremes).get(0) + as_row(&extremes).get(1)
}

impl<'a> Scanned<'a> {
    pub fn peak_values(self) -> &'a [f32] {
        &self.peaks.values[..self.peaks.count]
    }

    pub(super) fn peak_groups(self) -> &'a [Chunk] {
        self.peaks.values[..self.peaks.count.next_multiple_of(CHUNK)].as_chunks().0
    }

    /// The chunks whose peak is at least `bound`. Down to -inf, some past the row's end are among them.
    #[inline(always)]
    pub(super) fn reaching<S: Simd>(self, simd: S, bound: f32) -> Reaching<'a, S> {
        Reaching { simd, bound, groups: self.peak_groups(), next_group: 0, found: SetBits(0) }
    }

    /// If so, the peaks mean nothing.
    pub fn has_nan(self) -> bool {
        self.peaks.checksum.is_nan()
            && dispatch!(self.level, simd => {
                let mut numbers = u64::MAX;
                for index in 0..self.row.chunks() {
                    numbers &= at_least(self.row.chunk(simd, index), f32::NEG_INFINITY);
                }
                numbers != u64::MAX
            })
    }

    /// The tokens that are not -inf.
    pub fn count(self) -> u32 {
        if self.peaks.checksum.is_finite() {
            return self.row.len() as u32;
        }
        dispatch!(self.level, simd => {
            let mut count = 0;
            for index in self.reaching(simd, f32::MIN) {
                count += above(self.row.chunk(simd, index), f32::NEG_INFINITY).count_ones();
            }
            count
        })
    }

    /// The place of the first token in rank order.
    pub fn first(self) -> usize {
        dispatch!(self.level, simd => {
            let index = self.reaching(simd, self.peaks.top).next().expect("the top is a peak");
            let tops = at_least(self.row.chunk(simd, index), self.peaks.top);
            index * CHUNK + tops.trailing_zeros() as usize
        })
    }

    /// Fills whole chunks with logits of as many different tokens, each the best of some peaks.
    pub fn fold_peaks(self, folded: &mut [f32]) {
        folded.fill(f32::NEG_INFINITY);
        let folded: &mut [Chunk] = folded.as_chunks_mut().0;
        dispatch!(self.level, simd => {
            for groups in self.peak_groups().chunks(folded.len()) {
                for (group, best) in groups.iter().zip(&mut *folded) {
                    let mut vectors = load(simd, best);
                    for (best, peaks) in vectors.iter_mut().zip(load(simd, group)) {
                        *best = higher(*best, peaks);
                    }
                    store(vectors, best);
                }
            }
        });
    }
}

pub struct Reaching<'a, S> {
    simd: S,
    bound: f32,
    groups: &'a [Chunk],
    next_group: usize,
    found: SetBits,
}

impl<S: Simd> Iterator for Reaching<'_, S> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        loop {
            if let Some(place) = self.found.next() {
                return Some((self.next_group - 1) * CHUNK + place);
            }
            self.found = SetBits(at_least(load(self.simd, self.groups.get(self.next_group)?), self.bound));
            self.next_group += 1;
        }
    }
}
