//! The words that a plan uploads.

use crate::kernels::records::List;

/// Masks and histories stay where they are until the upload is written, so they are copied once.
#[derive(Debug, Default)]
pub struct Upload<'a> {
    own: Vec<u32>,
    /// Each comes after that many of `own`.
    loans: Vec<(usize, &'a [u32])>,
    lent_words: usize,
}

impl<'a> Upload<'a> {
    pub fn with_capacity(words: usize) -> Self {
        Self { own: Vec::with_capacity(words), ..Self::default() }
    }

    pub fn words(&self) -> usize {
        self.own.len() + self.lent_words
    }

    pub fn push(&mut self, values: &[u32]) -> List {
        let list = self.next_list(values);
        self.own.extend_from_slice(values);
        list
    }

    pub fn lend(&mut self, values: &'a [u32]) -> List {
        let list = self.next_list(values);
        if !values.is_empty() {
            self.loans.push((self.own.len(), values));
            self.lent_words += values.len();
        }
        list
    }

    fn next_list(&self, values: &[u32]) -> List {
        List { at: self.words() as u32, count: values.len() as u32 }
    }

    /// Adds zeros, until there are `words` in all.
    pub fn pad_to(&mut self, words: usize) {
        self.own.resize(words - self.lent_words, 0);
    }

    /// One after another they are the whole upload.
    pub fn pieces(&self) -> impl Iterator<Item = &[u32]> {
        let mut start = 0;
        let loans = self.loans.iter().copied().chain([(self.own.len(), [].as_slice())]);
        loans.flat_map(move |(end, loan)| [&self.own[std::mem::replace(&mut start, end)..end], loan])
    }
}
