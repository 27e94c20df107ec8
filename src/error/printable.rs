//! Text that cannot steer a terminal.

/// Control characters, and those that break a line or turn the direction of what follows.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with such characters as Python writes them: `\n`, `\x1b`.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if !is_unprintable(character) => shown.push(character),
            '\n' | '\r' | '\t' => shown.extend(character.escape_default()),
            ..='\u{ff}' => shown += &format!("\\x{:02x}", u32::from(character)),
            _ => shown += &format!("\\u{:04x}", u32::from(character)),
        }
    }
    shown
}

/// The same for text whose line breaks are meant.
pub(crate) fn printable_lines(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    lines.join("\n")
}
