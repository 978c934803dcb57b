// A running sum over the lanes of a workgroup, and the search for where it crosses a goal.
// import shared/bindings
// import shared/wide

struct Running {
    // Of the lanes before this one, this one's own, and of all.
    before: Wide,
    own: Wide,
    total: Wide,
}

// Two halves, which the levels use in turn.
var<workgroup> sh_partial: array<Wide, 2u * LANES>;

// Each level joins four neighbouring sets of lanes.
fn running_sum(lane: u32, own: Wide) -> Running {
    var running = Running(WIDE_ZERO, own, own);
    var half = 0u;
    var width = 1u;
    loop {
        sh_partial[half + lane] = running.total;
        workgroupBarrier();
        running.total = WIDE_ZERO;
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            let other = (lane & ~(3u * width)) + nth * width;
            let sum = wide_if(other < LANES, sh_partial[half + other % LANES], WIDE_ZERO);
            running.before = wide_add(running.before, wide_if(other < lane, sum, WIDE_ZERO));
            running.total = wide_add(running.total, sum);
        }
        continuing {
            half = LANES - half;
            width *= 4u;
            break if width >= LANES;
        }
    }
    return running;
}

struct Crossing {
    // The first lane whose running sum exceeds the goal.
    lane: u32,
    // That lane's amount before the goal.
    rest: Wide,
}

var<workgroup> sh_crossing: array<atomic<u32>, 3>;

// A goal past the total stands for the total's last unit. The total must not be zero.
fn crossing_of(lane: u32, running: Running, goal: Wide) -> Crossing {
    let reachable = wide_if(wide_less(goal, running.total), goal, wide_sub(running.total, WIDE_STEP));
    let rest = wide_sub(reachable, running.before);
    if wide_less(rest, running.own) {
        atomicStore(&sh_crossing[0], lane);
        atomicStore(&sh_crossing[1], rest.low);
        atomicStore(&sh_crossing[2], rest.high);
    }
    workgroupBarrier();
    return Crossing(atomicLoad(&sh_crossing[0]), Wide(atomicLoad(&sh_crossing[1]), atomicLoad(&sh_crossing[2])));
}
