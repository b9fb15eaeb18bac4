//! Which node printed a message, told from the marks that each library puts on its lines.

use std::ops::Range;

use memchr::memmem;

use super::clean::Flow;

/// How far before a message its mark can be.
const BEHIND: usize = 200;
/// How far into one of Open MPI's help texts its host is named.
const AHEAD: usize = 500;

/// The node of the message at `found`.
pub fn node_of<'f>(flow: &'f Flow, found: &Range<usize>) -> Option<&'f [u8]> {
    let mut start = flow.line_at(found.start).start;
    // A mail program may have broken the line between the mark and the message.
    for _ in 0..2 {
        let above = flow.line_at(start.saturating_sub(1));
        start = if (20..=100).contains(&above.len()) && start > 0 { above.start } else { start };
    }
    let mut end =
        found.start + flow.text.get(found.start..)?.iter().take(80).position(|&byte| byte == b' ').unwrap_or(0);
    let floor = start.max(found.start.saturating_sub(BEHIND));
    while end > floor {
        let word_start = memchr::memrchr(b' ', flow.text.get(floor..end)?).map_or(floor, |blank| floor + blank + 1);
        if let Some(host) = marked(flow.text.get(word_start..end)?) {
            return Some(host);
        }
        end = word_start.saturating_sub(1);
    }
    let ahead = flow.lower.get(found.start..flow.lower.len().min(found.end + AHEAD))?;
    let ahead = ahead.get(..memmem::find(ahead, b"--------").unwrap_or(ahead.len()))?;
    let at = found.start + memmem::find(ahead, b" host: ")? + 7;
    name(flow.text.get(at..)?.split(|&byte| byte == b' ').next()?)
}

/// `[n1:123:0]`, `[n1][[1,0],2]`, `[proxy:0:1@n1]`, `n1:123:456` or `slurmstepd-n1:`.
fn marked(word: &[u8]) -> Option<&[u8]> {
    if let Some(rest) = word.strip_prefix(b"slurmstepd-") {
        return name(rest.strip_suffix(b":")?);
    }
    let inside = word.strip_prefix(b"[");
    if let (Some(inside), Some(at)) = (inside, memchr::memchr(b'@', word)) {
        return name(inside.get(at..)?.strip_suffix(b"]")?);
    }
    let body = inside.unwrap_or(word);
    let (host, rest) = body.split_at_checked(memchr::memchr2(b':', b']', body)?)?;
    let is_mark = match (inside, rest) {
        (Some(_), [b':', b'0'..=b'9', ..]) | (Some(_), [b']', b'[', b'[', ..]) => true,
        (None, [b':', ids @ ..]) => ids
            .split(|&byte| byte == b':')
            .map(|id| !id.is_empty() && id.iter().all(u8::is_ascii_digit))
            .eq([true, true]),
        _ => false,
    };
    let is_source = || {
        [&b".c"[..], b".h", b".cc", b".cpp", b".cu", b".py", b".go", b".rs"].iter().any(|ending| host.ends_with(ending))
    };
    (is_mark && !is_source()).then(|| name(host))?
}

/// A host name less its domain, if it is one.
pub fn name(word: &[u8]) -> Option<&[u8]> {
    let short = word.split(|&byte| byte == b'.').next()?;
    let valid =
        short.len() <= 63 && short.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_');
    let is_date = short.starts_with(b"20") && short.get(4) == Some(&b'-');
    (valid && !is_date && short.iter().any(u8::is_ascii_alphabetic)).then_some(short)
}
