//! Makes names fit, and makes them safe to print.

use std::borrow::Cow;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The text with its control characters spelled out, so that a name cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// The text with a backslash before whatever Markdown would act on.
pub(crate) fn markdown_text(text: &str) -> String {
    let is_special = |at: usize, c: char| {
        "\\`*_[]<>|&~$!#".contains(c)
            || at == 0 && "+-=".contains(c) && !text[1..].starts_with(char::is_numeric)
    };
    text.char_indices().flat_map(|(at, c)| is_special(at, c).then_some('\\').into_iter().chain([c])).collect()
}

/// The text in at most `width` columns. Template arguments go first, from the innermost out, then
/// parameters, and then the middle.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut shortest = String::new();
    for depth in (1..=3).rev() {
        shortest = elide(text, ['<', '>'], depth);
        if shortest.width() <= width {
            return shortest.into();
        }
    }
    shortest = elide(&shortest, ['(', ')'], 1);
    if shortest.width() <= width {
        return shortest.into();
    }
    // The end of a name or a path says more than its start, unless both would be scraps.
    let room = width.saturating_sub(1);
    let start: String = fitting(shortest.chars(), if width < 12 { room } else { room * 2 / 5 }).collect();
    let end: Vec<char> = fitting(shortest.chars().rev(), room - start.width()).collect();
    start.chars().chain(['…']).chain(end.into_iter().rev()).collect()
}

fn fitting(characters: impl Iterator<Item = char>, mut room: usize) -> impl Iterator<Item = char> {
    characters.take_while(move |c| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some())
}

/// A function's name with no template arguments or parameters.
pub(crate) fn without_arguments(name: &str) -> String {
    let bare = elide(&elide(name, ['<', '>'], 1), ['(', ')'], 1).replace("<…>", "").replace("(…)", "");
    bare.trim_end_matches(" const").trim_end_matches("()").into()
}

/// Replaces what is inside the brackets at `depth` with an ellipsis.
fn elide(text: &str, [open, close]: [char; 2], depth: usize) -> String {
    let (mut result, mut level) = (String::new(), 0);
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let is_operator = || before.trim_end_matches(|c| "<>=-+*/%!&|^~".contains(c)).ends_with("operator");
        // Neither `(anonymous namespace)` nor Rust's `<T as Trait>` follows a name.
        let follows_name =
            || before.ends_with(|c: char| c.is_alphanumeric() || "_>)]".contains(c)) || is_operator();
        if c == open && (level > 0 || follows_name()) && (open == '(' || !is_operator()) {
            level += 1;
            if level <= depth {
                result.push(c);
            }
            if level == depth && !text[at + 1..].starts_with(close) {
                result.push('…');
            }
            continue;
        }
        if c == close && level > 0 && (close == ')' || !(is_operator() || before.ends_with('-'))) {
            level -= 1;
        }
        if level < depth {
            result.push(c);
        }
    }
    if level == 0 { result } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: &str =
        "std::__detail::_Executor<std::vector<int, std::allocator<int> >, true>::_M_dfs(Mode, long)";

    #[test]
    fn cpp_names_lose_their_arguments_before_their_name() {
        assert_eq!(shorten(LONG, 80), "std::__detail::_Executor<std::vector<…>, true>::_M_dfs(Mode, long)");
        assert_eq!(shorten(LONG, 40), "std::__detail::_Executor<…>::_M_dfs(…)");
        assert_eq!(shorten(LONG, 24), "std::__de…<…>::_M_dfs(…)");
        assert_eq!(without_arguments(LONG), "std::__detail::_Executor::_M_dfs");
        assert_eq!(
            without_arguments("(anonymous namespace)::Box<int>::operator<(int) const"),
            "(anonymous namespace)::Box::operator<"
        );
    }

    #[test]
    fn any_text_fits_any_width() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["<", ">", "(", ")", "name", "::", "operator", "日本", "é", " "];
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..20)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let width = random.usize(1..30);
            assert!(shorten(&text, width).width() <= width, "{text} in {width}");
        }
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jb\n"), "a\\u{1b}[2Jb\\n");
    }
}
