//! The first pass: each chunk's peak, by which later passes skip it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::lanes::{CHUNK, Chunk, SetBits, VECTORS, above, at_least, highest_lane, load, store, sum_of_lanes};
use super::{Buffer, Row};

/// The highest logit of each chunk of a row.
#[derive(Debug, Default)]
pub struct Peaks {
    /// Padded with -inf to whole chunks.
    values: Buffer<f32>,
    count: usize,
    pub top: f32,
    /// The sum of the logits, which tells for nothing whether some may not be finite.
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
    values[count..].fill(f32::NEG_INFINITY);
    (peaks.top, peaks.checksum) = dispatch!(level, simd => {
        let (mut top, mut sums) = (f32x8::splat(simd, f32::NEG_INFINITY), f32x8::splat(simd, 0.0));
        let spare = &mut [0.0; CHUNK];
        for (index, peak) in values[..count].iter_mut().enumerate() {
            let chunk = row.chunk(simd, index, spare);
            let (mut highest, mut sum) = (load(simd, chunk, 0), load(simd, chunk, 0));
            for nth in 1..VECTORS {
                highest = highest.max(load(simd, chunk, nth));
                sum += load(simd, chunk, nth);
            }
            *peak = highest_lane(highest);
            top = top.max(highest);
            if index < whole {
                sums += sum;
            }
        }
        // Either zero may win among equals, and adding zero makes them one.
        (highest_lane(top) + 0.0, sum_of_lanes(sums))
    });
    peaks.checksum += (whole * CHUNK..row.len()).map(|place| row.get(place)).sum::<f32>();
    peaks.count = count;
    Scanned { level, row, peaks }
}

impl<'a> Scanned<'a> {
    pub fn peak_values(self) -> &'a [f32] {
        &self.peaks.values[..self.peaks.count]
    }

    pub(super) fn peak_groups(self) -> &'a [Chunk] {
        self.peaks.values[..self.peaks.count.next_multiple_of(CHUNK)].as_chunks().0
    }

    /// The chunks whose peak is at least `bound`, which must be above -inf.
    #[inline(always)]
    pub(super) fn reaching<S: Simd>(self, simd: S, bound: f32) -> Reaching<'a, S> {
        Reaching { simd, bound, groups: self.peak_groups(), next_group: 0, found: SetBits(0) }
    }

    /// If so, the peaks mean nothing.
    pub fn has_nan(self) -> bool {
        self.peaks.checksum.is_nan()
            && dispatch!(self.level, simd => {
                let (mut numbers, spare) = (u64::MAX, &mut [0.0; CHUNK]);
                for index in 0..self.row.chunks() {
                    numbers &= at_least(simd, self.row.chunk(simd, index, spare), f32::NEG_INFINITY);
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
            let (mut count, spare) = (0, &mut [0.0; CHUNK]);
            for index in self.reaching(simd, f32::MIN) {
                count += above(simd, self.row.chunk(simd, index, spare), f32::NEG_INFINITY).count_ones();
            }
            count
        })
    }

    /// The place of the first token in rank order.
    pub fn first(self) -> usize {
        dispatch!(self.level, simd => {
            let index = self.reaching(simd, self.peaks.top).next().expect("the top is a peak");
            let tops = at_least(simd, self.row.chunk(simd, index, &mut [0.0; CHUNK]), self.peaks.top);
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
                    for nth in 0..VECTORS {
                        store(load(simd, best, nth).max(load(simd, group, nth)), best, nth);
                    }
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
            self.found = SetBits(at_least(self.simd, self.groups.get(self.next_group)?, self.bound));
            self.next_group += 1;
        }
    }
}
