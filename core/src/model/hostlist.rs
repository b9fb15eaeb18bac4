//! Slurm's compact node lists, such as `n[001-004,7],gpu1`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The most names that a list may stand for. Names are made on demand, so a long list costs nothing until then.
const MAX_NAMES: u64 = 1 << 20;
const MAX_TEXT: usize = 1 << 20;
const MAX_DIGITS: usize = 18;
const MAX_BRACKETS: usize = 8;

/// A parsed node list, in its written order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hostlist(Vec<Group>);

/// Why a node list was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostlistError {
    /// Brackets do not pair up, or hold something other than ascending ranges of numbers.
    Malformed,
    /// It is past a stated limit.
    TooLarge,
}

impl fmt::Display for HostlistError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed => f.write_str("not a node list such as n[1-4,7]"),
            Self::TooLarge => write!(
                f,
                "a node list may have at most {MAX_NAMES} names, in 1 MiB of text"
            ),
        }
    }
}

impl std::error::Error for HostlistError {}

/// `a[1-2]b[3,5]c`: each bracket with the text before it, then the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Group {
    brackets: Vec<(String, Vec<Range>)>,
    tail: String,
    len: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Range {
    first: u64,
    last: u64,
    width: usize,
}

impl Range {
    fn parse(text: &str) -> Result<Self, HostlistError> {
        let number = |digits: &str| match digits.len() {
            _ if !digits.bytes().all(|b| b.is_ascii_digit()) => Err(HostlistError::Malformed),
            0..=MAX_DIGITS => digits.parse::<u64>().map_err(|_| HostlistError::Malformed),
            _ => Err(HostlistError::TooLarge),
        };
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let range = Self {
            first: number(low)?,
            last: number(high)?,
            width: low.len(),
        };
        if range.first <= range.last {
            Ok(range)
        } else {
            Err(HostlistError::Malformed)
        }
    }

    fn len(&self) -> u64 {
        self.last - self.first + 1
    }

    fn spell(&self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }
}

fn total(ranges: &[Range]) -> u64 {
    ranges
        .iter()
        .fold(0, |sum, range| sum.saturating_add(range.len()))
}

impl Group {
    fn parse(mut text: &str) -> Result<Self, HostlistError> {
        let mut brackets = Vec::new();
        while let Some((before, rest)) = text.split_once('[') {
            let (inside, after) = rest.split_once(']').ok_or(HostlistError::Malformed)?;
            brackets.push((
                before.to_owned(),
                inside
                    .split(',')
                    .map(Range::parse)
                    .collect::<Result<Vec<_>, _>>()?,
            ));
            text = after;
        }
        if text.contains(']') || brackets.iter().any(|(before, _)| before.contains(']')) {
            return Err(HostlistError::Malformed);
        }
        if brackets.len() > MAX_BRACKETS {
            return Err(HostlistError::TooLarge);
        }
        let len = brackets.iter().fold(1u64, |product, (_, ranges)| {
            product.saturating_mul(total(ranges))
        });
        Ok(Self {
            brackets,
            tail: text.to_owned(),
            len,
        })
    }

    fn name(&self, mut index: u64) -> String {
        let (mut name, mut stride) = (String::new(), self.len);
        for (before, ranges) in &self.brackets {
            stride /= total(ranges);
            let mut offset = index / stride;
            index %= stride;
            name.push_str(before);
            for range in ranges {
                if offset < range.len() {
                    name.push_str(&range.spell(range.first + offset));
                    break;
                }
                offset -= range.len();
            }
        }
        name + &self.tail
    }
}

fn matches(brackets: &[(String, Vec<Range>)], tail: &str, name: &str) -> bool {
    let Some(((before, ranges), later)) = brackets.split_first() else {
        return name == tail;
    };
    let Some(rest) = name.strip_prefix(before.as_str()) else {
        return false;
    };
    (1..=MAX_DIGITS)
        .filter_map(|length| rest.split_at_checked(length))
        .any(|(digits, after)| {
            let holds = |n: u64| {
                ranges
                    .iter()
                    .any(|r| (r.first..=r.last).contains(&n) && r.spell(n) == digits)
            };
            digits.parse().is_ok_and(holds) && matches(later, tail, after)
        })
}

impl FromStr for Hostlist {
    type Err = HostlistError;

    fn from_str(text: &str) -> Result<Self, HostlistError> {
        if text.len() > MAX_TEXT {
            return Err(HostlistError::TooLarge);
        }
        let mut inside = false;
        let ends_group = |c: char| {
            inside = (inside || c == '[') && c != ']';
            !inside && (c == ',' || c.is_whitespace())
        };
        let groups = text
            .split(ends_group)
            .filter(|group| !group.is_empty())
            .map(Group::parse);
        let list = Self(groups.collect::<Result<_, _>>()?);
        if list.len() > MAX_NAMES {
            Err(HostlistError::TooLarge)
        } else {
            Ok(list)
        }
    }
}

impl Hostlist {
    /// How many names it stands for.
    pub fn len(&self) -> u64 {
        self.0
            .iter()
            .fold(0, |sum, group| sum.saturating_add(group.len))
    }

    /// Whether it names no node.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name at `index`.
    pub fn get(&self, mut index: u64) -> Option<String> {
        for group in &self.0 {
            if index < group.len {
                return Some(group.name(index));
            }
            index -= group.len;
        }
        None
    }

    /// Every name, in order.
    pub fn iter(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .flat_map(|group| (0..group.len).map(|index| group.name(index)))
    }

    /// At most `count` names, spread evenly from the first to the last.
    pub fn sample(&self, count: u64) -> impl Iterator<Item = String> {
        let len = self.len();
        let count = count.min(len);
        (0..count).filter_map(move |i| self.get(i * (len - 1) / (count - 1).max(1)))
    }

    /// Whether it names this node.
    pub fn contains(&self, name: &str) -> bool {
        self.0
            .iter()
            .any(|group| matches(&group.brackets, &group.tail, name))
    }
}

/// Folds names into a sorted list without repeats: `n[004-008],login`.
pub fn fold<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut by_prefix: BTreeMap<(String, bool), Vec<(usize, u64)>> = BTreeMap::new();
    for name in names {
        let name = name.as_ref();
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = name
            .get(prefix.len()..)
            .filter(|digits| digits.len() <= MAX_DIGITS)
            .unwrap_or_default();
        match digits.parse() {
            Ok(number) => by_prefix
                .entry((prefix.to_owned(), true))
                .or_default()
                .push((digits.len(), number)),
            Err(_) => drop(by_prefix.entry((name.to_owned(), false)).or_default()),
        }
    }
    let groups: Vec<String> = by_prefix
        .into_iter()
        .map(|((prefix, _), numbers)| prefix + &brackets(numbers))
        .collect();
    groups.join(",")
}

fn brackets(mut numbers: Vec<(usize, u64)>) -> String {
    numbers.sort_unstable();
    numbers.dedup();
    let mut ranges: Vec<Range> = Vec::new();
    for &(width, number) in &numbers {
        match ranges.last_mut() {
            Some(range) if range.last + 1 == number && range.spell(number).len() == width => {
                range.last = number
            }
            _ => ranges.push(Range {
                first: number,
                last: number,
                width,
            }),
        }
    }
    let spell = |r: &Range| {
        if r.len() == 1 {
            r.spell(r.first)
        } else {
            r.spell(r.first) + "-" + &r.spell(r.last)
        }
    };
    let inside = ranges.iter().map(spell).collect::<Vec<_>>().join(",");
    if numbers.len() > 1 {
        format!("[{inside}]")
    } else {
        inside
    }
}
