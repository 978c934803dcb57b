// Rank order: the higher key first, then the lower id. Every filter keeps one band of it.
// import shared/keys
// import shared/tiles

const LAST_ID = 0xffffffffu;
const FIRST_RANK = Rank(KEY_INF, 0u);
// Every token that is neither NaN nor -inf.
const WHOLE_ROW = Band(FIRST_RANK, Rank(KEY_LOWEST, LAST_ID));
// The last rank of a band that holds nothing.
const BEFORE_ALL = Rank(KEY_INF + 1u, LAST_ID);

struct Tokens {
    keys: vec4u,
    ids: vec4u,
}

// The last rank that holds this key.
fn all_at(key: u32) -> Rank {
    return Rank(key, LAST_ID);
}

fn precedes(a: Rank, b: Rank) -> bool {
    return (a.key > b.key) | ((a.key == b.key) & (a.id < b.id));
}

fn rank_if(condition: bool, then: Rank, otherwise: Rank) -> Rank {
    return Rank(select(otherwise.key, then.key, condition), select(otherwise.id, then.id, condition));
}

fn earlier(a: Rank, b: Rank) -> Rank {
    return rank_if(precedes(a, b), a, b);
}

fn later(a: Rank, b: Rank) -> Rank {
    return rank_if(precedes(a, b), b, a);
}

fn overlap(a: Band, b: Band) -> Band {
    return Band(later(a.first, b.first), earlier(a.last, b.last));
}

// The narrowest band that holds both.
fn hull(a: Band, b: Band) -> Band {
    return Band(earlier(a.first, b.first), later(a.last, b.last));
}

fn contains(outer: Band, inner: Band) -> bool {
    return !precedes(inner.first, outer.first) & !precedes(outer.last, inner.last);
}

// The id only decides whether an equal key is enough. KEY_NONE precedes nothing.
fn each_precedes(tokens: Tokens, rank: Rank) -> vec4<bool> {
    return tokens.keys > select(vec4(rank.key), vec4(max(rank.key, 1u) - 1u), tokens.ids < vec4(rank.id));
}

fn each_reaches(tokens: Tokens, last: Rank) -> vec4<bool> {
    return tokens.keys >= select(vec4(last.key + 1u), vec4(last.key), tokens.ids <= vec4(last.id));
}

fn each_in(tokens: Tokens, band: Band) -> vec4<bool> {
    return each_reaches(tokens, band.last) & !each_precedes(tokens, band.first);
}

// The tokens, with KEY_NONE for each that is not wanted.
fn only(tokens: Tokens, wanted: vec4<bool>) -> Tokens {
    return Tokens(select(vec4(KEY_NONE), tokens.keys, wanted), tokens.ids);
}

fn within(tokens: Tokens, band: Band) -> Tokens {
    return only(tokens, each_in(tokens, band));
}

// A chunk's peak is only a key. These are the best and the worst rank that its token can have.
fn best_rank_of(peak: u32, chunk: u32) -> Rank {
    return Rank(peak, chunk / WEAVE * BLOCK_TOKENS);
}

fn worst_rank_of(peak: u32, chunk: u32) -> Rank {
    return Rank(peak, ids_of_quad(quad_of_chunk(chunk, CHUNK_QUADS - 1u)).w);
}

fn may_reach(peak: u32, chunk: u32, last: Rank) -> bool {
    return !precedes(last, best_rank_of(peak, chunk));
}
