// A running sum over the front lanes of a workgroup, in two levels: within teams of lanes, then over them.
// import shared/wide

const TEAM_LANES = 16u;
const TEAMS = FRONT_LANES / TEAM_LANES;

struct Running {
    // Of the lanes before this one, this one's own, and of all.
    before: Wide,
    own: Wide,
    total: Wide,
}

// First each lane's own amount, and then the sum of those before it in its team. In eights, which a
// loop takes with one check of its index.
var<workgroup> sh_lane_sums: array<array<Wide, 8>, FRONT_LANES / 8u>;
var<workgroup> sh_team_lows: array<atomic<u32>, TEAMS>;
var<workgroup> sh_team_highs: array<atomic<u32>, TEAMS>;

fn sum_up_team(team: u32) {
    var sum = WIDE_ZERO;
    for (var eight = team * TEAM_LANES / 8u; eight < (team + 1u) * TEAM_LANES / 8u; eight++) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let own = sh_lane_sums[eight][nth];
            sh_lane_sums[eight][nth] = sum;
            sum = wide_add(sum, own);
        }
    }
    atomicStore(&sh_team_lows[team], sum.low);
    atomicStore(&sh_team_highs[team], sum.high);
}

// Any other lane brings nothing, and gets zeros.
fn running_sum(lane: u32, own: Wide) -> Running {
    let own_team = lane / TEAM_LANES;
    if lane < FRONT_LANES {
        sh_lane_sums[lane / 8u][lane % 8u] = own;
    }
    workgroupBarrier();
    if lane < TEAMS {
        sum_up_team(lane);
    }
    workgroupBarrier();
    var running: Running;
    if lane < FRONT_LANES {
        var before_team = WIDE_ZERO;
        for (var team = 0u; team < 8u; team++) { // unrolled
            before_team = wide_if(team == own_team, running.total, before_team);
            let sum = Wide(atomicLoad(&sh_team_lows[team]), atomicLoad(&sh_team_highs[team]));
            running.total = wide_add(running.total, sum);
        }
        running.before = wide_add(before_team, sh_lane_sums[lane / 8u][lane % 8u]);
        running.own = own;
    }
    return running;
}

// Where a running sum first exceeds a goal.
struct Crossing {
    place: u32,
    // How far into that place's amount the goal lies.
    rest: Wide,
}

// Whether the running sum first exceeds the goal in this lane.
fn crosses(running: Running, goal: Wide) -> bool {
    // If the goal lies before the lane, the difference wraps round to a huge one.
    return wide_less(wide_sub(goal, running.before), running.own);
}

// Among the four amounts that make up the own amount of the lane that `crosses`.
fn crossing_among(amounts: Wide4, running: Running, goal: Wide) -> Crossing {
    var crossing = Crossing(0u, wide_sub(goal, running.before));
    for (var place = 0u; place < 3u; place++) { // unrolled
        let goes_on = (crossing.place == place) & !wide_less(crossing.rest, wide_at(amounts, place));
        crossing.place += u32(goes_on);
        crossing.rest = wide_sub(crossing.rest, wide_if(goes_on, wide_at(amounts, place), WIDE_ZERO));
    }
    return crossing;
}

// A goal at or past the total stands for the total's last unit.
fn within_total(goal: Wide, total: Wide) -> Wide {
    return wide_if(wide_less(goal, total), goal, wide_sub(total, WIDE_UNIT));
}
