//! Copies the tokens of a band into a list, which is then a shorter row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::lanes::{CHUNK, Chunk, SetBits, above, at_least, equal_to};
use super::{Buffer, Row, Scanned};

/// A stretch of rank order. Equal logits are in the order of their places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub highest: f32,
    /// How many of the tokens at `highest` come before the band.
    pub skipped_ties: u32,
    /// Above -inf.
    pub lowest: f32,
    /// How many of the tokens at `lowest` come before its end.
    pub kept_ties: u32,
}

impl Band {
    pub const ALL: Self = Self::between(f32::MIN, f32::INFINITY);

    pub const fn between(lowest: f32, highest: f32) -> Self {
        Self { highest, skipped_ties: 0, lowest, kept_ties: u32::MAX }
    }

    pub const fn down_to(lowest: f32) -> Self {
        Self::between(lowest, f32::INFINITY)
    }

    /// The members among the next chunk of a row. It counts off the ties that it meets.
    #[inline(always)]
    fn take_members<S: Simd>(&mut self, simd: S, chunk: &Chunk, peak: f32) -> u64 {
        let mut members = at_least(simd, chunk, self.lowest);
        if self.kept_ties != u32::MAX {
            let ties = equal_to(simd, chunk, self.lowest);
            members ^= after_the_first(ties, &mut self.kept_ties);
        }
        if peak > self.highest {
            members &= !above(simd, chunk, self.highest);
        }
        if self.skipped_ties != 0 {
            let ties = equal_to(simd, chunk, self.highest);
            members &= !ties | after_the_first(ties, &mut self.skipped_ties);
        }
        members
    }
}

/// Clears up to `count` of the lowest set bits, and takes them off the count.
#[inline(always)]
fn after_the_first(mut bits: u64, count: &mut u32) -> u64 {
    if bits.count_ones() <= *count {
        *count -= bits.count_ones();
        return 0;
    }
    for _ in 0..std::mem::take(count) {
        bits &= bits - 1;
    }
    bits
}

/// Some logits in the order of their ids, each with a tag: its id, or the bits of its weight.
#[derive(Debug, Default)]
pub struct List {
    /// Padded with -inf to whole chunks.
    logits: Buffer<f32>,
    tags: Buffer<u32>,
    len: usize,
}

impl List {
    pub fn new(vocab: usize) -> Self {
        Self { logits: Buffer::new(vocab), tags: Buffer::new(vocab), len: 0 }
    }

    pub fn logits(&self) -> &[f32] {
        &self.logits[..self.len]
    }

    pub(super) fn chunks(&self) -> &[Chunk] {
        self.logits[..self.len.next_multiple_of(CHUNK)].as_chunks().0
    }

    /// With its padding.
    pub fn row(&self) -> Row<'_> {
        Row::F32(self.chunks().as_flattened())
    }

    /// At least one for each token of [`row`](Self::row).
    pub fn tags(&self) -> &[u32] {
        &self.tags
    }

    /// Lets `write` set the logits and tags of a list of that length.
    pub fn fill(&mut self, len: usize, write: impl FnOnce(&mut [f32], &mut [u32])) {
        write(&mut self.logits[..len], &mut self.tags[..len]);
        self.end_at(len);
    }

    fn end_at(&mut self, len: usize) {
        self.len = len;
        self.logits[len..][..CHUNK].fill(f32::NEG_INFINITY);
    }

    /// Drops the tokens outside `band`.
    pub fn retain(&mut self, level: Level, mut band: Band) {
        let (logits, tags, mut len) = (&mut *self.logits, &mut *self.tags, 0);
        dispatch!(level, simd => {
            for index in 0..self.len.div_ceil(CHUNK) {
                let (chunk, chunk_tags) = (logits.as_chunks().0[index], tags.as_chunks().0[index]);
                let members = band.take_members(simd, &chunk, f32::INFINITY);
                len += pack(simd, members, (&chunk, &chunk_tags), (&mut logits[len..], &mut tags[len..]));
            }
        });
        self.end_at(len);
    }
}

/// Lists the tokens in `band`. Without `tags`, each is tagged with its place.
pub fn gather(from: Scanned<'_>, tags: Option<&[u32]>, mut band: Band, list: &mut List) {
    let (listed_logits, listed_tags, mut len) = (&mut *list.logits, &mut *list.tags, 0);
    dispatch!(from.level, simd => {
        let (peaks, spare) = (from.peak_values(), &mut [0.0; CHUNK]);
        for index in from.reaching(simd, band.lowest) {
            if band.kept_ties == 0 && peaks[index] == band.lowest {
                continue;
            }
            let chunk = from.row.chunk(simd, index, spare);
            let members = band.take_members(simd, chunk, peaks[index]);
            let end = (&mut listed_logits[len..], &mut listed_tags[len..]);
            len += match tags {
                Some(tags) => pack(simd, members, (chunk, &tags.as_chunks().0[index]), end),
                None => pack(simd, members, (chunk, &places_in(index)), end),
            };
        }
    });
    list.end_at(len);
}

#[inline(always)]
fn places_in(chunk: usize) -> [u32; CHUNK] {
    let mut places = [(chunk * CHUNK) as u32; CHUNK];
    for (place, offset) in places.iter_mut().zip(0..) {
        *place += offset;
    }
    places
}

/// Writes a chunk's members side by side, and returns their number. What follows them is overwritten too.
#[inline(always)]
fn pack<S: Simd>(
    #[allow(unused_variables, reason = "only x86 has a better way")] simd: S,
    members: u64,
    (logits, tags): (&Chunk, &[u32; CHUNK]),
    (packed_logits, packed_tags): (&mut [f32], &mut [u32]),
) -> usize {
    let (packed_logits, packed_tags) = (&mut packed_logits[..CHUNK], &mut packed_tags[..CHUNK]);
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = simd.level().as_avx2().filter(|_| members.count_ones() > 1) {
        use bytemuck::cast;

        use super::avx2::packed;
        use super::lanes::LANES;

        let mut len = 0;
        for (nth, members) in members.to_le_bytes().into_iter().enumerate() {
            let logits: [f32; LANES] = cast(packed(avx2, cast(logits.as_chunks::<LANES>().0[nth]), members));
            packed_logits[len..][..LANES].copy_from_slice(&logits);
            packed_tags[len..][..LANES].copy_from_slice(&packed(avx2, tags.as_chunks().0[nth], members));
            len += members.count_ones() as usize;
        }
        return len;
    }
    for (len, place) in SetBits(members).enumerate() {
        (packed_logits[len % CHUNK], packed_tags[len % CHUNK]) = (logits[place], tags[place]);
    }
    members.count_ones() as usize
}
