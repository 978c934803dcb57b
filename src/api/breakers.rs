use std::fmt;
use std::sync::{Arc, OnceLock};

use super::error::{Error, at_most};
use super::limits::{MAX_BREAKERS, MAX_PATTERN_LENGTH};

/// The token sequences that end a repetition for DRY.
///
/// Make a set once and give every request a clone. Clones share their memory, and a batch uploads
/// each set once.
///
/// ```
/// use logit_sampler::{Breakers, Request};
///
/// let breakers = Breakers::new([vec![198], vec![25], vec![220, 9]])?;
/// let request = Request::new(0).dry_multiplier(0.8).dry_breakers(breakers.clone());
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Clone)]
pub struct Breakers(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// Sorted, each once.
    pub sequences: Vec<Vec<u32>>,
    /// As the kernels read them, from the first batch on.
    pub packed: OnceLock<Vec<u32>>,
}

impl Breakers {
    /// A set of these sequences of ids.
    ///
    /// # Errors
    ///
    /// If a sequence is empty, or past the [`limits`](super::limits) on their number and length.
    pub fn new(sequences: impl IntoIterator<Item = impl Into<Vec<u32>>>) -> Result<Self, Error> {
        let mut sequences: Vec<Vec<u32>> =
            sequences.into_iter().take(MAX_BREAKERS as usize + 1).map(Into::into).collect();
        at_most("entries of dry_breakers", sequences.len() as u64, MAX_BREAKERS.into())?;
        if let Some(wrong) = sequences.iter().find(|ids| !(1..=MAX_PATTERN_LENGTH as usize).contains(&ids.len())) {
            let expected = format!("from 1 to {MAX_PATTERN_LENGTH} ids long");
            return Err(Error::argument("an entry of dry_breakers", format!("{} ids long", wrong.len()), expected));
        }
        sequences.sort_unstable();
        sequences.dedup();
        Ok(Self(Arc::new(Shared { sequences, packed: OnceLock::new() })))
    }
}

impl PartialEq for Breakers {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.sequences == other.0.sequences
    }
}

impl fmt::Debug for Breakers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Breakers({})", self.0.sequences.len())
    }
}
