//! From text to statements, within limits that keep any text from exhausting the stack.

use std::sync::Arc;

use foldhash::HashMap;
use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::{Error, Result, State};

const LONGEST_TEXT: usize = 16 << 20;
/// A token takes about a hundred bytes, and its part of the tree several times that.
const MOST_TOKENS: usize = 2_000_000;
const DEEPEST_NESTING: usize = 100;
/// The parser builds `a + b + c` without recursion, but what it builds is as deep as it is long.
const LONGEST_CHAIN: usize = 10_000;
const MOST_PARAMETERS: usize = 65_535;
const STACK_PER_TOKEN: usize = 32 << 10;

#[derive(Clone)]
pub struct Statement(Arc<Parsed>);

pub(crate) struct Parsed {
    pub tree: ast::Statement,
    /// All that was parsed, of which this statement is `range`.
    source: Arc<str>,
    range: std::ops::Range<usize>,
    pub start: Location,
    tokens: usize,
    parameters: usize,
    /// How often each word stands other than before a dot, in lower case. Kept only if there is a `WITH`.
    mentions: HashMap<String, usize>,
}

impl Statement {
    pub fn text(&self) -> &str {
        &self.0.source[self.0.range.clone()]
    }

    pub fn parameter_count(&self) -> usize {
        self.0.parameters
    }

    /// Whether it changes data or schema.
    pub fn writes(&self) -> bool {
        use ast::Statement::{CreateIndex, CreateTable, Delete, Drop, Insert, Query, Truncate, Update};
        match &self.0.tree {
            Insert(_) | Update(_) | Delete(_) | Truncate(_) | CreateTable(_) | CreateIndex(_) | Drop { .. } => true,
            Query(query) => {
                matches!(*query.body, ast::SetExpr::Insert(_) | ast::SetExpr::Update(_) | ast::SetExpr::Delete(_))
            }
            _ => false,
        }
    }

    /// Whether all that it does is give rows, so that nobody can tell when it ran.
    pub fn is_query(&self) -> bool {
        matches!(self.0.tree, ast::Statement::Query(_)) && !self.writes()
    }

    pub(crate) fn parsed(&self) -> &Parsed {
        &self.0
    }
}

impl Parsed {
    pub fn position(&self, location: Location) -> Option<usize> {
        position(&self.source, location)
    }

    pub fn mentions(&self, name: &str) -> usize {
        self.mentions.get(&name.to_lowercase()).copied().unwrap_or_default()
    }

    /// Runs `body` on a stack that is deep enough for anything made of this statement.
    pub fn with_stack<T>(&self, body: impl FnOnce() -> T) -> T {
        with_stack(self.tokens, body)
    }
}

fn with_stack<T>(tokens: usize, body: impl FnOnce() -> T) -> T {
    let needed = (1 << 20) + STACK_PER_TOKEN * tokens.min(LONGEST_CHAIN);
    stacker::maybe_grow(needed, needed, body)
}

pub fn parse(text: &str) -> Result<Vec<Statement>> {
    let (source, mut rest) = (Arc::<str>::from(text), tokenize(text)?.into_iter());
    let (mut statements, mut offsets) = (Vec::new(), Offsets { text, offset: 0, location: Location::new(1, 1) });
    while rest.len() > 0 {
        let tokens: Vec<_> = rest.by_ref().take_while(|token| token.token != Token::SemiColon).collect();
        let words: Vec<_> = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).collect();
        let (Some(first), Some(last)) = (words.first(), words.last()) else { continue };
        check_chains(&words).map_err(|error| error.at(position(text, first.span.start)))?;
        statements.push(Statement(Arc::new(Parsed {
            source: Arc::clone(&source),
            range: offsets.advance_to(first.span.start)..offsets.advance_to(last.span.end),
            start: first.span.start,
            tokens: words.len(),
            parameters: count_parameters(&words)?,
            mentions: count_mentions(&words),
            tree: parse_whole(text, tokens, Parser::parse_statement)?,
        })));
    }
    Ok(statements)
}

/// For the types and defaults that a collection's validator holds as text.
pub(crate) fn parse_fragment<T>(text: &str, rule: Rule<T>) -> Result<T> {
    let tokens = tokenize(text)?;
    ensure!(tokens.len() <= DEEPEST_NESTING, TOO_COMPLEX, "a default can have at most {DEEPEST_NESTING} tokens");
    parse_whole(text, tokens, rule)
}

type Rule<T> = fn(&mut Parser<'static>) -> std::result::Result<T, ParserError>;

fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    ensure!(text.len() <= LONGEST_TEXT, LIMIT_EXCEEDED, "a text of SQL can have at most {LONGEST_TEXT} bytes");
    ensure!(
        most_tokens(text) <= MOST_TOKENS,
        LIMIT_EXCEEDED,
        "a text of SQL can have at most {MOST_TOKENS} words, signs and spaces: send long values as parameters"
    );
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location();
    tokens.map_err(|error| Error::new(State::SYNTAX, error.message).at(position(text, error.location)))
}

