//! The last operator of a change stream. It checks that each event can still be resumed from, and may split large ones.

use std::sync::Arc;

use parking_lot::Mutex;
use skink_query::{Context, Description, Operator, Plan, Row};
use skink_value::{Doc, DocBuf, MAX_DOCUMENT_SIZE, Result, Value, doc, ensure};

use super::follower::Progress;
use super::token::Token;

/// Leaves room for a fragment's own fields and for the reply around it.
const LARGEST_FRAGMENT: usize = MAX_DOCUMENT_SIZE - 1024;

pub struct Delivery {
    input: Plan,
    progress: Arc<Mutex<Progress>>,
    splits_large_events: bool,
    start: Token,
    /// Those still to come, last first, after the one that is the row.
    fragments: Vec<(Token, DocBuf)>,
    fragment: Option<DocBuf>,
}

impl Delivery {
    pub fn new(input: Plan, progress: Arc<Mutex<Progress>>, splits_large_events: bool) -> Self {
        let start = progress.lock().reached;
        Self { input, progress, splits_large_events, start, fragments: Vec::new(), fragment: None }
    }
}

/// Whole fields, in order, as many to a fragment as fit.
fn split(event: &Doc, token: Token) -> Vec<(Token, DocBuf)> {
    let mut bodies = vec![DocBuf::new()];
    for field in event.iter().filter(|field| !field.is_named(b"_id")) {
        let size = field.name().len() + field.payload().len();
        bodies.extend(
            bodies
                .last()
                .filter(|last| !last.is_empty() && last.size() + size > LARGEST_FRAGMENT)
                .map(|_| DocBuf::new()),
        );
        if let Some(last) = bodies.last_mut() {
            last.writer().push_field(field);
        }
    }
    let count = bodies.len();
    let fragment = |(place, body): (usize, DocBuf)| {
        let token = if place + 1 == count { token } else { Token { part: place as u8, ..token } };
        let mut fragment =
            doc! { "_id": token.to_doc(), "splitEvent": doc! { "fragment": place as i32 + 1, "of": count as i32 } };
        fragment.writer().push_all(&body);
        (token, fragment)
    };
    bodies.into_iter().enumerate().map(fragment).collect()
}

impl Operator for Delivery {
    fn advance(&mut self, context: &Context<'_>) -> Result<bool> {
        self.fragment = None;
        if self.fragments.is_empty() {
            if !self.input.advance(context)? {
                return Ok(false);
            }
            let (event, mut progress) = (self.input.row().document, self.progress.lock());
            let keeps_token = event.get("_id").and_then(Value::as_doc) == Some(&progress.reached.to_doc());
            ensure!(
                keeps_token,
                ChangeStreamFatalError,
                "the pipeline changed an event's _id, which is its resume token"
            );
            if !self.splits_large_events || event.size() <= LARGEST_FRAGMENT {
                return Ok(true);
            }
            self.fragments =
                split(event, progress.reached).into_iter().rev().filter(|(token, _)| *token > self.start).collect();
            progress.reached = progress.before_row;
        }
        let Some((token, fragment)) = self.fragments.pop() else { return Ok(false) };
        let mut progress = self.progress.lock();
        (progress.before_row, progress.reached, self.fragment) = (progress.reached, token, Some(fragment));
        Ok(true)
    }

    fn row(&self) -> Row<'_> {
        self.fragment.as_deref().map_or_else(|| self.input.row(), Row::from)
    }

    fn release(&mut self) {
        self.fragment = None;
        self.input.release();
    }

    fn describe(&self) -> Description {
        self.input.describe()
    }
}
