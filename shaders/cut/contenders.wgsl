// The contenders are the tokens of the bin that a cut's goal falls in. If each front lane can take one,
// they settle among themselves which is the cutoff.
// import cut/window
// import filters/draw
// import filters/survey

struct Contender {
    place: u32,
    id: u32,
    // First the bits of its distance, in `low`, and then what it adds towards the goal.
    amount: Wide,
}

// In eights, which a loop takes with one check of its index.
var<workgroup> sh_contenders: array<array<Contender, 8>, FRONT_LANES / 8u>;
var<workgroup> sh_collected: atomic<u32>;
// Their highest place and highest id, each followed by the complement of the lowest, so that all are maxima.
var<workgroup> sh_extents: array<atomic<u32>, 4>;
// The place and id of the last token kept.
var<workgroup> sh_cutoff: array<atomic<u32>, 2>;

// A barrier must follow.
fn clear_contenders(lane: u32) {
    if lane < 4u {
        atomicStore(&sh_extents[lane], 0u);
    }
    if lane == 0u {
        atomicStore(&sh_collected, 0u);
    }
}

// Lists those that contend, as far as there is room. `extents` are this lane's, as in `sh_extents`.
fn collect(placed: Placed, contends: vec4<bool>, extents: ptr<function, vec4u>) {
    var at = atomicAdd(&sh_collected, sum_of(vec4u(contends)));
    for (var i = 0u; i < 4u; i++) { // unrolled
        let own = Contender(placed.places[i], placed.ids[i], Wide(bitcast<u32>(placed.distances[i]), 0u));
        *extents = select(*extents, max(*extents, vec4(own.place, ~own.place, own.id, ~own.id)), contends[i]);
        if contends[i] && at < FRONT_LANES {
            sh_contenders[at / 8u][at % 8u] = own;
            at++;
        }
    }
}

fn share_extents(extents: vec4u) {
    if any(extents != vec4(0u)) {
        for (var i = 0u; i < 4u; i++) { // unrolled
            atomicMax(&sh_extents[i], extents[i]);
        }
    }
}

// For when they are too many.
fn window_of_contenders() -> Window {
    let places = Interval(~atomicLoad(&sh_extents[1]), atomicLoad(&sh_extents[0]));
    return later_window(places, Interval(~atomicLoad(&sh_extents[3]), atomicLoad(&sh_extents[2])));
}

// The contenders that come before one.
struct Ahead {
    amount: Wide,
    count: u32,
}

fn ahead_of(mine: Contender, count: u32) -> Ahead {
    var ahead: Ahead;
    for (var eight = unfixed(0u); 8u * eight < count; eight++) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let other = sh_contenders[eight][nth];
            // An equal place is enough for a lower id. No token has the highest place, so this cannot wrap round.
            let leads = other.place < mine.place + u32(other.id < mine.id);
            ahead = Ahead(wide_add(ahead.amount, wide_if(leads, other.amount, WIDE_ZERO)), ahead.count + u32(leads));
        }
    }
    return ahead;
}

// A lane takes each of the `count` contenders, and keeps it if those before it fall short of `rest`.
fn settle_contenders(lane: u32, count: u32, order: Order, rest: Wide, kept: ptr<function, Weighed>) {
    // These fill up the last eight, and come before none.
    var mine = Contender(ANY.highest, LAST_ID, WIDE_ZERO);
    var d = 0.0;
    if lane < count {
        mine = sh_contenders[lane / 8u][lane % 8u];
        d = bitcast<f32>(mine.amount.low);
        mine.amount = wide_of(amounts_of(order, vec4(d)).x);
    }
    if lane < min(count + 7u, FRONT_LANES) {
        sh_contenders[lane / 8u][lane % 8u] = mine;
    }
    workgroupBarrier();
    if lane < count {
        let ahead = ahead_of(mine, count);
        if !wide_less(rest, ahead.amount) {
            add_to_bin(runs(), run_of_block(mine.id / BLOCK_TOKENS), wide_of(exp2(-d)));
            (*kept).count++;
            if order.with_moments {
                (*kept).moment = wide_add((*kept).moment, wide_of(exp2(-d) * d));
            }
            if wide_less(rest, wide_add(ahead.amount, mine.amount)) || ahead.count + 1u == count {
                atomicStore(&sh_cutoff[0], mine.place);
                atomicStore(&sh_cutoff[1], mine.id);
            }
        }
    }
}

// Its key stands for its place: for typical-p, the complement of the bits of its deviation.
fn cutoff() -> Rank {
    return Rank(~atomicLoad(&sh_cutoff[0]), atomicLoad(&sh_cutoff[1]));
}
