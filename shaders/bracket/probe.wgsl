// The tokens from which a bracket is estimated: sixteen neighbours in every 256, which are one
// cache line. Token ids alone say which, and there are as many probed quads as chunks.
// import source/row

const PROBED_ONE_IN = 16u;

fn probed_quad(ix: u32) -> u32 {
    let stretch = ix / 4u;
    // Any hash will do that keeps a row with a period from showing the same phase every time.
    var hash = stretch * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15u)) * 0x85ebca6bu;
    return 4u * (PROBED_ONE_IN * stretch + (hash >> 28u)) + ix % 4u;
}

// The keys of this lane's share of the preview: a probed quad for each front lane, from all over the row.
fn previewed_keys(lane: u32, row: Row, band: Band) -> vec4u {
    var keys = vec4(KEY_NONE);
    if lane < FRONT_LANES {
        keys = within(quad_tokens(row, probed_quad(lane * params.chunks / FRONT_LANES)), band).keys;
    }
    return keys;
}

// A lane waits once for all the loads that it issues together, so it takes this many quads at once.
// Guidance loads two for each.
const PROBE_LOADS = select(5u, 2u, GUIDES);

struct Probed {
    quad: u32,
    // A lane that so much as shifted them would wait for each load in turn. Guidance has to.
    words: vec4u,
}

fn load_probed(row: Row, ix: u32) -> Probed {
    var probed = Probed(probed_quad(ix), vec4(0u));
    if GUIDES {
        probed.words = load_raw_quad(row.source, probed.quad);
    }
    if !GUIDES {
        probed.words = words_of_quad(row.source, probed.quad);
    }
    return probed;
}

// Four tokens, and the bits of their logits.
struct Logits {
    tokens: Tokens,
    bits: vec4u,
}

// The row's last quad is left out unless it is whole.
fn logits_of(row: Row, probed: Probed) -> Logits {
    let raw = select(raw_of_words(row.source, probed.words), probed.words, GUIDES);
    var bits = bits_of_raw(row.source, raw);
    var keys = keys_of_bits(bits);
    if EDITS && row.edited {
        keys = edited_keys(row, open_chunk(row, chunk_of_quad(probed.quad)), nth_in_chunk(probed.quad), raw);
        bits = bits_of_keys(keys);
    }
    return Logits(only(Tokens(keys, ids_of_quad(probed.quad)), vec4(probed.quad < row.quads)), bits);
}
