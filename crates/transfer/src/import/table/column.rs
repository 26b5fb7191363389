//! Settles a column's type from all of its cells.
//!
//! Invariant: a column gets a type only if every cell has one meaning in it, and loses nothing. Otherwise it is text.

use bson::{Bson, DateTime};

use crate::import::number::{DecimalMark, Fit, Width};

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    Bool,
    Date,
    Number(DecimalMark, Width),
}

impl Type {
    pub fn convert(self, cell: String) -> Option<Bson> {
        match self {
            Self::Text => Some(Bson::String(cell)),
            Self::Bool => truth(&cell).map(Bson::Boolean),
            Self::Date => instant(&cell).map(Bson::DateTime),
            Self::Number(mark, width) => width.convert(&mark.read(&cell)?.plain),
        }
    }
}

fn truth(cell: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find_map(|(word, truth)| cell.eq_ignore_ascii_case(word).then_some(truth))
}

/// An ISO 8601 day, or a time that has its zone and is no finer than a millisecond.
fn instant(cell: &str) -> Option<DateTime> {
    let instant: jiff::Timestamp = match cell.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => format!("{cell}T00:00:00Z").parse().ok()?,
        [_, _, _, _, b'-', ..] => cell.parse().ok()?,
        _ => return None,
    };
    (instant.subsec_nanosecond() % 1_000_000 == 0).then(|| DateTime::from_millis(instant.as_millisecond()))
}

/// Three numbers with the same mark between them, such as `01/02/2024`, and perhaps a time.
fn resembles_date(cell: &str) -> bool {
    let day = cell.split([' ', 'T']).next().unwrap_or_default();
    ['/', '.', '-'].into_iter().any(|mark| {
        let is_part = |part: &str| matches!(part.len(), 1 | 2 | 4) && part.bytes().all(|byte| byte.is_ascii_digit());
        day.split(mark).count() == 3 && day.split(mark).all(is_part)
    })
}

/// Whether a cell looks like data, and not like a column's name.
pub fn is_value(cell: &str) -> bool {
    resembles_date(cell) || DecimalMark::BOTH.iter().any(|mark| mark.read(cell).is_some())
}

/// Whether all the cells so far can be read in some way.
#[derive(Clone, Default)]
struct Reading {
    /// How many could.
    matches: u64,
    /// The line and the start of the first that could not.
    misfit: Option<(u64, String)>,
}

impl Reading {
    fn add(&mut self, cell: &str, line: u64, fits: impl FnOnce(&str) -> bool) {
        if fits(cell) {
            self.matches += 1;
        } else {
            self.misfit.get_or_insert_with(|| (line, excerpt(cell)));
        }
    }

    fn holds(&self) -> bool {
        self.misfit.is_none()
    }
}

fn excerpt(cell: &str) -> String {
    cell.chars().take(40).collect()
}

/// The cells as numbers, under one decimal mark.
#[derive(Clone)]
struct Numbers {
    reading: Reading,
    fit: Fit,
    has_mark: bool,
    /// The first cell that has a mark or groups.
    punctuated: Option<String>,
}

impl Default for Numbers {
    fn default() -> Self {
        Self { reading: Reading::default(), fit: Fit::ANY, has_mark: false, punctuated: None }
    }
}

#[derive(Clone, Default)]
pub struct Survey {
    cells: u64,
    truths: Reading,
    instants: Reading,
    has_bare_days: bool,
    date_like: Reading,
    /// By [`DecimalMark`].
    numbers: [Numbers; 2],
}

/// The mark that some columns can only be read with, unless others need the other.
pub fn proven_mark(surveys: &[Survey]) -> Option<DecimalMark> {
    let mut marks = surveys.iter().filter_map(Survey::own_mark);
    marks.next().filter(|&first| marks.all(|mark| mark == first))
}

impl Survey {
    pub fn add(&mut self, cell: &str, line: u64) {
        if cell.is_empty() {
            return;
        }
        self.cells += 1;
        self.truths.add(cell, line, |cell| truth(cell).is_some());
        self.instants.add(cell, line, |cell| instant(cell).is_some());
        self.has_bare_days |= cell.len() == "2024-01-02".len();
        self.date_like.add(cell, line, resembles_date);
        for (numbers, mark) in self.numbers.iter_mut().zip(DecimalMark::BOTH) {
            numbers.reading.add(cell, line, |cell| {
                let Some(number) = mark.read(cell) else { return false };
                numbers.fit.narrow(&number.plain);
                numbers.has_mark |= number.has_mark;
                if number.has_mark || number.has_groups {
                    numbers.punctuated.get_or_insert_with(|| excerpt(cell));
                }
                true
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells == 0
    }

    /// Groups alone prove nothing: `192.168.100.200` has them.
    fn own_mark(&self) -> Option<DecimalMark> {
        match self.numbers.each_ref().map(|numbers| (numbers.reading.holds(), numbers.has_mark)) {
            [(true, true), (false, _)] => Some(DecimalMark::Point),
            [(false, _), (true, true)] => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// The type, and its name with the reason for it. `mark` is the file's, which `is_given` if the user named it.
    pub fn decide(&self, mark: Option<DecimalMark>, is_given: bool) -> (Type, String) {
        let text = |reason: &str| (Type::Text, format!("string{reason}"));
        if self.is_empty() {
            return (Type::Text, "empty".into());
        } else if self.truths.holds() {
            return (Type::Bool, "bool".into());
        } else if self.instants.holds() {
            return (Type::Date, if self.has_bare_days { "date, with days at midnight UTC" } else { "date" }.into());
        }
        let own = self.own_mark().filter(|_| !is_given);
        let chosen = own.or(mark);
        let under = |mark: DecimalMark| {
            Some((mark, &self.numbers[mark as usize])).filter(|(_, numbers)| numbers.reading.holds())
        };
        let readable =
            if is_given { chosen.and_then(under) } else { chosen.into_iter().chain(DecimalMark::BOTH).find_map(under) };
        if let Some((mark, numbers)) = readable {
            let how = match &numbers.punctuated {
                None => String::new(),
                Some(_) if is_given || own.is_some() => format!(", with a decimal {}", mark.name()),
                // Another column's mark does not turn groups of digits that might be a code into a number.
                Some(_)
                    if chosen == Some(mark)
                        && self.numbers.iter().any(|numbers| numbers.reading.holds() && numbers.has_mark) =>
                {
                    format!(", with a decimal {} as in other columns", mark.name())
                }
                Some(cell) => {
                    return text(&format!(", as {cell:?} is ambiguous: --decimal point or --decimal comma settles it"));
                }
            };
            return match numbers.fit.smallest() {
                Some(width) => (Type::Number(mark, width), format!("{}{how}", width.name())),
                None => text(", as no type of number holds all its digits"),
            };
        }
        let near_misses =
            [&self.truths, &self.instants].into_iter().chain(self.numbers.iter().map(|numbers| &numbers.reading));
        match near_misses
            .filter_map(|reading| Some((reading.matches, reading.misfit.as_ref()?)))
            .max_by_key(|&(matches, _)| matches)
        {
            _ if self.date_like.holds() => {
                text(", as only ISO 8601 days, and times to the millisecond with a zone, are read as dates")
            }
            Some((matches, (line, cell))) if matches > 0 || cell.contains(char::is_numeric) => {
                text(&format!(", as line {line} has {cell:?}"))
            }
            _ => text(""),
        }
    }
}
