/// The tokens that a request allows, as llguidance and xgrammar pack them: bit `id % 32` of word
/// `id / 32`, with 1 for allowed. Ids past the last word are banned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// Words on the host.
    Words(Vec<u32>),
    /// One of the masks in the batch's mask buffer.
    Row(u32),
    /// The tokens that both such a mask and the words allow.
    RowWithin(u32, Vec<u32>),
}

/// A token must be allowed by each part of each mask.
#[derive(Clone, Copy, Debug)]
pub enum MaskPart<'a> {
    Words(&'a [u32]),
    Row(u32),
}

impl MaskPart<'_> {
    /// A request's mask and a position's may each have two, and one is lent.
    pub const MOST: usize = 5;
}

pub fn intersect(words: &mut Vec<u32>, other: &[u32]) {
    words.truncate(other.len());
    words.iter_mut().zip(other).for_each(|(own, theirs)| *own &= theirs);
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

    /// Allows what both it and these words do.
    #[must_use]
    pub fn within(mut self, words: &[u32]) -> Self {
        match &mut self {
            Self::Words(own) | Self::RowWithin(_, own) => intersect(own, words),
            &mut Self::Row(row) => return Self::RowWithin(row, words.to_vec()),
        }
        self
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = MaskPart<'_>> {
        let (first, second) = match self {
            Self::Words(words) => (MaskPart::Words(words), None),
            &Self::Row(row) => (MaskPart::Row(row), None),
            Self::RowWithin(row, words) => (MaskPart::Row(*row), Some(MaskPart::Words(words))),
        };
        [first].into_iter().chain(second)
    }

    /// Of those parts that are on the host, if there are any.
    pub(crate) fn of_all<'a>(parts: impl Iterator<Item = MaskPart<'a>>) -> Option<Self> {
        let mut on_host = parts.filter_map(|part| if let MaskPart::Words(words) = part { Some(words) } else { None });
        let first = Self::Words(on_host.next()?.to_vec());
        Some(on_host.fold(first, Self::within))
    }
}
