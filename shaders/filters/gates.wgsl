// A band's end as the quick way sees it. Testing a token against it is one instruction, whose
// result is 0 or 1 and can go straight into a sum.
// import source/registers

// A logit times `gain` plus `offset` is at least 1 if it is kept, and otherwise at most 0.
// `gain` is a power of two, so this is exact however it is rounded or fused.
struct Gate {
    gain: f32,
    offset: f32,
}

fn passes(gate: Gate, values: vec4f) -> vec4f {
    return saturate(fma(values, vec4(gate.gain), vec4(gate.offset)));
}

struct Limit {
    gain: f32,
    // In the blocks before `parted_block`, which keep the last key's ties, and in those after it.
    offset_before: f32,
    offset_after: f32,
    parted_block: u32,
    // That block if the end lies inside it, so that no gate serves there. Otherwise NOWHERE.
    gateless_block: u32,
    // It is not so near zero that the gain would overflow.
    usable: bool,
    // The band reaches under QUICK_FLOOR, where the quick way cannot tell a logit from -inf.
    bottomless: bool,
}

fn limit_of(last: Rank) -> Limit {
    const SMALLEST = 90u << 23u;
    let usable = last.key - (KEY_ZERO - SMALLEST) > 2u * SMALLEST;
    let floor_key = key_of_raw(RAW_QUICK_FLOOR);
    let key = select(KEY_MINUS_ONE, clamp(last.key, floor_key + 1u, KEY_ZERO + (178u << 23u)), usable);
    // The highest logit that is dropped with the key's ties kept, and with them dropped.
    let dropped = values_of(vec2(key - 1u, key).xyxy).xy;
    // No gap between neighbouring floats here is narrower than 2^-24 of their binade.
    let gain = power_of_two(24 + 127 - i32((bits_of_key(key) >> 23u) & 0xffu));
    let kept_ids = min(last.id, LAST_ID - BLOCK_TOKENS) + 1u;
    let block = kept_ids / BLOCK_TOKENS;
    let gateless = select(block, NOWHERE, kept_ids % BLOCK_TOKENS == 0u);
    return Limit(gain, -dropped.x * gain, -dropped.y * gain, block, gateless, usable, last.key <= floor_key);
}

fn gate_in(limit: Limit, chunk: u32) -> Gate {
    return Gate(limit.gain, select(limit.offset_after, limit.offset_before, chunk / WEAVE < limit.parted_block));
}

fn has_gate_in(limit: Limit, chunk: u32) -> bool {
    return chunk / WEAVE != limit.gateless_block;
}
