//! The words that a plan uploads.

use std::ops::Range;

use crate::kernels::records::List;

/// One of a request's long lists.
#[derive(Clone, Copy, Debug)]
pub enum LongList {
    /// At this position, the part with this index.
    Mask(u32, usize),
    Prompt,
    Output,
}

/// Part of one. It stays where it is until the upload is written, so it is copied once.
#[derive(Clone, Debug)]
pub struct Loan {
    pub request: usize,
    pub list: LongList,
    pub words: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Upload {
    own: Vec<u32>,
    /// Each comes after that many of `own`.
    loans: Vec<(usize, Loan)>,
    lent_words: usize,
}

impl Upload {
    pub fn clear(&mut self) {
        self.own.clear();
        self.loans.clear();
        self.lent_words = 0;
    }

    pub fn words(&self) -> usize {
        self.own.len() + self.lent_words
    }

    pub fn push(&mut self, values: &[u32]) -> List {
        let list = self.next_list(values.len());
        self.own.extend_from_slice(values);
        list
    }

    pub fn lend(&mut self, loan: Loan) -> List {
        let list = self.next_list(loan.words.len());
        if !loan.words.is_empty() {
            self.lent_words += loan.words.len();
            self.loans.push((self.own.len(), loan));
        }
        list
    }

    fn next_list(&self, count: usize) -> List {
        List { at: self.words() as u32, count: count as u32 }
    }

    /// Adds zeros, until there are `words` in all.
    pub fn pad_to(&mut self, words: usize) {
        self.own.resize(words - self.lent_words, 0);
    }

    /// One after another they are the whole upload. `lent` finds a loan's words.
    pub fn pieces<'a>(&'a self, lent: impl Fn(&Loan) -> &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        let mut start = 0;
        let loans = self.loans.iter().map(move |(end, loan)| (*end, lent(loan)));
        let loans = loans.chain([(self.own.len(), [].as_slice())]);
        loans.flat_map(move |(end, loan)| [&self.own[std::mem::replace(&mut start, end)..end], loan])
    }
}
