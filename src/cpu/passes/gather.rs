//! Copies the tokens of a band into a list, which is then a shorter row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, u32x8};

use super::lanes::*;
use super::{Buffer, Row, Scanned};

/// So many members of a chunk are quicker to move one by one.
const FEW: usize = 6;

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

    /// A bit for each member among the next chunk of a row. It counts off the ties that it meets.
    #[inline(always)]
    fn take_members<S: Simd>(&mut self, chunk: Vectors<S>) -> u64 {
        let mut members = match self.highest {
            f32::INFINITY => at_least(chunk, self.lowest),
            highest => between(chunk, self.lowest, highest),
        };
        if self.kept_ties != u32::MAX && holds(chunk, self.lowest) {
            members ^= after_the_first(equal_to(chunk, self.lowest), &mut self.kept_ties);
            if self.kept_ties == 0 {
                (self.lowest, self.kept_ties) = (just_above(self.lowest), u32::MAX);
            }
        }
        if self.skipped_ties != 0 && holds(chunk, self.highest) {
            let ties = equal_to(chunk, self.highest);
            members &= !ties | after_the_first(ties, &mut self.skipped_ties);
        }
        members
    }
}

/// The bound that only higher logits reach. Past +inf that is NaN.
pub fn just_above(logit: f32) -> f32 {
    match logit.next_up() {
        next if next > logit => next,
        f32::INFINITY => f32::NAN,
        // The host has set its processor to take subnormals for zero.
        _ => f32::MIN_POSITIVE,
    }
}

pub fn just_below(logit: f32) -> f32 {
    -just_above(-logit)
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
        let (logits, tags, chunks) = (&mut *self.logits, &mut *self.tags, self.len.div_ceil(CHUNK));
        let len = dispatch!(level, simd => {
            let mut len = 0;
            for index in 0..chunks {
                let (chunk, chunk_tags) = (load(simd, &logits.as_chunks().0[index]), load(simd, &as_floats(tags)[index]));
                let members = band.take_members(chunk);
                len += pack(simd, members, (chunk, chunk_tags), (&mut logits[len..], &mut tags[len..]));
            }
            len
        });
        self.end_at(len);
    }
}

/// Lists the tokens in `band`, each tagged with its place.
pub fn gather(from: Scanned<'_>, mut band: Band, list: &mut List) {
    let (logits, tags) = (&mut *list.logits, &mut *list.tags);
    let len = dispatch!(from.level, simd => {
        let (peaks, mut len) = (from.peak_values(), 0);
        for index in from.reaching(simd, band.lowest) {
            // The band shrinks as its ties run out.
            if peaks[index] >= band.lowest {
                let chunk = from.row.chunk(simd, index);
                let (members, packed) = (band.take_members(chunk), (&mut logits[len..], &mut tags[len..]));
                len += if members.count_ones() <= FEW as u32 {
                    pack_few(members, chunk, index, packed)
                } else {
                    pack(simd, members, (chunk, places_in(simd, index)), packed)
                };
            }
        }
        len
    });
    list.end_at(len);
}

/// Lists the tokens from `lowest` to `highest`, each tagged with its weight. Returns the weight of those above.
pub fn gather_weighted(from: Scanned<'_>, weights: &[f32], (lowest, highest): (f32, f32), list: &mut List) -> f64 {
    let (logits, tags) = (&mut *list.logits, &mut *list.tags);
    let (len, mass_above) = dispatch!(from.level, simd => {
        let (mut len, mut mass_above) = (0, 0.0);
        for index in from.reaching(simd, lowest) {
            let (chunk, weights) = (from.row.chunk(simd, index), load(simd, &weights.as_chunks().0[index]));
            let members = Band::between(lowest, highest).take_members(chunk);
            mass_above += weight_above(simd, chunk, weights, highest);
            len += pack(simd, members, (chunk, weights), (&mut logits[len..], &mut tags[len..]));
        }
        (len, mass_above)
    });
    list.end_at(len);
    mass_above
}

/// One of every `stride` chunks.
pub fn probed_chunks(row: Row<'_>, stride: usize) -> impl ExactSizeIterator<Item = usize> {
    (0..row.len() / (stride * CHUNK)).map(move |probe| probe * stride + probe % stride)
}

/// Lists the first vector of each of those, tagged with its weights.
pub fn probe(from: Scanned<'_>, weights: &[f32], stride: usize, list: &mut List) {
    let chunks = probed_chunks(from.row, stride);
    list.fill(chunks.len() * LANES, |logits, tags| {
        let listed = logits.as_chunks_mut::<LANES>().0.iter_mut().zip(tags.as_chunks_mut::<LANES>().0);
        dispatch!(from.level, simd => {
            for (index, (logits, tags)) in chunks.zip(listed) {
                *logits = *from.row.chunk(simd, index)[0];
                tags.copy_from_slice(bytemuck::cast_slice(&weights[index * CHUNK..][..LANES]));
            }
        });
    });
}

/// Tags travel as the floats that have their bits.
#[inline(always)]
pub(super) fn as_floats(tags: &[u32]) -> &[Chunk] {
    bytemuck::cast_slice::<u32, f32>(tags).as_chunks().0
}

#[inline(always)]
fn places_in<S: Simd>(simd: S, chunk: usize) -> Vectors<S> {
    let mut vectors = [f32x8::splat(simd, 0.0); VECTORS];
    for (nth, places) in vectors.iter_mut().enumerate() {
        *places = (u32x8::from_fn(simd, |lane| (LANES * nth + lane) as u32) + (chunk * CHUNK) as u32).bitcast();
    }
    vectors
}

/// As [`pack`], with their places as tags. It always writes as many, so that no branch has to guess their number.
#[inline(always)]
fn pack_few<S: Simd>(members: u64, chunk: Vectors<S>, index: usize, (logits, tags): (&mut [f32], &mut [u32])) -> usize {
    let (mut values, mut left) = ([0.0; CHUNK], members);
    store(chunk, &mut values);
    for (logit, tag) in logits[..FEW].iter_mut().zip(&mut tags[..FEW]) {
        let place = left.trailing_zeros() as usize % CHUNK;
        (*logit, *tag) = (values[place], (index * CHUNK + place) as u32);
        left &= left.wrapping_sub(1);
    }
    members.count_ones() as usize
}

/// Writes a chunk's members side by side, and returns their number. What follows them is overwritten too.
#[inline(always)]
fn pack<S: Simd>(
    #[allow(unused_variables, reason = "only x86 has a better way")] simd: S,
    members: u64,
    (logits, tags): (Vectors<S>, Vectors<S>),
    (packed_logits, packed_tags): (&mut [f32], &mut [u32]),
) -> usize {
    let packed_logits = &mut packed_logits[..CHUNK];
    let packed_tags: &mut [f32] = bytemuck::cast_slice_mut(&mut packed_tags[..CHUNK]);
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = simd.level().as_avx2() {
        let mut len = 0;
        for (nth, members) in members.to_le_bytes().into_iter().enumerate() {
            packed_logits[len..][..LANES].copy_from_slice(&super::avx2::packed(avx2, *logits[nth], members));
            packed_tags[len..][..LANES].copy_from_slice(&super::avx2::packed(avx2, *tags[nth], members));
            len += members.count_ones() as usize;
        }
        return len;
    }
    for (len, place) in SetBits(members).enumerate() {
        let (nth, lane) = (place / LANES, place % LANES);
        (packed_logits[len % CHUNK], packed_tags[len % CHUNK]) = (logits[nth][lane], tags[nth][lane]);
    }
    members.count_ones() as usize
}
