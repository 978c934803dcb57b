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

// The gates of a whole row. An end that parts equal logits by id needs two.
struct Gates {
    gain: f32,
    // In the blocks before `parted_block`, which keep the last key's ties, and in those after it.
    offset_before: f32,
    offset_after: f32,
    parted_block: u32,
    // That block if the end lies inside it, so that no gate serves there. Otherwise NOWHERE.
    gateless_block: u32,
    // The end is not so near zero that the gain would overflow.
    usable: bool,
    // The band reaches under QUICK_FLOOR, where the quick way cannot tell a logit from -inf.
    bottomless: bool,
}

fn gates_at(last: Rank) -> Gates {
    let usable = abs_key(last.key) > key_of_power(-37);
    let floor_key = key_of_raw(RAW_QUICK_FLOOR);
    // No peak that the quick way takes is higher.
    let key = select(KEY_MINUS_ONE, clamp(last.key, floor_key + 1u, key_of_power(QUICK_EXPONENT + 1)), usable);
    // No gap between neighbouring floats here is narrower than 2^-24 of the power of two below.
    let gain = power_of_two(24 + EXPONENT_BIAS - exponent_of(bits_of_key(key)));
    // From the highest logit that is dropped with the key's ties kept, and with them dropped. They
    // are pinned, or a compiler would take the gain out again, and need two instructions for a test.
    let offsets = pinned4(-values_of(vec2(key - 1u, key).xyxy) * gain);
    let kept_ids = min(last.id, LAST_ID - BLOCK_TOKENS) + 1u;
    let block = kept_ids / BLOCK_TOKENS;
    let gateless = select(block, NOWHERE, kept_ids % BLOCK_TOKENS == 0u);
    return Gates(gain, offsets.x, offsets.y, block, gateless, usable, last.key <= floor_key);
}

fn gate_in(gates: Gates, chunk: u32) -> Gate {
    return Gate(gates.gain, select(gates.offset_after, gates.offset_before, chunk / WEAVE < gates.parted_block));
}

fn has_gate_in(gates: Gates, chunk: u32) -> bool {
    return gates.usable & (chunk / WEAVE != gates.gateless_block);
}
