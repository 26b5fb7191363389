//! `skink sql`: sends statements to a server one at a time, and prints what each gives.
//!
//! Rows go to standard output, and all else to standard error, so CSV and JSON can be piped. This crate reaches a server
//! only as a client. It is internal to Skink, and its API may change in any release.

mod error;
mod mongo;
mod postgres;
mod print;
mod split;

use std::io::{self, BufRead, BufWriter, IsTerminal};

pub use error::Error;
use error::Result;
pub use print::Format;
use print::Printer;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use split::Splitter;

/// How a column's text is to be understood.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Number,
    Bool,
    Json,
    Text,
}

struct Column {
    name: String,
    kind: Kind,
}

trait Connection {
    /// Gives the printer each value in PostgreSQL's text form, and returns the statement's tag.
    fn run(&mut self, statement: &str, printer: &mut Printer<'_>) -> Result<String>;

    fn is_in_transaction(&self) -> bool;
}

struct Shell {
    connection: Box<dyn Connection>,
    format: Format,
    splitter: Splitter,
}

/// Runs `text`, or else standard input. At a terminal it prompts and outlives errors; otherwise the first one ends it.
pub fn run(uri: &str, text: Option<&str>, format: Format) -> Result<()> {
    let connection: Box<dyn Connection> = match uri.split_once("://") {
        Some(("postgres" | "postgresql", rest)) => Box::new(postgres::Postgres::connect(rest)?),
        Some(("mongodb" | "mongodb+srv", _)) => Box::new(mongo::Mongo::connect(uri)?),
        _ => return Err(Error::new("the URI must start with mongodb://, postgres:// or postgresql://")),
    };
    let mut shell = Shell { connection, format, splitter: Splitter::default() };
    let outcome = match text {
        Some(text) => shell.script(text.as_bytes()),
        None if io::stdin().is_terminal() => shell.prompt(),
        None => shell.script(io::stdin().lock()),
    };
    match outcome {
        Ok(()) if shell.connection.is_in_transaction() => {
            Err(Error::new("the transaction was rolled back, because the input ended before its COMMIT"))
        }
        outcome => outcome,
    }
}

impl Shell {
    fn script(&mut self, mut input: impl BufRead) -> Result<()> {
        let mut line = String::new();
        while input.read_line(&mut line).map_err(|cause| Error::new(format!("cannot read the input: {cause}")))? > 0 {
            self.feed(&std::mem::take(&mut line))?;
        }
        self.splitter.finish().map_or(Ok(()), |(line, statement)| self.execute(line, &statement))
    }

    fn prompt(&mut self) -> Result<()> {
        let mut editor = DefaultEditor::new().map_err(Error::new)?;
        eprintln!("End each statement with ; and leave with \\q or Ctrl-D.");
        loop {
            let prompt = match (self.splitter.is_idle(), self.connection.is_in_transaction()) {
                (false, _) => "  ...> ",
                (true, true) => "skink*> ",
                (true, false) => "skink> ",
            };
            match editor.readline(prompt) {
                Ok(line) if self.splitter.is_idle() && matches!(line.trim(), "\\q" | "exit" | "quit") => return Ok(()),
                Ok(line) => {
                    _ = editor.add_history_entry(&line);
                    if self.splitter.is_idle() {
                        self.splitter = Splitter::default();
                    }
                    match self.feed(&(line + "\n")) {
                        Err(error) if error.is_refusal() => eprintln!("{error}"),
                        outcome => outcome?,
                    }
                }
                Err(ReadlineError::Interrupted) => self.splitter = Splitter::default(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(cause) => return Err(Error::new(cause)),
            }
        }
    }

    fn feed(&mut self, text: &str) -> Result<()> {
        self.splitter.feed(text).into_iter().try_for_each(|(line, statement)| self.execute(line, &statement))
    }

    /// `line` is where in the input the statement starts.
    fn execute(&mut self, line: usize, statement: &str) -> Result<()> {
        let mut output = BufWriter::new(io::stdout().lock());
        let mut printer = Printer::new(self.format, &mut output);
        let tag = self.connection.run(statement, &mut printer).map_err(|error| error.within(statement, line))?;
        printer.finish(&tag)
    }
}
