// A running sum over the lanes of a workgroup, in two levels: within teams of lanes, then over them.
// import shared/wide

const TEAM_LANES = 8u;
const TEAMS = LANES / TEAM_LANES;

struct Running {
    // Of the lanes before this one, this one's own, and of all.
    before: Wide,
    own: Wide,
    total: Wide,
}

// First each lane's own amount, and then the sum of those before it in its team.
var<workgroup> sh_lane_sums: array<Wide, LANES>;
var<workgroup> sh_team_sums: array<Wide, TEAMS>;

fn sum_up_team(team: u32) {
    var sum = WIDE_ZERO;
    for (var member = team * TEAM_LANES; member < (team + 1u) * TEAM_LANES; member++) {
        let own = sh_lane_sums[member];
        sh_lane_sums[member] = sum;
        sum = wide_add(sum, own);
    }
    sh_team_sums[team] = sum;
}

fn running_sum(lane: u32, own: Wide) -> Running {
    sh_lane_sums[lane] = own;
    workgroupBarrier();
    if lane < TEAMS {
        sum_up_team(lane);
    }
    workgroupBarrier();
    var before_team = WIDE_ZERO;
    var total = WIDE_ZERO;
    for (var team = 0u; team < 16u; team++) { // unrolled
        before_team = wide_if(team == lane / TEAM_LANES, total, before_team);
        // Apple's compiler may move a load from a fixed place above the barrier.
        total = wide_add(total, sh_team_sums[team + params.zero]);
    }
    return Running(wide_add(before_team, sh_lane_sums[lane]), own, total);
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
