// How a row is divided. Token ids alone decide it, never addresses, so that a result does not
// depend on where the row lies.
//
//   quad   4 neighbouring tokens: one load
//   block  512 neighbouring tokens: a quad for each lane of a workgroup
//   chunk  every eighth quad of a block, so 64 tokens: what one invocation holds in registers
//
// The weave makes eight neighbouring invocations load whole cache lines, and spreads the likely
// tokens, which crowd at low ids, over several chunks.
// import shared/bindings

const CHUNK_QUADS = 16u;
const ALL_QUADS = 0xffffu;
const BLOCK_QUADS = WEAVE * CHUNK_QUADS;

fn quad_of_chunk(chunk: u32, nth: u32) -> u32 {
    return (chunk / WEAVE * CHUNK_QUADS + nth) * WEAVE + chunk % WEAVE;
}

fn chunk_of_quad(quad: u32) -> u32 {
    return quad / BLOCK_QUADS * WEAVE + quad % WEAVE;
}

fn nth_in_chunk(quad: u32) -> u32 {
    return quad / WEAVE % CHUNK_QUADS;
}

fn ids_of_quad(quad: u32) -> vec4u {
    return 4u * quad + vec4(0u, 1u, 2u, 3u);
}

// The chunks of one invocation of a pass over the row: `first`, `first + WEAVE` and so on.
struct Share {
    first: u32,
    end: u32,
}

fn share_of(invocation: u32) -> Share {
    let first = invocation / WEAVE * params.chunks_each * WEAVE + invocation % WEAVE;
    return Share(first, min(first + params.chunks_each * WEAVE, params.chunks));
}
