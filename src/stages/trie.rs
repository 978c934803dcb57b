//! Packs a set of token sequences for `shaders/history/trie.wgsl`.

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
        words.extend([
            token,
            first_child as u32,
            2 * (nodes.len() - first_child) as u32 + u32::from(!ending.is_empty()),
        ]);
        next += 1;
    }
    words
}
