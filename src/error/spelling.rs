//! Names in messages: the one that was probably meant, and how to write it in SQL.

use datafusion::common::utils::datafusion_strsim::levenshtein;

/// The candidate that `name` is a misspelling, an abbreviation or a longer form of.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |name: &str| name.trim_matches('_').to_lowercase();
    let wanted = plain(name);
    let length = wanted.chars().count();
    let tolerance = if length < 3 {
        0
    } else {
        length.div_ceil(3).min(3)
    };
    let rank = |candidate: &'a str| {
        let found = plain(candidate);
        let is_part = length.min(found.chars().count()) >= 3
            && (found.starts_with(&wanted) || wanted.starts_with(&found));
        let distance = levenshtein(&wanted, &found);
        (is_part || distance <= tolerance).then(|| {
            let other_case = !candidate.eq_ignore_ascii_case(name);
            ((other_case, distance), candidate)
        })
    };
    let (_, best) = candidates.into_iter().filter_map(rank).min()?;
    Some(best)
}

/// `name` as an identifier, in a session that keeps the case of names.
pub(crate) fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_plain {
        true => name.to_owned(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// `text` as a literal.
pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The question whether `name` stands for `meant`, which a query would have as `written`.
pub(crate) fn did_you_mean(name: &str, meant: &str, written: &str) -> String {
    match name != meant && name.to_lowercase() == meant.to_lowercase() {
        true => format!("names keep their case, so write {written}"),
        false => format!("did you mean {written}?"),
    }
}

/// The first few of `items`, and how many more there are.
pub(crate) fn a_few(items: impl IntoIterator<Item = String>) -> String {
    const ROOM: usize = 150;
    let mut items = items.into_iter();
    let mut list = items.next().unwrap_or_default();
    while let Some(item) = items.next() {
        if list.len() + item.len() > ROOM {
            return format!("{list} and {} more", items.count() + 1);
        }
        list = format!("{list}, {item}");
    }
    list
}
