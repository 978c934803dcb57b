// The logits as the model left them.
// import keys
// import tiles
// import load

fn raw_keys(start: u32, quad: u32) -> vec4u {
    let keys = keys_of_bits(load_quad(start + 4u * quad, start + params.vocab - 1u));
    return select(vec4(KEY_NONE), keys, ids_of_quad(quad) < vec4(params.vocab));
}
