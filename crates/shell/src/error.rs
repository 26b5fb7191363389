//! Failures, as sentences for the user, with the place in a statement that the server points at.

use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

use crate::print::visible;

/// How many characters of a long line are shown on each side of the place.
const CONTEXT: usize = 60;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    message: String,
    /// The server refused one statement, and will take the next.
    is_refusal: bool,
    /// In characters, from 1.
    position: Option<usize>,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), is_refusal: false, position: None }
    }

    pub(crate) fn refusal(state: &str, message: &str, position: Option<usize>) -> Self {
        Self { message: format!("{} (SQLSTATE {state})", visible(message)), is_refusal: true, position }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    /// Adds the line that the position is in, and a mark beneath it.
    pub(crate) fn within(mut self, statement: &str, first_line: usize) -> Self {
        let Some(position) = self.position else { return self };
        let offset = statement.char_indices().nth(position.saturating_sub(1)).map_or(statement.len(), |(at, _)| at);
        let (before, after) = statement.split_at(offset);
        let number = first_line + before.matches('\n').count();
        let before: Vec<char> = before.chars().rev().take_while(|&next| next != '\n').take(CONTEXT).collect();
        let after: String = after.chars().take_while(|next| !matches!(next, '\r' | '\n')).take(CONTEXT).collect();
        let shown = |text: String| visible(&text.replace('\t', " "));
        let lead = format!("LINE {number}: {}", shown(before.into_iter().rev().collect()));
        self.message += &format!("\n{lead}{}\n{}^", shown(after), " ".repeat(lead.width()));
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(cause)
    }
}
