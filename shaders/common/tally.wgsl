// 256 sums in workgroup memory, and the search for where their running total crosses a goal.
// Every cutoff and every draw is one or more of these searches.
// import wide

const SLOTS = 256u;
const GROUP_SLOTS = 16u;

// The point `amount + share * total` on the running total, or its last unit if that is sooner.
struct Goal {
    amount: vec2u,
    share: f32,
    // What each item adds, if they are all alike.
    grain: vec2u,
}

fn amount_goal(amount: vec2u) -> Goal {
    return Goal(amount, 0.0, vec2(0u));
}

fn share_goal(share: f32) -> Goal {
    return Goal(vec2(0u), share, vec2(0u));
}

struct Crossing {
    // The first slot whose running total exceeds the goal.
    slot: u32,
    // The slot's amount before the goal.
    rest: vec2u,
    total: vec2u,
    reached: bool,
    // The goal lies in the slot's last item.
    ends_slot: bool,
}

// The slots, then a sum for each group of them.
const ENTRIES = SLOTS + SLOTS / GROUP_SLOTS;

var<workgroup> sh_slots: array<atomic<u32>, 2u * ENTRIES>;
var<workgroup> sh_crossing: Crossing;

fn tally_set(slot: u32, amount: vec2u) {
    atomicStore(&sh_slots[slot], amount.x);
    atomicStore(&sh_slots[ENTRIES + slot], amount.y);
}

fn tally_get(slot: u32) -> vec2u {
    return vec2(atomicLoad(&sh_slots[slot]), atomicLoad(&sh_slots[ENTRIES + slot]));
}

fn tally_add(slot: u32, amount: vec2u) {
    let low = atomicAdd(&sh_slots[slot], amount.x) + amount.x;
    atomicAdd(&sh_slots[ENTRIES + slot], amount.y + u32(low < amount.x));
}

fn tally_clear(lane: u32) {
    for (var i = lane; i < 2u * ENTRIES; i += LANES) {
        atomicStore(&sh_slots[i], 0u);
    }
    workgroupBarrier();
}

// Searches the first `used` slots, rounded up to whole groups.
fn tally_find(lane: u32, used: u32, goal: Goal) -> Crossing {
    workgroupBarrier();
    let groups = (used + GROUP_SLOTS - 1u) / GROUP_SLOTS;
    if lane < groups {
        var sum = vec2(0u);
        for (var i = 0u; i < GROUP_SLOTS; i++) {
            sum = wide_add(sum, tally_get(lane * GROUP_SLOTS + i));
        }
        tally_set(SLOTS + lane, sum);
    }
    workgroupBarrier();
    if lane == 0u {
        sh_crossing = walk_tally(groups, goal);
    }
    return workgroupUniformLoad(&sh_crossing);
}

fn walk_tally(groups: u32, goal: Goal) -> Crossing {
    var total = vec2(0u);
    for (var group = 0u; group < groups; group++) {
        total = wide_add(total, tally_get(SLOTS + group));
    }
    var rest = wide_add(goal.amount, wide_of(goal.share * float_of(total)));
    let reached = wide_less(rest, total);
    rest = select(wide_sub(total, vec2(1u, 0u)), rest, reached);

    // Along the groups, then along the slots of the one that is crossed.
    var entry = SLOTS;
    var amount: vec2u;
    for (var left = select(0u, 2u * GROUP_SLOTS, any(total != vec2(0u))); left != 0u; left--) {
        amount = tally_get(entry);
        if !wide_less(rest, amount) {
            rest = wide_sub(rest, amount);
            entry++;
        } else if entry >= SLOTS {
            entry = (entry - SLOTS) * GROUP_SLOTS;
        } else {
            break;
        }
    }
    return Crossing(entry % SLOTS, rest, total, reached, !wide_less(goal.grain, wide_sub(amount, rest)));
}
