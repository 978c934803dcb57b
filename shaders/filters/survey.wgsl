// What one workgroup learns about a whole row from its chunks' summaries.
// import shared/ranks
// import shared/weights

var<workgroup> sh_top: atomic<u32>;
var<workgroup> sh_count: atomic<u32>;
var<workgroup> sh_mass: array<atomic<u32>, 2>;
var<workgroup> sh_moment: array<atomic<u32>, 2>;

// One lane calls it, and a barrier must follow.
fn clear_survey() {
    atomicStore(&sh_top, KEY_NONE);
    atomicStore(&sh_count, 0u);
    for (var half = 0u; half < 2u; half++) { // unrolled
        atomicStore(&sh_mass[half], 0u);
        atomicStore(&sh_moment[half], 0u);
    }
}

// The best peaks of this lane's even and of its odd turns over the chunks, at their worst ranks.
// Those before `first` are passed over.
fn best_peaks(lane: u32, peaks: u32, first: Rank) -> array<Rank, 2> {
    var best = array(all_at(KEY_NONE), all_at(KEY_NONE));
    var start = lane;
    loop {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            let chunk = start + nth * LANES;
            let peak = scratch_word(peaks + min(chunk, params.chunks - 1u));
            let counts = (chunk < params.chunks) & !precedes(best_rank_of(peak, chunk), first);
            best[nth % 2u] = rank_if(counts & (peak > best[nth % 2u].key), worst_rank_of(peak, chunk), best[nth % 2u]);
        }
        continuing {
            start += 4u * LANES;
            break if start >= params.chunks;
        }
    }
    return best;
}

// As a `first`, it lets a NaN through.
const ABOVE_NAN = Rank(0xffffffffu, 0u);

fn top_of(best: array<Rank, 2>) -> u32 {
    atomicMax(&sh_top, max(best[0].key, best[1].key));
    return workgroupUniformLoad(&sh_top);
}

// A run is the neighbouring blocks that one lane adds up. This is the log2 of its tokens.
fn run_shift() -> u32 {
    return firstLeadingBit(((params.vocab - 1u) / LANES) | (BLOCK_TOKENS - 1u)) + 1u;
}

// Of some tokens, measured from the top.
struct Weighed {
    mass: Wide,
    moment: Wide,
    count: u32,
}

// Where a pass left its peaks and weights, and whether it left counts and moments.
struct Summaries {
    area: u32,
    peaks: u32,
    weights: u32,
    counted: bool,
    with_moments: bool,
}

fn weigh_run(lane: u32, summaries: Summaries, f: Falloff) -> Weighed {
    var run: Weighed;
    let chunks = 1u << (run_shift() - 6u);
    let end = min((lane + 1u) * chunks, params.chunks);
    for (var chunk = lane * chunks; chunk < end; chunk += 4u) {
        let peaks = four_words(summaries.peaks + chunk);
        let d = distances(f, peaks);
        // A chunk weighs nothing unless its peak is sure to survive `wide_of`, so that a draw
        // which lands in it finds a token there.
        let unit = select(vec4(0.0), exp2(-d), d <= vec4(39.0)) / CHUNK_ONE;
        let mass = unit * vec4f(four_words(summaries.weights + chunk));
        run.mass = wide_add(run.mass, wide_sum(mass));
        if summaries.counted {
            let counts = four_words(summaries.area + params.counts_at + chunk);
            run.count += sum_of(counts);
        }
        if summaries.with_moments {
            let own = unit * vec4f(four_words(summaries.area + params.moments_at + chunk));
            run.moment = wide_add(run.moment, wide_add(wide_sum(own), wide_sum(mass * d)));
        }
    }
    return run;
}

fn add_to_totals(weighed: Weighed) {
    let mass = atomicAdd(&sh_mass[0], weighed.mass.low) + weighed.mass.low;
    atomicAdd(&sh_mass[1], weighed.mass.high + u32(mass < weighed.mass.low));
    let moment = atomicAdd(&sh_moment[0], weighed.moment.low) + weighed.moment.low;
    atomicAdd(&sh_moment[1], weighed.moment.high + u32(moment < weighed.moment.low));
    atomicAdd(&sh_count, weighed.count);
}

// A barrier must come between this and `add_to_totals`.
fn totals_under(top: u32) -> Totals {
    let mass = max(float_of(Wide(atomicLoad(&sh_mass[0]), atomicLoad(&sh_mass[1]))), 1.0);
    let moment = float_of(Wide(atomicLoad(&sh_moment[0]), atomicLoad(&sh_moment[1])));
    // Beside +inf nothing else counts, and each +inf weighs one.
    return Totals(mass, moment / mass, select(atomicLoad(&sh_count), u32(mass + 0.5), top == KEY_INF));
}
