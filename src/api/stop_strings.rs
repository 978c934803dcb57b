use super::error::{Error, at_most};
use super::limits::MAX_STOP_SEQUENCES;

/// Bytes in one stop string.
const LONGEST: u64 = 1024;

/// Finds stop strings in an output as it streams, however its tokens divide it.
///
/// Keep one for each output, and give it each token's bytes. It holds back whatever may still
/// become a stop string, and any character that is not yet whole.
///
/// ```
/// use logit_sampler::StopStrings;
///
/// let mut stops = StopStrings::new(["Paris"])?;
/// assert_eq!(stops.push(b"It is Pa").text, "It is ");
/// assert_eq!(stops.push(b"u or P").text, "Pau or ");
/// let last = stops.push(b"aris, France");
/// assert_eq!((last.text.as_str(), last.stop), ("", Some(0)));
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StopStrings {
    strings: Vec<String>,
    held: Vec<u8>,
    stop: Option<usize>,
}

/// What a token adds to an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Emitted {
    /// The text that can be shown now. It never holds a stop string, and bytes that are no UTF-8 become U+FFFD.
    pub text: String,
    /// The index of the string that has ended the output. That is the first to be complete or, of
    /// several that end together, the longest. Later tokens add nothing.
    pub stop: Option<usize>,
}

impl StopStrings {
    /// A matcher for these strings, of which there may be none.
    ///
    /// # Errors
    ///
    /// If a string is empty or over 1,024 bytes long, or there are over 256.
    pub fn new(strings: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, Error> {
        let strings: Vec<String> = strings.into_iter().take(MAX_STOP_SEQUENCES as usize + 1).map(Into::into).collect();
        at_most("stop strings", strings.len() as u64, MAX_STOP_SEQUENCES.into())?;
        for string in &strings {
            at_most("bytes of a stop string", string.len() as u64, LONGEST)?;
            if string.is_empty() {
                return Err(Error::argument("a stop string", "empty", "at least one character"));
            }
        }
        Ok(Self { strings, held: Vec::new(), stop: None })
    }

    /// Whether it has no string to look for.
    pub fn is_empty(&self) -> bool {
        self.strings.is_empty()
    }

    /// Takes the bytes of the next token.
    pub fn push(&mut self, token: &[u8]) -> Emitted {
        let token = if self.stop.is_some() { &[] } else { token };
        for &byte in token {
            self.held.push(byte);
            let complete = self.strings.iter().enumerate().filter(|(_, string)| self.held.ends_with(string.as_bytes()));
            if let Some((index, string)) = complete.min_by_key(|(_, string)| std::cmp::Reverse(string.len())) {
                self.held.truncate(self.held.len() - string.len());
                self.stop = Some(index);
                return Emitted { text: self.flush(), stop: self.stop };
            }
        }
        let may_stop =
            |start: &usize| self.strings.iter().any(|string| string.as_bytes().starts_with(&self.held[*start..]));
        let doubtful = (0..self.held.len()).find(may_stop).unwrap_or(self.held.len());
        Emitted { text: self.take(doubtful.min(self.whole_characters())), stop: self.stop }
    }

    /// The text that it still holds, for when the output has ended in another way.
    pub fn flush(&mut self) -> String {
        self.take(self.held.len())
    }

    /// The bytes that it holds, less the start of a character at their end.
    fn whole_characters(&self) -> usize {
        let rest = self.held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = str::from_utf8(rest).is_err_and(|error| error.error_len().is_none());
        self.held.len() - if may_go_on { rest.len() } else { 0 }
    }

    fn take(&mut self, bytes: usize) -> String {
        String::from_utf8_lossy(self.held.drain(..bytes).as_slice()).into_owned()
    }
}
