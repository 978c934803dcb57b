//! What another engine's file holds.

use std::sync::Arc;

use super::value::{Field, Value};
use crate::Error;
use crate::api::error::at_most;
use crate::limits::MAX_STOP_TOKENS;

/// The keys and values of a file that are used.
#[derive(Clone, Debug)]
pub struct Entries {
    pub own: Vec<(String, Value)>,
    /// A model's, for the keys that the file lacks.
    pub beneath: Option<Arc<Entries>>,
}

impl Entries {
    /// A key may be in the file and again in an object such as `extra_body`. The later counts.
    pub fn own_field(&self, name: &'static str, vocab: u32) -> Option<Field<'_>> {
        self.own.iter().rfind(|(own, _)| own == name).map(|(_, value)| Field { name, value, vocab })
    }

    pub fn field(&self, name: &'static str, vocab: u32) -> Option<Field<'_>> {
        self.own_field(name, vocab).or_else(|| self.beneath.as_ref()?.field(name, vocab))
    }

    pub fn read<'a, T>(
        &'a self,
        name: &'static str,
        vocab: u32,
        read: impl Fn(Field<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.field(name, vocab).map(read).transpose()
    }

    pub fn is(&self, name: &'static str, value: bool) -> Result<bool, Error> {
        Ok(self.read(name, 0, Field::flag)? == Some(value))
    }

    /// One past the row is never drawn, and so is no mistake.
    pub fn end_tokens(&self, vocab: u32) -> Result<Vec<u32>, Error> {
        let ends = self.read("eos_token_id", u32::MAX, some_tokens)?.unwrap_or_default();
        at_most("entries of eos_token_id", ends.len() as u64, MAX_STOP_TOKENS.into())?;
        Ok(ends.into_iter().filter(|&token| token < vocab).collect())
    }

    /// How many outputs a body asks for.
    pub fn outputs(&self, most: u32) -> Result<u32, Error> {
        let count = self.own_field("n", 0).map(|field| field.whole(1..=most.into(), "")).transpose()?;
        Ok(count.unwrap_or(1) as u32)
    }
}

/// One token, or a list of them.
pub fn some_tokens(field: Field<'_>) -> Result<Vec<u32>, Error> {
    if let Value::List(_) = field.value { field.tokens() } else { field.token().map(|token| vec![token]) }
}
