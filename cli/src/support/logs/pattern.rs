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
    /// The literal that the reader looks for.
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
                (b'*', [b'*', after @ ..]) | (b'{', [b'{', after @ ..]) => {
                    (Token::Literal(vec![*first]), after)
                }
                (b'*', _) => (Token::Gap, later),
                (b'{', _) => {
                    let mut parts = later.splitn(2, |&byte| byte == b'}');
                    (
                        Token::Word(
                            String::from_utf8_lossy(parts.next().unwrap_or_default()).into(),
                        ),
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
        let length = |index: &usize| {
            if let Some(Token::Literal(text)) = tokens.get(*index) {
                text.len()
            } else {
                0
            }
        };
        // The last is often an error number's text, which many messages share.
        let early = (0..tokens.len().saturating_sub(1))
            .max_by_key(length)
            .filter(|index| length(index) >= MIN_ANCHOR);
        Self {
            anchor: early.or((0..tokens.len()).max_by_key(length)).unwrap_or(0),
            tokens,
        }
    }

    pub fn anchor(&self) -> &[u8] {
        if let Some(Token::Literal(text)) = self.tokens.get(self.anchor) {
            text
        } else {
            &[]
        }
    }

    /// The whole match, given that the anchor is at `at` in `text`, which is in lower case.
    pub fn around<'p>(
        &'p self,
        text: &[u8],
        at: usize,
        captures: &mut Captures<'p>,
    ) -> Option<Range<usize>> {
        captures.clear();
        let end = forward(
            self.tokens.get(self.anchor + 1..)?,
            text,
            at + self.anchor().len(),
            captures,
        )?;
        Some(backward(self.tokens.get(..self.anchor)?, text, at, captures)?..end)
    }
}

fn word_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(WORD).take_while(|&&byte| byte != b' ').count()
}

impl Token {
    /// Whether it can start at `at`, as far as two bytes tell. Nearly every place that is tried fails here.
    fn may_start(&self, text: &[u8], at: usize) -> bool {
        let Self::Literal(literal) = self else {
            return true;
        };
        text.get(at) == literal.first() && text.get(at + literal.len() - 1) == literal.last()
    }

    fn may_end(&self, text: &[u8], at: usize) -> bool {
        let Self::Literal(literal) = self else {
            return true;
        };
        at.checked_sub(literal.len())
            .is_some_and(|start| self.may_start(text, start))
    }
}

/// Where `tokens` end, if they start at `at`. A word is as long as it can be, and a gap as short.
fn forward<'p>(
    tokens: &'p [Token],
    text: &[u8],
    at: usize,
    captures: &mut Captures<'p>,
) -> Option<usize> {
    let Some((token, rest)) = tokens.split_first() else {
        return Some(at);
    };
    let ahead = text.get(at..)?;
    let plausible = |end: &usize| rest.first().is_none_or(|next| next.may_start(text, *end));
    match token {
        Token::Literal(literal) => ahead
            .starts_with(literal)
            .then(|| forward(rest, text, at + literal.len(), captures))?,
        Token::Gap => (at..at + 1 + GAP.min(ahead.len()))
            .filter(plausible)
            .find_map(|end| forward(rest, text, end, captures)),
        Token::Word(name) => (at + 1..at + 1 + word_length(ahead.iter()))
            .rev()
            .filter(plausible)
            .find_map(|end| {
                forward(rest, text, end, captures).inspect(|_| captures.push((name, at..end)))
            }),
    }
}

/// Where `tokens` start, if they end at `at`.
fn backward<'p>(
    tokens: &'p [Token],
    text: &[u8],
    at: usize,
    captures: &mut Captures<'p>,
) -> Option<usize> {
    let Some((token, rest)) = tokens.split_last() else {
        return Some(at);
    };
    let behind = text.get(..at)?;
    let plausible = |start: &usize| rest.last().is_none_or(|next| next.may_end(text, *start));
    match token {
        Token::Literal(literal) => behind
            .ends_with(literal)
            .then(|| backward(rest, text, at - literal.len(), captures))?,
        Token::Gap => (at.saturating_sub(GAP)..at + 1)
            .rev()
            .filter(plausible)
            .find_map(|start| backward(rest, text, start, captures)),
        Token::Word(name) => (at - word_length(behind.iter().rev())..at)
            .filter(plausible)
            .find_map(|start| {
                backward(rest, text, start, captures).inspect(|_| captures.push((name, start..at)))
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
        Some(
            captures
                .iter()
                .map(|(name, place)| format!("{name}={}", text.get(place.clone()).unwrap()))
                .collect(),
        )
    }

    #[test]
    fn words_and_gaps_match_on_both_sides_of_the_anchor() {
        let pattern = "On {node}:*Network   device '{device}' is";
        assert_eq!(
            find(pattern, "on n1: warn network device 'mlx5_0:1' is").unwrap(),
            ["device=mlx5_0:1", "node=n1"]
        );
        assert_eq!(
            find(
                pattern,
                &format!("on n1: {} network device 'x' is", "y".repeat(GAP))
            ),
            None
        );
        assert_eq!(find("a ** b {{c}", "a * b {c}"), Some(vec![]));
    }
}
