//! Colours for Lua, in a terminal and in a page.

use crate::lexer::{self, Kind};
use rprof_engine::page::escape;

/// Each piece of the text, in `style` if it is of a kind that has a terminal's code and a page's class.
fn styled(source: &str, style: impl Fn(&str, Option<(&str, &str)>) -> String) -> String {
    let (mut coloured, mut copied, mut previous) = (String::new(), 0, "");
    for token in lexer::tokens(source) {
        let kind = match token.kind {
            Kind::Keyword => Some(("35", "keyword")),
            Kind::Number => Some(("33", "constant")),
            Kind::Text | Kind::OpenText => Some(("32", "string")),
            Kind::Comment => Some(("2", "comment")),
            Kind::Name if previous == ":" || token.text == "rprof" => Some(("36", "call")),
            Kind::Name | Kind::Symbol => None,
        };
        coloured += &source[copied..token.start];
        coloured += &style(token.text, kind);
        (copied, previous) = (token.end(), token.text);
    }
    coloured + &source[copied..]
}

pub fn for_terminal(source: &str) -> String {
    styled(source, |text, kind| kind.map_or(text.into(), |(code, _)| format!("\x1b[{code}m{text}\x1b[0m")))
}

pub fn as_html(source: &str) -> String {
    styled(source, |text, kind| {
        kind.map_or(escape(text), |(_, class)| format!("<span class=\"{class}\">{}</span>", escape(text)))
    })
}
