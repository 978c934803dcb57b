/// The tokens that a request allows, as llguidance and xgrammar pack them: bit `id % 32` of word
/// `id / 32`, with 1 for allowed. Ids past the last word are banned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// Words on the host.
    Words(Vec<u32>),
    /// One of the masks in the batch's mask buffer.
    Row(u32),
}

impl Mask {
    /// Allows just these tokens. Ids from [`MAX_VOCAB`](crate::limits::MAX_VOCAB) on are in no
    /// vocabulary, and are left out.
    pub fn allowing(tokens: impl IntoIterator<Item = u32>) -> Self {
        let mut words = Vec::new();
        for token in tokens.into_iter().filter(|&token| token < crate::limits::MAX_VOCAB) {
            let word = token as usize / 32;
            words.resize(words.len().max(word + 1), 0);
            words[word] |= 1 << (token % 32);
        }
        Self::Words(words)
    }
}
