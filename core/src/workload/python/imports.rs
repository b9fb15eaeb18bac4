//! The imports that a Python script makes before it does anything else.

const MAX_IMPORTS: usize = 512;

/// In order, with `from a import b` as `a.b`.
pub(crate) fn imports_at_the_top(script: &str) -> Vec<String> {
    let mut imports = Vec::new();
    let mut rest = script.trim_start_matches('\u{feff}');
    while imports.len() < MAX_IMPORTS && !rest.is_empty() {
        let Some((statement, after)) = split_statement(rest) else {
            break;
        };
        if !statement.trim().is_empty() {
            let Some(modules) = modules_of(&statement) else {
                break;
            };
            imports.extend(modules.into_iter().take(MAX_IMPORTS));
        }
        rest = after;
    }
    imports
}

/// The first statement on one line and without comments, and what follows it. A docstring is an
/// empty one.
fn split_statement(text: &str) -> Option<(String, &str)> {
    let unprefixed = text.strip_prefix(['r', 'u']).unwrap_or(text);
    for quotes in ["\"\"\"", "'''"] {
        if let Some(docstring) = unprefixed.strip_prefix(quotes) {
            return Some((String::new(), docstring.split_once(quotes)?.1));
        }
    }
    let mut statement = String::new();
    let mut letters = text.chars();
    let (mut is_in_brackets, mut is_in_a_comment, mut is_continued) = (false, false, false);
    while let Some(letter) = letters.next() {
        match letter {
            '\n' if !is_in_brackets && !is_continued => break,
            '\n' => (is_in_a_comment, is_continued) = (false, false),
            _ if is_in_a_comment => continue,
            ';' => return Some((statement, letters.as_str().trim_start_matches(' '))),
            '#' => is_in_a_comment = true,
            '\\' => is_continued = true,
            '(' | ')' => is_in_brackets = letter == '(',
            _ => {
                statement.push(letter);
                continue;
            }
        }
        statement.push(' ');
    }
    Some((statement, letters.as_str()))
}

/// `None` for any other statement. One that is indented is in a block, and so is no import.
fn modules_of(statement: &str) -> Option<Vec<String>> {
    let (package, list) = match statement.strip_prefix("from ") {
        Some(rest) => {
            let (package, list) = rest.split_once(" import ")?;
            (format!("{}.", package.trim()), list)
        }
        None => (String::new(), statement.strip_prefix("import ")?),
    };
    let names = list
        .split(',')
        .filter_map(|item| item.split_whitespace().next());
    let names = names.take(MAX_IMPORTS);
    // No module has a long name, and each of the list repeats it.
    (package.len() < 256).then(|| names.map(|name| format!("{package}{name}")).collect())
}
