//! Packs a set of token sequences for `shaders/history/trie.wgsl`.

use crate::kernels::constants::*;

/// The sequences must be sorted, and none empty. Nodes come level by level, so that each one's
/// children lie together.
pub fn pack(sequences: &[Vec<u32>]) -> Vec<u32> {
    // Each node's token, its depth, and the sequences that pass through it.
    let mut nodes = vec![(0, 0, sequences)];
    let mut words = Vec::new();
    let mut next = 0;
    while let Some(&(token, depth, through)) = nodes.get(next) {
        let (ending, longer) = through.split_at(through.partition_point(|ids| ids.len() == depth));
        let first_child = nodes.len();
        nodes.extend(longer.chunk_by(|a, b| a[depth] == b[depth]).map(|alike| (alike[0][depth], depth + 1, alike)));
        let mut node = [0; NODE_WORDS as usize];
        node[NODE_TOKEN as usize] = token;
        node[NODE_FIRST_CHILD as usize] = first_child as u32;
        node[NODE_CHILDREN as usize] =
            (nodes.len() - first_child) as u32 | if ending.is_empty() { 0 } else { NODE_ENDS };
        words.extend(node);
        next += 1;
    }
    words
}
