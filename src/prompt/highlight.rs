//! Colours for the line being typed.

use super::Helper;
use crate::lexer::{self, Kind};
use rustyline::highlight::{CmdKind, Highlighter};
use std::borrow::Cow;

fn styled(code: &str, text: &str) -> String {
    format!("\x1b[{code}m{text}\x1b[0m")
}

impl Highlighter for Helper<'_> {
    fn highlight<'l>(&self, line: &'l str, _position: usize) -> Cow<'l, str> {
        let (mut coloured, mut copied, mut previous) = (String::new(), 0, "");
        for token in lexer::tokens(line) {
            let code = match token.kind {
                Kind::Keyword => Some("35"),
                Kind::Number => Some("33"),
                Kind::Text | Kind::OpenText => Some("32"),
                Kind::Comment => Some("2"),
                Kind::Name if previous == ":" || token.text == "rprof" => Some("36"),
                Kind::Name | Kind::Symbol => None,
            };
            coloured += &line[copied..token.start];
            coloured += &code.map_or_else(|| token.text.into(), |code| styled(code, token.text));
            (copied, previous) = (token.end(), token.text);
        }
        (coloured + &line[copied..]).into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _is_default: bool) -> Cow<'b, str> {
        styled("1;34", prompt).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        styled("2", hint).into()
    }

    fn highlight_char(&self, _line: &str, _position: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
