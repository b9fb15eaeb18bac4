//! The pattern language of signatures, matched against cleaned text.

use std::ops::Range;

/// The longest that `*` can be.
const GAP: usize = 160;
/// The longest that a captured word can be.
const WORD: usize = 256;
/// The shortest anchor that the index is sure to find.
pub const MIN_ANCHOR: usize = 15;

#[derive(Clone, Debug)]
enum Token {
    /// In lower case, with single blanks.
    Literal(Vec<u8>),
    Gap,
    Word(String),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    tokens: Vec<Token>,
    /// The longest literal.
    anchor: usize,
}

/// Each name, and the place of its value.
pub type Captures<'p> = Vec<(&'p str, Range<usize>)>;

impl Pattern {
    pub fn compile(source: &str) -> Self {
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        let (mut tokens, mut rest) = (Vec::new(), source.as_bytes());
        while let [first, later @ ..] = rest {
            let (token, after) = match (first, later) {
                (b'*', [b'*', after @ ..]) | (b'{', [b'{', after @ ..]) => (Token::Literal(vec![*first]), after),
                (b'*', _) => (Token::Gap, later),
                (b'{', _) => {
                    let mut parts = later.splitn(2, |&byte| byte == b'}');
                    (
                        Token::Word(String::from_utf8_lossy(parts.next().unwrap_or_default()).into()),
                        parts.next().unwrap_or_default(),
                    )
                }
                _ => (Token::Literal(vec![first.to_ascii_lowercase()]), later),
            };
            match (tokens.last_mut(), token) {
                (Some(Token::Literal(earlier)), Token::Literal(byte)) => earlier.extend(byte),
                (_, token) => tokens.push(token),
            }
            rest = after;
        }
        let length = |index: &usize| if let Some(Token::Literal(text)) = tokens.get(*index) { text.len() } else { 0 };
        Self { anchor: (0..tokens.len()).max_by_key(length).unwrap_or(0), tokens }
    }

    pub fn anchor(&self) -> &[u8] {
        if let Some(Token::Literal(text)) = self.tokens.get(self.anchor) { text } else { &[] }
    }

    /// The whole match, given that the anchor is at `at` in `text`, which is in lower case.
    pub fn around<'p>(&'p self, text: &[u8], at: usize, captures: &mut Captures<'p>) -> Option<Range<usize>> {
        captures.clear();
        let end = forward(self.tokens.get(self.anchor + 1..)?, text, at + self.anchor().len(), captures)?;
        Some(backward(self.tokens.get(..self.anchor)?, text, at, captures)?..end)
    }
}

fn word_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(WORD).take_while(|&&byte| byte != b' ').count()
}

/// Where `tokens` end, if they start at `at`. A word is as long as it can be, and a gap as short.
fn forward<'p>(tokens: &'p [Token], text: &[u8], at: usize, captures: &mut Captures<'p>) -> Option<usize> {
    let Some((token, rest)) = tokens.split_first() else { return Some(at) };
    let ahead = text.get(at..)?;
    match token {
        Token::Literal(literal) => (ahead.first() == literal.first() && ahead.starts_with(literal))
            .then(|| forward(rest, text, at + literal.len(), captures))?,
        Token::Gap => (0..=GAP.min(ahead.len())).find_map(|gap| forward(rest, text, at + gap, captures)),
        Token::Word(name) => (1..=word_length(ahead.iter())).rev().find_map(|length| {
            forward(rest, text, at + length, captures).inspect(|_| captures.push((name, at..at + length)))
        }),
    }
}

/// Where `tokens` start, if they end at `at`.
fn backward<'p>(tokens: &'p [Token], text: &[u8], at: usize, captures: &mut Captures<'p>) -> Option<usize> {
    let Some((token, rest)) = tokens.split_last() else { return Some(at) };
    let behind = text.get(..at)?;
    match token {
        Token::Literal(literal) => (behind.last() == literal.last() && behind.ends_with(literal))
            .then(|| backward(rest, text, at - literal.len(), captures))?,
        Token::Gap => (0..=GAP.min(at)).find_map(|gap| backward(rest, text, at - gap, captures)),
        Token::Word(name) => (1..=word_length(behind.iter().rev())).rev().find_map(|length| {
            backward(rest, text, at - length, captures).inspect(|_| captures.push((name, at - length..at)))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(pattern: &str, text: &str) -> Option<Vec<String>> {
        let (pattern, mut captures) = (Pattern::compile(pattern), Vec::new());
        let at = memchr::memmem::find(text.as_bytes(), pattern.anchor())?;
        pattern.around(text.as_bytes(), at, &mut captures)?;
        Some(captures.iter().map(|(name, place)| format!("{name}={}", text.get(place.clone()).unwrap())).collect())
    }

    #[test]
    fn words_and_gaps_match_on_both_sides_of_the_anchor() {
        let pattern = "On {node}:*Network   device '{device}' is";
        assert_eq!(find(pattern, "on n1: warn network device 'mlx5_0:1' is").unwrap(), ["device=mlx5_0:1", "node=n1"]);
        assert_eq!(find(pattern, &format!("on n1: {} network device 'x' is", "y".repeat(GAP))), None);
        assert_eq!(find("a ** b {{c}", "a * b {c}"), Some(vec![]));
    }
}
