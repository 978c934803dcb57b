// A pass's loader under guidance, which makes f32 logits of two rows of any type.
// import source/one_model

const QUAD_STRIDE = 1u;

fn load_whole_quad(source: Source, quad: u32, beyond: u32) -> vec4u {
    return load_raw_quad(source, quad + beyond);
}
