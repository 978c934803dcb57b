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
var<workgroup> sh_partial: array<vec2u, 2u * LANES>;

// Each level joins two neighbouring sets of lanes.
fn running_sum(lane: u32, own: Wide) -> Running {
    var running = Running(WIDE_ZERO, own, own);
    var half = 0u;
    var width = 1u;
    loop {
        sh_partial[half + lane] = vec2(running.total.low, running.total.high);
        workgroupBarrier();
        let other = sh_partial[half + (lane ^ width)];
        running.before = wide_add(running.before, wide_if(has(lane, width), Wide(other.x, other.y), WIDE_ZERO));
        running.total = wide_add(running.total, Wide(other.x, other.y));
        continuing {
            half = LANES - half;
            width *= 2u;
            break if width == LANES;
        }
    }
    // The next call starts in the half that this one ended in.
    workgroupBarrier();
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
