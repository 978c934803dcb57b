//! Finds where rank order first reaches a count or a mass, without sorting.

use super::passes::{
    Band, CHUNK, Heat, LANES, Level, List, Scanned, Split, Weights, gather, gather_weighted, just_above, just_below,
    probe, probed_chunks, split_at,
};

/// With fewer chunks, the peaks save nothing.
const FEWEST_FOLDED: usize = 4;

/// A long row is probed at one vector in this many chunks.
const PROBE_STRIDE: usize = 8;
const TOKENS_PER_PROBE: f64 = (PROBE_STRIDE * CHUNK / LANES) as f64;

/// A shorter row is searched whole.
const FEWEST_PROBES: usize = 16;

/// How far either way the probes' estimate of the tail's mass is trusted.
const PROBE_MARGIN: f64 = 1.2;

/// A band is listed before it is searched, if it holds at most this share of the probes.
const NARROW: f64 = 0.3;

/// A band that holds the first `count` tokens and not many more, unless the row is too short for that.
pub fn around_the_best(from: Scanned<'_>, count: u32, spare: &mut List) -> Option<Band> {
    if from.row.chunks() < (count as usize).max(FEWEST_FOLDED) {
        return None;
    }
    // The k-th best of any tokens bounds the row's, and that of the peaks does so closely.
    let folded = (2 * count as usize).min(from.row.chunks()).next_multiple_of(CHUNK);
    spare.fill(folded, |logits, _| from.fold_peaks(logits));
    let finite = split_at(from.level, spare, false, f32::NEG_INFINITY).above;
    (finite >= count.into()).then(|| Band { kept_ties: count, ..search(from.level, spare, false, count.into()) })
}

/// The first `count` tokens.
pub fn by_count(from: Scanned<'_>, count: u32, spare: &mut List) -> Band {
    gather(from, Band::ALL, spare);
    search(from.level, spare, false, count.into())
}

/// As [`by_mass`], if the tokens down to `lowest` are enough. It is quick where they are few.
pub fn among_the_best(from: Scanned<'_>, weights: &Weights, goal: f64, lowest: f32, spare: &mut List) -> Option<Band> {
    gather_weighted(from, &weights.tokens, (lowest, f32::INFINITY), spare);
    (!spare.logits().is_empty() && mass_of(from.level, spare) >= goal).then(|| search(from.level, spare, true, goal))
}

/// A band that is likely to weigh `goal`, if it is a small part of a long row.
pub fn around_the_nucleus(from: Scanned<'_>, weights: &Weights, heat: Heat, goal: f64) -> Option<Band> {
    // The leading bits of a weight are its bin: four to an octave, up to the top's 1.
    const FRACTION_BITS: u32 = 21;
    const BINS: usize = 512;
    let least_in = |bin: usize| f64::from(f32::from_bits((bin as u32) << FRACTION_BITS));
    let mut counts = [0u32; BINS];
    for chunk in probed_chunks(from.row, PROBE_STRIDE).filter(|_| is_probed(from)) {
        for weight in &weights.tokens[chunk * CHUNK..][..LANES] {
            counts[(weight.to_bits() >> FRACTION_BITS) as usize % BINS] += 1;
        }
    }

    let probes: u32 = counts.iter().sum();
    let (mut tail, mut bin, mut within) = ((weights.mass - goal) / TOKENS_PER_PROBE, 0, probes);
    while tail > 0.0 && within > 0 {
        tail -= f64::from(counts[bin]) * least_in(bin + 1);
        (within, bin) = (within - counts[bin], bin + 1);
    }
    // The fewer probes an estimate rests on, the further it may be off.
    let with_margin = within + 4 * within.isqrt() + 16;
    while within < with_margin && bin > 0 {
        (within, bin) = (within + counts[bin - 1], bin - 1);
    }
    let is_narrow = bin > 0 && f64::from(within) <= NARROW * f64::from(probes);
    is_narrow.then(|| Band::down_to(heat.lowest_reaching(libm::log(least_in(bin))).max(f32::MIN)))
}

