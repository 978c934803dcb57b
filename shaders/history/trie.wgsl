// A set of token sequences in `words`, which `src/stages/trie.rs` lays out.
// import shared/bindings

// A node is its token, its first child, and twice its children plus one if a sequence ends here.
const NODE_WORDS = 3u;
const ROOT = 0u;

// NOWHERE if no sequence goes on with this token. Children are sorted by token.
fn child_of(trie: u32, node: u32, token: u32) -> u32 {
    var first = words[trie + NODE_WORDS * node + 1u];
    var count = words[trie + NODE_WORDS * node + 2u] / 2u;
    while count > 1u {
        let half = count / 2u;
        first += select(0u, half, words[trie + NODE_WORDS * (first + half)] <= token);
        count -= half;
    }
    return select(NOWHERE, first, count == 1u && words[trie + NODE_WORDS * first] == token);
}

fn ends_sequence(trie: u32, node: u32) -> bool {
    return node != NOWHERE && has(words[trie + NODE_WORDS * node + 2u], 1u);
}
