// 256 sums in workgroup memory, and the search for where their running total crosses a goal.
// Every cutoff and every draw is one or more of these searches.
// import wide

const SLOTS = 256u;
const GROUP_SLOTS = 16u;

// The point `amount + share * total` on the running total, or its last unit if that is sooner.
struct Goal {
    amount: vec2u,
    share: f32,
}

struct Crossing {
    // The first slot whose running total exceeds the goal, and how far into it the goal lies.
    slot: u32,
    rest: vec2u,
    total: vec2u,
}

var<workgroup> sh_slots: array<atomic<u32>, 2u * SLOTS>;
var<workgroup> sh_groups: array<vec2u, SLOTS / GROUP_SLOTS>;
var<workgroup> sh_crossing: Crossing;

fn tally_set(slot: u32, amount: vec2u) {
    atomicStore(&sh_slots[slot], amount.x);
    atomicStore(&sh_slots[SLOTS + slot], amount.y);
}

fn tally_get(slot: u32) -> vec2u {
    return vec2(atomicLoad(&sh_slots[slot]), atomicLoad(&sh_slots[SLOTS + slot]));
}

fn tally_add(slot: u32, amount: vec2u) {
    let low = atomicAdd(&sh_slots[slot], amount.x) + amount.x;
    atomicAdd(&sh_slots[SLOTS + slot], amount.y + u32(low < amount.x));
}

fn tally_each(wanted: vec4<bool>, slots: vec4u, amounts: Wide4) {
    if wanted.x { tally_add(slots.x, vec2(amounts.low.x, amounts.high.x)); }
    if wanted.y { tally_add(slots.y, vec2(amounts.low.y, amounts.high.y)); }
    if wanted.z { tally_add(slots.z, vec2(amounts.low.z, amounts.high.z)); }
    if wanted.w { tally_add(slots.w, vec2(amounts.low.w, amounts.high.w)); }
}

fn tally_clear(lane: u32) {
    tally_set(lane, vec2(0u));
    tally_set(lane + LANES, vec2(0u));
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
        sh_groups[lane] = sum;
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
        total = wide_add(total, sh_groups[group]);
    }
    var rest = wide_add(goal.amount, wide_of(goal.share * float_of(total)));
    rest = select(wide_sub(total, vec2(1u, 0u)), rest, wide_less(rest, total));

    var slot = 0u;
    for (; slot + GROUP_SLOTS < groups * GROUP_SLOTS; slot += GROUP_SLOTS) {
        let amount = sh_groups[slot / GROUP_SLOTS];
        if wide_less(rest, amount) {
            break;
        }
        rest = wide_sub(rest, amount);
    }
    for (; (slot + 1u) % GROUP_SLOTS != 0u; slot++) {
        let amount = tally_get(slot);
        if wide_less(rest, amount) {
            break;
        }
        rest = wide_sub(rest, amount);
    }
    return Crossing(slot, rest, total);
}
