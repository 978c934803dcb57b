// How a row is divided. Token ids alone decide it, never addresses, so that a result does not
// depend on where the row lies.
//
//   quad   4 neighbouring tokens: one load
//   chunk  16 quads, 64 quads apart: one invocation
//   tile   64 interleaved chunks, so 4,096 neighbouring tokens

const CHUNK_QUADS = 16u;
const TILE_QUADS = TILE_CHUNKS * CHUNK_QUADS;

fn quad_of_chunk(chunk: u32, nth: u32) -> u32 {
    return (chunk / TILE_CHUNKS) * TILE_QUADS + nth * TILE_CHUNKS + chunk % TILE_CHUNKS;
}

fn chunk_of_quad(quad: u32) -> u32 {
    return (quad / TILE_QUADS) * TILE_CHUNKS + quad % TILE_CHUNKS;
}

fn nth_in_chunk(quad: u32) -> u32 {
    return (quad / TILE_CHUNKS) % CHUNK_QUADS;
}

fn ids_of_quad(quad: u32) -> vec4u {
    return 4u * quad + vec4(0u, 1u, 2u, 3u);
}
