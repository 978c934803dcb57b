// How a row is divided. Token ids alone decide it, never addresses, so that a result does not
// depend on where the row lies.
//
//   quad   4 neighbouring tokens: one load
//   chunk  16 quads, woven with those of 15 other chunks: one invocation's work
//   tile   64 chunks, so 4,096 neighbouring tokens
//
// The weave makes neighbouring invocations load whole cache lines, and spreads the likely tokens,
// which crowd at low ids, over several chunks.

const CHUNK_QUADS = 16u;
const TILE_QUADS = TILE_CHUNKS * CHUNK_QUADS;

fn quad_of_chunk(chunk: u32, nth: u32) -> u32 {
    return (chunk / WEAVE * CHUNK_QUADS + nth) * WEAVE + chunk % WEAVE;
}

fn chunk_of_quad(quad: u32) -> u32 {
    return quad / (WEAVE * CHUNK_QUADS) * WEAVE + quad % WEAVE;
}

fn nth_in_chunk(quad: u32) -> u32 {
    return quad / WEAVE % CHUNK_QUADS;
}

fn ids_of_quad(quad: u32) -> vec4u {
    return 4u * quad + vec4(0u, 1u, 2u, 3u);
}
