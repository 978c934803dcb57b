// A set of token sequences in `words`, which `src/stages/trie.rs` lays out.
// import shared/bindings

const ROOT = 0u;

fn node_word(trie: u32, node: u32, word: u32) -> u32 {
    return words[trie + NODE_WORDS * node + word];
}

// NOWHERE if no sequence goes on with this token. Children are sorted by token.
fn child_of(trie: u32, node: u32, token: u32) -> u32 {
    var first = node_word(trie, node, NODE_FIRST_CHILD);
    var count = node_word(trie, node, NODE_CHILDREN) & ~NODE_ENDS;
    while count > 1u {
        let half = count / 2u;
        first += select(0u, half, node_word(trie, first + half, NODE_TOKEN) <= token);
        count -= half;
    }
    return select(NOWHERE, first, count == 1u && node_word(trie, first, NODE_TOKEN) == token);
}

fn ends_sequence(trie: u32, node: u32) -> bool {
    return node != NOWHERE && has(node_word(trie, node, NODE_CHILDREN), NODE_ENDS);
}
