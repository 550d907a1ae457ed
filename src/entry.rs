//! One entry at the prompt, of `-e` or from a pipe. It differs from a chunk of Lua in two ways: a
//! final expression is shown, and a top-level `local` lasts.

use crate::lexer::{self, Kind, Token};
use rprof_lua::{Interpreter, MultiValue, Origin};
use rprof_model::Result;

/// The tokens that are in no bracket or block, by index.
fn top_level(tokens: &[Token<'_>]) -> Vec<usize> {
    let mut depth = 0;
    let is_outermost = |&index: &usize| {
        let before = depth;
        depth += tokens[index].nesting();
        before == 0
    };
    (0..tokens.len()).filter(is_outermost).collect()
}

/// Makes top-level locals globals, keeping every line where it was.
fn with_lasting_locals(source: &str) -> String {
    let (tokens, mut result, mut copied) = (lexer::code(source), String::new(), 0);
    for index in top_level(&tokens).into_iter().filter(|&index| tokens[index].text == "local") {
        let text = |at: usize| tokens.get(at).map_or("", |token| token.text);
        let (mut names, mut last) = (Vec::new(), index);
        while tokens.get(last + 1).is_some_and(|token| token.kind == Kind::Name) {
            names.push(text(last + 1));
            last += if [text(last + 2), text(last + 3)] == ["<", "const"] { 4 } else { 1 };
            if text(last + 1) != "," {
                break;
            }
            last += 1;
        }
        let declaration = match text(last + 1) {
            "function" if names.is_empty() => ";".into(),
            // A variable that is closed has to end with the entry, and a mistake is Lua's to report.
            next if next.starts_with('<')
                || names.is_empty()
                || last >= tokens.len()
                || text(last) == "," =>
            {
                continue;
            }
            "=" => format!("; {}", names.join(", ")),
            _ => format!("; {} = nil;", names.join(", ")),
        };
        let replaced = tokens[index].start..tokens[last].end();
        result += &source[copied..replaced.start];
        result += &declaration;
        result.extend(source[replaced.clone()].matches('\n'));
        copied = replaced.end;
    }
    result + &source[copied..]
}

/// The places where the last statement may begin, likeliest first. Where the source is valid as
/// it stands, only a place at which Lua itself ends a statement counts.
fn last_statement_starts(source: &str, is_valid: bool) -> Vec<usize> {
    let tokens = lexer::code(source);
    let ends_statement = |token: &Token<'_>| {
        matches!(token.kind, Kind::Name | Kind::Number | Kind::Text)
            || [")", "}", "]", ";", "...", "end", "nil", "true", "false", "::"].contains(&token.text)
    };
    let cannot_continue = |index: usize| {
        let token = &tokens[index];
        tokens[index - 1].text == ";"
            || matches!(token.kind, Kind::Name | Kind::Number | Kind::Keyword)
                && !["and", "or"].contains(&token.text)
    };
    let places = top_level(&tokens)
        .into_iter()
        .filter(|&index| index > 0 && tokens[index].text != ";" && ends_statement(&tokens[index - 1]));
    let places: Vec<_> = places.collect();
    let last_sure = places.iter().rposition(|&index| cannot_continue(index));
    let chosen = if is_valid {
        last_sure.map_or(&[][..], |at| &places[at..=at])
    } else {
        &places[last_sure.unwrap_or(0)..]
    };
    [0].into_iter().chain(chosen.iter().map(|&index| tokens[index].start)).collect()
}

/// The entry as a chunk. If it is not valid, the error tells whether more lines could make it so.
fn as_chunk(interpreter: &Interpreter, source: &str) -> (String, std::result::Result<(), bool>) {
    let source = with_lasting_locals(source);
    let as_it_stands = interpreter.check_syntax(&source);
    let mut could_be_finished = as_it_stands == Err(true);
    for start in last_statement_starts(&source, as_it_stands.is_ok()) {
        let returning = format!("{} return {}", &source[..start], &source[start..]);
        match interpreter.check_syntax(&returning) {
            Ok(()) => return (returning, Ok(())),
            Err(is_unfinished) => could_be_finished |= is_unfinished,
        }
    }
    (source, as_it_stands.map_err(|_| could_be_finished))
}

pub fn is_unfinished(interpreter: &Interpreter, source: &str) -> bool {
    // Lua reports a quote that is open at the end as unfinished, but no next line can close it.
    let has_open_quote = lexer::tokens(source)
        .last()
        .is_some_and(|last| last.kind == Kind::OpenText && !last.text.starts_with('['));
    let continues_text = source.trim_end().ends_with('\\') || source.trim_end().ends_with("\\z");
    (!has_open_quote || continues_text) && as_chunk(interpreter, source).1 == Err(true)
}

pub fn is_valid(interpreter: &Interpreter, source: &str) -> bool {
    as_chunk(interpreter, source).1.is_ok()
}

/// Runs an entry, and gives the value of its final expression.
pub fn evaluate(interpreter: &Interpreter, source: &str, origin: Origin<'_>) -> Result<MultiValue> {
    interpreter.run(as_chunk(interpreter, source).0.as_bytes(), origin)
}

/// Runs an entry that was typed, and if it works keeps it for `rprof.notebook`.
pub fn run_and_keep(interpreter: &Interpreter, source: &str, origin: Origin<'_>) -> Result<()> {
    run(interpreter, source, origin)?;
    let words: Vec<_> = lexer::code(source).iter().map(|token| token.text).collect();
    if !source.trim().is_empty()
        && !words.starts_with(&["help"])
        && !words.starts_with(&["rprof", ".", "notebook"])
    {
        interpreter.remember(source);
    }
    Ok(())
}

/// Runs an entry, and shows the value of its final expression.
pub fn run(interpreter: &Interpreter, source: &str, origin: Origin<'_>) -> Result<()> {
    interpreter.show(&evaluate(interpreter, source, origin)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_top_level_locals_become_globals() {
        for (source, expected) in [
            ("local a, b <const> = 1, 2", "; a, b = 1, 2"),
            ("local a local function f() local b end", "; a = nil; ; function f() local b end"),
            ("for i = 1, 2 do local a = i end", "for i = 1, 2 do local a = i end"),
            ("local a <close> = f() -- local b", "local a <close> = f() -- local b"),
            ("local a,\nb = 'local c'", "; a, b\n = 'local c'"),
            ("local a,", "local a,"),
        ] {
            assert_eq!(with_lasting_locals(source), expected);
        }
    }
}
