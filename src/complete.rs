//! Tab: names, methods and options in code, and columns, symbols and files in strings.

use crate::lexer::{self, KEYWORDS, Kind, Token, is_name_character};
use rprof_lua::inspect::{self, TextKind};
use rprof_lua::{Interpreter, Value, help, shorten};
use rustyline::completion::{FilenameCompleter, Pair};

/// The bracket that is still open at the end of `tokens`, by index.
fn open_bracket(tokens: &[Token<'_>]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += token.nesting();
        depth > 0
    })
}

/// Where the chain of names, fields and calls that ends `tokens` begins.
fn chain_start(tokens: &[Token<'_>]) -> Option<usize> {
    let (last, before) = tokens.split_last()?;
    match (last.kind, before.last().map(|token| token.text)) {
        (Kind::Name, Some("." | ":")) => chain_start(&before[..before.len() - 1]),
        (Kind::Name, _) => Some(before.len()),
        (Kind::Text, _) => chain_start(before),
        (Kind::Symbol, _) if last.nesting() < 0 => {
            let open = open_bracket(before)?;
            chain_start(&before[..open]).or(Some(open))
        }
        _ => None,
    }
}

/// The name of the function whose arguments `tokens` end in, by index.
pub fn called_function(tokens: &[Token<'_>]) -> Option<usize> {
    let before = &tokens[..open_bracket(tokens)?];
    match before.last()?.kind {
        Kind::Name => Some(before.len() - 1),
        _ => called_function(before),
    }
}

fn matching<S: AsRef<str>>(prefix: &str, names: impl IntoIterator<Item = S>) -> Vec<Pair> {
    let mut names: Vec<String> = names
        .into_iter()
        .map(|name| name.as_ref().into())
        .filter(|name: &String| name.starts_with(prefix))
        .collect();
    names.sort();
    names.dedup();
    names.into_iter().map(|name| Pair { display: shorten(&name, 70).into(), replacement: name }).collect()
}

/// The value of the chain that ends `tokens`, if working it out can have no effect.
pub fn value_of(interpreter: &Interpreter, line: &str, tokens: &[Token<'_>]) -> Option<Value> {
    let chain = &tokens[chain_start(tokens)?..];
    let is_call = |pair: &&[Token<'_>]| {
        (pair[0].kind == Kind::Name || pair[0].nesting() < 0)
            && (["(", "{"].contains(&pair[1].text) || pair[1].kind == Kind::Text)
    };
    chain.windows(2).filter(is_call).all(|pair| inspect::is_harmless(pair[0].text)).then_some(())?;
    interpreter.evaluate(&line[chain.first()?.start..chain.last()?.end()])
}

fn in_code(interpreter: &Interpreter, line: &str) -> (usize, Vec<Pair>) {
    let start = line.trim_end_matches(is_name_character).len();
    let (tokens, prefix) = (lexer::code(&line[..start]), &line[start..]);
    let members = |value: Option<Value>, is_method| {
        value.map(|value| interpreter.members(&value, is_method)).unwrap_or_default()
    };
    let globals = || members(interpreter.evaluate("_G"), false).into_iter().chain(KEYWORDS.map(String::from));
    let options = || {
        let is_at_key =
            ["{", ","].contains(&tokens.last()?.text) && tokens[open_bracket(&tokens)?].text == "{";
        let names = inspect::option_names(tokens[called_function(&tokens).filter(|_| is_at_key)?].text);
        Some(matching(prefix, names.into_iter().map(|name| format!("{name} = "))))
            .filter(|found| !found.is_empty())
    };
    let found = match tokens.split_last() {
        Some((last, before)) if [".", ":"].contains(&last.text) => {
            matching(prefix, members(value_of(interpreter, line, before), last.text == ":"))
        }
        _ => options().unwrap_or_else(|| matching(prefix, globals())),
    };
    (start, found)
}

/// `tokens` come before the string, whose text so far begins at `start`.
fn in_string(
    interpreter: &Interpreter,
    line: &str,
    tokens: &[Token<'_>],
    start: usize,
) -> Option<(usize, Vec<Pair>)> {
    let is_bare_argument = tokens.last()?.kind == Kind::Name;
    let function = if is_bare_argument { tokens.len() - 1 } else { called_function(tokens)? };
    let (name, text) = (tokens[function].text, &line[start..]);
    let receiver = function.checked_sub(1).and_then(|colon| value_of(interpreter, line, &tokens[..colon]));
    let symbols = || {
        let of_session = receiver.as_ref().and_then(|value| interpreter.symbols(value));
        of_session.or_else(|| interpreter.symbols(&interpreter.evaluate("s")?)).unwrap_or_default()
    };
    let word = start + text.trim_end_matches(is_name_character).len();
    let sql_quote = text.rfind('\'').filter(|_| text.matches('\'').count() % 2 == 1).map(|at| start + at + 1);
    let (from, names) = match (inspect::text_kind(name), sql_quote) {
        _ if name == "help" => (start, help::topics().into_iter().map(String::from).collect()),
        (TextKind::Path, _) => return None,
        (TextKind::Symbol, _) => (start, symbols()),
        // Brackets would mean something else in a pattern.
        (TextKind::Pattern, _) => {
            let plain =
                |symbol: String| symbol.split(['(', '[', '<', '+', '*']).next().unwrap_or_default().into();
            (
                start + text.rfind(['^', '|', '(']).map_or(0, |at| at + 1),
                symbols().into_iter().map(plain).collect(),
            )
        }
        (_, Some(quote)) => (quote, symbols()),
        (kind, None) => {
            let mut names = interpreter.columns(receiver.as_ref()?);
            names.extend(
                inspect::query_names().into_iter().filter(|_| kind == TextKind::Query).map(String::from),
            );
            (word, names)
        }
    };
    Some((from, matching(&line[from..], names)))
}

/// Where the word that ends `line` starts, and what it could become.
pub fn at(interpreter: &Interpreter, line: &str) -> (usize, Vec<Pair>) {
    match lexer::code(line).split_last() {
        Some((last, before)) if last.kind == Kind::OpenText => {
            let start = last.start + if last.text.starts_with("[[") { 2 } else { 1 };
            let files = || FilenameCompleter::new().complete_path(line, line.len()).ok();
            in_string(interpreter, line, before, start).or_else(files).unwrap_or((line.len(), Vec::new()))
        }
        _ => in_code(interpreter, line),
    }
}