/// An upper bound that needs no memory: a run of letters is at most one token.
fn most_tokens(text: &str) -> usize {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic() || byte >= 0x80;
    let continues = |pair: &[u8]| is_letter(pair[0]) && is_letter(pair[1]) || pair.iter().all(u8::is_ascii_digit);
    text.len() - text.as_bytes().windows(2).filter(|pair| continues(pair)).count()
}

fn parse_whole<T>(text: &str, tokens: Vec<TokenWithSpan>, rule: Rule<T>) -> Result<T> {
    let (count, end) = (tokens.len(), tokens.last().map(|token| token.span.end));
    let mut parser =
        Parser::new(&PostgreSqlDialect {}).with_recursion_limit(DEEPEST_NESTING).with_tokens_with_locations(tokens);
    let parsed = with_stack(count, || {
        let tree = rule(&mut parser)?;
        match parser.peek_token() {
            TokenWithSpan { token: Token::EOF, .. } => Ok(tree),
            more => parser.expected("end of statement", more),
        }
    });
    parsed.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => {
            error!(TOO_COMPLEX, "a statement can nest at most {DEEPEST_NESTING} deep")
        }
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
            let (message, location) = split_location(&message);
            let location = location.or(Some(parser.peek_token().span.start).filter(|next| next.line > 0)).or(end);
            error!(SYNTAX, "syntax error: {message}").at(location.and_then(|location| position(text, location)))
        }
    })
}

/// The parser tells where only in words.
fn split_location(message: &str) -> (&str, Option<Location>) {
    let split = || {
        let (message, place) = message.rsplit_once(" at Line: ")?;
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Some(Location::new(line.parse().ok()?, column.parse().ok()?))))
    };
    split().unwrap_or((message, None))
}

fn check_chains(tokens: &[&TokenWithSpan]) -> Result<()> {
    // Set operators chain across commas, and so are never taken off the count.
    let (mut enclosing, mut chain, mut set_operators) = (Vec::new(), 0, 0);
    for token in tokens {
        chain += 1;
        match &token.token {
            Token::LParen | Token::LBracket => enclosing.push(chain),
            Token::RParen | Token::RBracket => chain = enclosing.pop().unwrap_or(chain),
            Token::Comma => chain = enclosing.last().copied().unwrap_or_default(),
            Token::Word(word) => {
                use Keyword::{EXCEPT, INTERSECT, MINUS, UNION};
                set_operators += usize::from(matches!(word.keyword, UNION | EXCEPT | INTERSECT | MINUS));
            }
            _ => {}
        }
        ensure!(
            chain + set_operators <= LONGEST_CHAIN,
            TOO_COMPLEX,
            "an expression can have at most {LONGEST_CHAIN} tokens"
        );
    }
    Ok(())
}

pub(crate) fn parameter_number(name: &str) -> Result<usize> {
    let number = name.strip_prefix('$').and_then(|digits| digits.parse().ok());
    number
        .filter(|number| (1..=MOST_PARAMETERS).contains(number))
        .ok_or_else(|| error!(UNDEFINED_PARAMETER, "there is no parameter {name}: they are $1 to ${MOST_PARAMETERS}"))
}

fn count_parameters(tokens: &[&TokenWithSpan]) -> Result<usize> {
    tokens.iter().try_fold(0, |most, token| match &token.token {
        Token::Placeholder(name) if name.starts_with('$') => Ok(most.max(parameter_number(name)?)),
        _ => Ok(most),
    })
}

fn count_mentions(tokens: &[&TokenWithSpan]) -> HashMap<String, usize> {
    let mut mentions = HashMap::default();
    if tokens.iter().any(|token| matches!(&token.token, Token::Word(word) if word.keyword == Keyword::WITH)) {
        for (place, token) in tokens.iter().enumerate() {
            if let Token::Word(word) = &token.token
                && tokens.get(place + 1).is_none_or(|next| next.token != Token::Period)
            {
                *mentions.entry(word.value.to_lowercase()).or_default() += 1;
            }
        }
    }
    mentions
}

fn position(text: &str, location: Location) -> Option<usize> {
    let lines_before = text.split_inclusive('\n').take((location.line as usize).checked_sub(1)?);
    Some(lines_before.map(|line| line.chars().count()).sum::<usize>() + location.column as usize)
}

/// Turns ascending locations into offsets in one pass.
struct Offsets<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl Offsets<'_> {
    fn advance_to(&mut self, wanted: Location) -> usize {
        while let Some(next) = self.text[self.offset..].chars().next().filter(|_| self.location < wanted) {
            let Location { line, column } = self.location;
            self.location = if next == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
            self.offset += next.len_utf8();
        }
        self.offset
    }
}
