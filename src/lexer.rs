//! Lua's tokens, for highlighting, completion and entries. It takes unfinished text too.

pub const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in", "local",
    "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Keyword,
    Number,
    Text,
    /// A string that has not been closed.
    OpenText,
    Comment,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// By how much it changes the nesting of brackets and blocks.
    pub fn nesting(&self) -> i32 {
        match self.text {
            "(" | "{" | "[" | "function" | "do" | "if" | "repeat" => 1,
            ")" | "}" | "]" | "end" | "until" => -1,
            _ => 0,
        }
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The length of a `[==[ … ]==]` at the start of `text`, and whether it is closed.
fn long_bracket(text: &str) -> Option<(usize, bool)> {
    let level = text.strip_prefix('[')?.bytes().take_while(|&byte| byte == b'=').count();
    let body = text[1 + level..].strip_prefix('[')?;
    let close = format!("]{}]", "=".repeat(level));
    Some(body.find(&close).map_or((text.len(), false), |at| (at + 2 * close.len(), true)))
}

fn quoted(text: &str) -> (usize, bool) {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == text.as_bytes()[0] {
            return (at + 1, true);
        }
    }
    (text.len(), false)
}

fn number(text: &str) -> usize {
    let exponent: &[u8] = if text.starts_with("0x") || text.starts_with("0X") { b"pP" } else { b"eE" };
    let continues = |pair: &[u8]| {
        pair[1].is_ascii_alphanumeric()
            || pair[1] == b'.'
            || b"+-".contains(&pair[1]) && exponent.contains(&pair[0])
    };
    1 + text.as_bytes().windows(2).take_while(|pair| continues(pair)).count()
}

fn first_token(text: &str, first: char) -> (Kind, usize) {
    let string = |(length, is_closed)| (if is_closed { Kind::Text } else { Kind::OpenText }, length);
    if let Some(comment) = text.strip_prefix("--") {
        (
            Kind::Comment,
            2 + long_bracket(comment)
                .map_or(comment.find('\n').unwrap_or(comment.len()), |(length, _)| length),
        )
    } else if let Some(long) = long_bracket(text) {
        string(long)
    } else if first == '"' || first == '\'' {
        string(quoted(text))
    } else if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        (Kind::Number, number(text))
    } else if is_name_character(first) {
        let length = text.find(|c| !is_name_character(c)).unwrap_or(text.len());
        (if KEYWORDS.contains(&&text[..length]) { Kind::Keyword } else { Kind::Name }, length)
    } else {
        let long = ["...", "..", "==", "~=", "<=", ">=", "::", "//", "<<", ">>"]
            .into_iter()
            .find(|symbol| text.starts_with(symbol));
        (Kind::Symbol, long.map_or(first.len_utf8(), str::len))
    }
}

pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = source;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (start, (kind, length)) = (source.len() - rest.len(), first_token(rest, rest.chars().next()?));
        let text;
        (text, rest) = rest.split_at(length);
        Some(Token { kind, text, start })
    })
}

/// The tokens less the comments.
pub fn code(source: &str) -> Vec<Token<'_>> {
    tokens(source).filter(|token| token.kind != Kind::Comment).collect()
}

/// Whether a script can be looking at its command line.
pub fn reads_arguments(source: &str) -> bool {
    tokens(source).any(|token| ["options", "arg", "..."].contains(&token.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_what_is_in_them() {
        let found: Vec<_> = tokens("x..[=[a]]b]=]--[[end]]1e-3 'it\\'s' \"open")
            .map(|token| (token.kind, token.text))
            .collect();
        use Kind::*;
        let expected = [
            (Name, "x"),
            (Symbol, ".."),
            (Text, "[=[a]]b]=]"),
            (Comment, "--[[end]]"),
            (Number, "1e-3"),
            (Text, "'it\\'s'"),
            (OpenText, "\"open"),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn tokens_cover_any_text_but_its_spaces() {
        let mut random = fastrand::Rng::with_seed(8);
        let pieces = ["[", "[[", "]]", "=", "--", "\"", "'", "\\", "é", "1", ".", "e", "-", " ", "\n", "end"];
        for _ in 0..3000 {
            let source: String =
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(
                tokens(&source).map(|token| squeezed(&source[token.start..token.end()])).collect::<String>(),
                squeezed(&source)
            );
        }
    }
}
