// A tally: bins in workgroup memory that any lane may add to, and the search for the bin in which
// their running sum crosses a goal. Each front lane looks after four neighbouring bins.
//
// A kernel says how many it keeps at once, in `TALLIES`.
// import shared/prefix

const TALLY_BINS = 4u * FRONT_LANES;

var<workgroup> sh_bin_lows: array<atomic<u32>, TALLIES * TALLY_BINS>;
var<workgroup> sh_bin_highs: array<atomic<u32>, TALLIES * TALLY_BINS>;
var<workgroup> sh_crossed_bin: atomic<u32>;
var<workgroup> sh_crossed_rest: array<atomic<u32>, 2>;

// Which of the kernel's tallies, and how many of its bins are in use.
struct Tally {
    ix: u32,
    bins: u32,
}

// A barrier must come before anything is added.
fn clear_tally(lane: u32, tally: Tally) {
    if 4u * lane < tally.bins {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            atomicStore(&sh_bin_lows[tally.ix * TALLY_BINS + 4u * lane + nth], 0u);
            atomicStore(&sh_bin_highs[tally.ix * TALLY_BINS + 4u * lane + nth], 0u);
        }
    }
}

fn add_to_bin(tally: Tally, bin: u32, amount: Wide) {
    let at = tally.ix * TALLY_BINS + bin;
    let low = atomicAdd(&sh_bin_lows[at], amount.low) + amount.low;
    // Whichever lane makes the low word wrap round carries for it.
    let high = amount.high + u32(low < amount.low);
    if high != 0u {
        atomicAdd(&sh_bin_highs[at], high);
    }
}

// Amounts of zero may be for any bin, or none.
fn add_to_bins(tally: Tally, bins: vec4u, amounts: Wide4) {
    let at = tally.ix * TALLY_BINS + bins;
    var highs = amounts.high;
    for (var i = 0u; i < 4u; i++) { // unrolled
        if amounts.low[i] != 0u {
            highs[i] += u32(atomicAdd(&sh_bin_lows[at[i]], amounts.low[i]) + amounts.low[i] < amounts.low[i]);
        }
    }
    if any(highs != vec4(0u)) {
        for (var i = 0u; i < 4u; i++) { // unrolled
            if highs[i] != 0u {
                atomicAdd(&sh_bin_highs[at[i]], highs[i]);
            }
        }
    }
}

// This lane's four bins, and the running sum of all.
struct Tallied {
    amounts: Wide4,
    running: Running,
}

// Waits until every lane has added what it has.
fn sum_up_tally(lane: u32, tally: Tally) -> Tallied {
    workgroupBarrier();
    var amounts: Wide4;
    if 4u * lane < tally.bins {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            amounts.low[nth] = atomicLoad(&sh_bin_lows[tally.ix * TALLY_BINS + 4u * lane + nth]);
            amounts.high[nth] = atomicLoad(&sh_bin_highs[tally.ix * TALLY_BINS + 4u * lane + nth]);
        }
    }
    return Tallied(amounts, running_sum(lane, wide_total(amounts)));
}

// Every lane gets it. If the goal is not below the total, its place is TALLY_BINS.
fn crossed_bin(lane: u32, tallied: Tallied, goal: Wide) -> Crossing {
    if crosses(tallied.running, goal) {
        let crossing = crossing_among(tallied.amounts, tallied.running, goal);
        atomicStore(&sh_crossed_bin, 4u * lane + crossing.place);
        atomicStore(&sh_crossed_rest[0], crossing.rest.low);
        atomicStore(&sh_crossed_rest[1], crossing.rest.high);
    }
    if lane == 0u && !wide_less(goal, tallied.running.total) {
        atomicStore(&sh_crossed_bin, TALLY_BINS);
    }
    workgroupBarrier();
    let rest = Wide(atomicLoad(&sh_crossed_rest[0]), atomicLoad(&sh_crossed_rest[1]));
    return Crossing(atomicLoad(&sh_crossed_bin), rest);
}

// The least shift right that makes `highest` the index of a bin: the bits that it has beyond an index's.
fn shift_into_bins(highest: u32) -> u32 {
    const LAST_BIN = TALLY_BINS - 1u;
    return firstLeadingBit(highest | LAST_BIN) - firstLeadingBit(LAST_BIN);
}
