//! Cuts the input into statements, at each `;` that is outside quotes and comments.

#[derive(Default)]
pub struct Splitter {
    /// The statement so far. Spaces and comments before it are left out.
    pending: String,
    within: Within,
    /// How many lines have ended, and how many had when the statement began.
    lines: usize,
    lines_before: usize,
}

#[derive(Default)]
enum Within {
    #[default]
    Code,
    /// Until this text. In `E'...'` a backslash hides what follows it.
    Quotes {
        end: String,
        has_escapes: bool,
    },
    LineComment,
    /// They nest, to this depth.
    Comment(usize),
}

impl Splitter {
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty() && matches!(self.within, Within::Code)
    }

    /// Takes whole lines. Returns the statements that they complete, each with the number of its first line.
    pub fn feed(&mut self, text: &str) -> Vec<(usize, String)> {
        let mut rest = text.strip_prefix('\u{feff}').filter(|_| self.lines == 0).unwrap_or(text);
        let mut statements = Vec::new();
        while let Some(next) = rest.chars().next() {
            let was_code = matches!(self.within, Within::Code);
            let taken;
            (taken, rest) = rest.split_at(self.step(next, rest));
            let is_filler = next.is_whitespace() || !was_code || matches!(taken, "--" | "/*");
            if was_code && next == ';' {
                statements.extend(self.take());
            } else if !(self.pending.is_empty() && is_filler) {
                if self.pending.is_empty() {
                    self.lines_before = self.lines;
                }
                self.pending += taken;
            }
            self.lines += taken.matches('\n').count();
        }
        statements
    }

    /// The last statement needs no `;`. A comment that never ends is left for the server to refuse.
    pub fn finish(&mut self) -> Option<(usize, String)> {
        if self.pending.is_empty() && matches!(self.within, Within::Comment(_)) {
            self.pending += "/*";
        }
        self.take()
    }

    fn take(&mut self) -> Option<(usize, String)> {
        let statement = std::mem::take(&mut self.pending);
        (!statement.is_empty()).then(|| (self.lines_before + 1, statement.trim_end().to_owned()))
    }

    /// Returns how many bytes of `rest`, which starts with `next`, belong together.
    fn step(&mut self, next: char, rest: &str) -> usize {
        let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
        let quotes = |end: &str, has_escapes| Within::Quotes { end: end.to_owned(), has_escapes };
        let (within, length) = match &self.within {
            Within::Code if rest.starts_with("--") => (Within::LineComment, 2),
            Within::Code if rest.starts_with("/*") => (Within::Comment(1), 2),
            Within::Code if rest.starts_with("E'") || rest.starts_with("e'") => (quotes("'", true), 2),
            Within::Code if matches!(next, '\'' | '"') => (quotes(&rest[..1], false), 1),
            Within::Code if is_in_word(next) => {
                return rest.find(|next| !is_in_word(next) && next != '$').unwrap_or(rest.len());
            }
            Within::Code if next == '$' && rest[1..].trim_start_matches(is_in_word).starts_with('$') => {
                let length = rest.len() - rest[1..].trim_start_matches(is_in_word).len() + 1;
                (quotes(&rest[..length], false), length)
            }
            Within::Quotes { has_escapes: true, .. } if next == '\\' || rest.starts_with("''") => {
                return rest.chars().take(2).map(char::len_utf8).sum();
            }
            Within::Quotes { end, .. } if rest.starts_with(end) => (Within::Code, end.len()),
            Within::LineComment if next == '\n' => (Within::Code, 1),
            Within::Comment(depth) if rest.starts_with("/*") => (Within::Comment(depth + 1), 2),
            Within::Comment(1) if rest.starts_with("*/") => (Within::Code, 2),
            Within::Comment(depth) if rest.starts_with("*/") => (Within::Comment(depth - 1), 2),
            _ => return next.len_utf8(),
        };
        self.within = within;
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let statements = [
            (2, r#"select 'a;''b', "c;d", date'\'"#),
            (2, r"select E'\';''\';', $$;$$, $x$ $$; $x$, $1, a$b$"),
            (3, "select 1 -- ;\n /* ; /* ; */ ; */ + 'é\n;'"),
            (6, "select 2"),
        ];
        let [a, b, c, d] = statements.map(|(_, statement)| statement);
        let (text, mut splitter) =
            (format!("\u{feff}-- first;\r\n{a};{b};;\n/* ; */ {c};\n{d}\n"), Splitter::default());
        let mut found: Vec<_> = text.split_inclusive('\n').flat_map(|line| splitter.feed(line)).collect();
        found.extend(splitter.finish());
        assert_eq!(found, statements.map(|(line, statement)| (line, statement.to_owned())));
    }
}