fn is_probed(from: Scanned<'_>) -> bool {
    from.row.chunks() >= PROBE_STRIDE * FEWEST_PROBES
}

/// The fewest first tokens that weigh `goal` together, and at least one.
pub fn by_mass(from: Scanned<'_>, weights: &Weights, goal: f64, spare: &mut List) -> Band {
    let goal = goal.max(f64::MIN_POSITIVE);
    let (mut low, mut high) = (f32::MIN, f32::INFINITY);
    if is_probed(from) {
        let tail = weights.mass - goal;
        [low, high] = [tail / PROBE_MARGIN, tail * PROBE_MARGIN].map(|tail| estimate(from, weights, tail, spare));
        // Two searches round differently.
        low = low.min(high);
    }
    let list = |low: f32, high: f32, spare: &mut List| gather_weighted(from, &weights.tokens, (low, high), spare);
    let mut before = list(low, high, spare);
    let (cut_is_above, cut_is_below) = (before >= goal, before + mass_of(from.level, spare) < goal);
    if cut_is_above {
        before = list(just_above(high), f32::INFINITY, spare);
    } else if cut_is_below && low > f32::MIN {
        before = list(f32::MIN, low, spare);
    }
    search(from.level, spare, true, goal - before)
}

/// A logit below which the row may weigh about `tail`. A poor one costs time, and changes no result.
fn estimate(from: Scanned<'_>, weights: &Weights, tail: f64, spare: &mut List) -> f32 {
    probe(from, &weights.tokens, PROBE_STRIDE, spare);
    let probed_mass = mass_of(from.level, spare);
    let head = probed_mass - tail / TOKENS_PER_PROBE;
    search(from.level, spare, true, head).lowest.max(f32::MIN)
}

fn mass_of(level: Level, list: &List) -> f64 {
    split_at(level, list, true, f32::NEG_INFINITY).above
}

/// Quickselect, by weight or by number. It uses the list up. The band holds for the row that the list
/// came from only if the list has all of that row's ties with each of its tokens.
fn search(level: Level, list: &mut List, weighted: bool, goal: f64) -> Band {
    // A goal of nothing still takes a token.
    let mut goal = goal.max(f64::MIN_POSITIVE);
    if list.logits().is_empty() {
        return Band::ALL;
    }
    let mut pivot = median_of_three(list.logits());
    loop {
        let Split { above, tied, ties } = split_at(level, list, weighted, pivot);
        let len = list.logits().len();
        if above >= goal {
            list.retain(level, Band::down_to(just_above(pivot)));
        } else if above + tied >= goal {
            let needed = ((goal - above) / (tied / f64::from(ties))).ceil() as u32;
            return Band { kept_ties: if needed < ties { needed.max(1) } else { u32::MAX }, ..Band::down_to(pivot) };
        } else {
            goal -= above + tied;
            list.retain(level, Band::between(f32::MIN, just_below(pivot)));
        }
        pivot = match list.logits() {
            // The goal is out of reach, if only by rounding.
            [] => return Band::down_to(pivot),
            // No row can make every pivot a poor one, since an f32's range halves only 32 times.
            rest if len > 16 * CHUNK && rest.len() > len - len / 32 => middle_of_the_range(rest),
            rest => median_of_three(rest),
        };
    }
}

fn median_of_three(logits: &[f32]) -> f32 {
    let [a, b, c] = [1, 3, 5].map(|sixths| logits[logits.len() * sixths / 6]);
    a.min(b).max(a.max(b).min(c))
}

/// The value with as many f32s down to the lowest logit as up to the highest.
fn middle_of_the_range(logits: &[f32]) -> f32 {
    // This makes the bits of floats rise with them, and also undoes that.
    let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let keys = logits.iter().map(|logit| ordered(logit.to_bits() as i32));
    let (lowest, highest) = keys.fold((i32::MAX, i32::MIN), |(low, high), key| (low.min(key), high.max(key)));
    f32::from_bits(ordered(lowest.midpoint(highest)) as u32)
}
