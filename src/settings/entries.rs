//! What another engine's file holds.

use super::value::{Field, Value};
use crate::Error;

/// The keys and values of a file that are used.
#[derive(Clone, Debug)]
pub struct Entries(pub Vec<(String, Value)>);

impl Entries {
    /// Of a key that comes twice it is the last, as the engines' own parsers have it.
    pub fn field(&self, name: &'static str, vocab: u32) -> Option<Field<'_>> {
        self.0.iter().rfind(|(own, _)| own == name).map(|(_, value)| Field { name, value, vocab })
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
}

/// One token, or a list of them.
pub fn some_tokens(field: Field<'_>) -> Result<Vec<u32>, Error> {
    if let Value::List(_) = field.value { field.tokens() } else { field.token().map(|token| vec![token]) }
}
