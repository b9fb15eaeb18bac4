//! The lines on which a program states an error in words that no pattern knows: an exception, or a
//! plain `ERROR: ...`.

use std::ops::Range;

use memchr::memmem;

use super::clean::CleanText;

pub const TRACEBACK: &str = "traceback (most recent call last)";
/// A traceback that a handler prints starts at that handler, and one that nothing caught at the script.
pub const FROM_THE_TOP: &[&str] = &[
    "(most recent call last): File {_} line {_} in <",
    ", in _run_module_as_main",
];
/// One of these is near the start of any such line.
pub const ERROR_WORDS: [&str; 3] = ["error", "exception", "fatal"];

/// How far past its start a traceback is read.
const REACH: usize = 32 << 10;
/// How far into a line its name or its word for an error can be.
const NEAR_THE_START: usize = 120;
/// How much of an exception's line is read.
const LONGEST: usize = 400;
/// Exceptions that a program brings on itself.
const OWN: [&str; 14] = [
    "AssertionError",
    "AttributeError",
    "IndentationError",
    "IndexError",
    "KeyError",
    "NameError",
    "NotImplementedError",
    "OverflowError",
    "RecursionError",
    "SyntaxError",
    "TypeError",
    "UnboundLocalError",
    "ValueError",
    "ZeroDivisionError",
];
/// Exceptions in which a launcher says that its child has failed.
const OF_LAUNCHERS: [&str; 4] = [
    "ChildFailedError",
    "CalledProcessError",
    "ProcessExitedException",
    "ProcessRaisedException",
];
/// Words of an exception that a fault of the node, the network or the GPU may have raised.
const OF_SURROUNDINGS: [&str; 25] = [
    "nccl",
    "gloo",
    "c10d",
    "distributed.dist",
    "rendezvous",
    "mpi",
    "ucx",
    "socket",
    "connect",
    "timeout",
    "timed out",
    "cuda error",
    "cuda runtime",
    "cuda_error",
    "cuda failure",
    "hip error",
    "cublas",
    "cudnn",
    "internalerror",
    "oserror",
    "memory",
    "worker (pid",
    "thread",
    "import",
    "xla",
];

/// What an exception says about its own cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Raised {
    /// It is of a type that a program brings on itself.
    ByTheProgram,
    /// It has a reason of its own, which may be anything.
    ForItsOwnReason,
    /// It passes on an error of a library, whose cause may stand on another line.
    ByALibrary,
    /// A peer has gone, or the process was told to end.
    AsAnEcho,
    /// A launcher's child has failed.
    ByALauncher,
}

/// The class of the exception whose name starts at `name`, by its line.
pub fn raised(clean: &CleanText, name: &Range<usize>) -> Raised {
    let word = clean.text.get(name.clone()).unwrap_or_default();
    let is_one_of = |names: &[&str]| names.iter().any(|it| it.as_bytes() == last_part(word));
    if is_one_of(&OWN) {
        return Raised::ByTheProgram;
    }
    if is_one_of(&OF_LAUNCHERS) {
        return Raised::ByALauncher;
    }
    let line = clean.lower.get(line_from(clean, name.start));
    let has = |word: &&str| memmem::find(line.unwrap_or_default(), word.as_bytes()).is_some();
    if OF_SURROUNDINGS.iter().any(has) {
        return Raised::ByALibrary;
    }
    Raised::ForItsOwnReason
}

/// The rest of the line, or as much of a long one as matters.
pub fn line_from(clean: &CleanText, at: usize) -> Range<usize> {
    at..clean.line_at(at).end.min(at + LONGEST)
}

/// The name of the exception that starts the line with an error's word at `at`. Such a line counts by
/// itself, so it does not matter how the tracebacks of several ranks are interleaved.
pub fn starting_its_line(clean: &CleanText, at: usize) -> Option<Range<usize>> {
    let line = clean.line_at(at);
    if at - line.start > NEAR_THE_START {
        return None;
    }
    // pytest marks the line so.
    let is_marked = clean.text.get(line.start..)?.starts_with(b"E ");
    let start = line.start + if is_marked { 2 } else { 0 };
    let word = word_at(clean, start)?;
    let place = start..start + word.len();
    let is_alone = line.end <= place.end + 1;
    let name = last_part(word);
    let is_capitalised = name.first().is_some_and(|it| !it.is_ascii_lowercase());
    let is_named = has_a_usual_name(word) && is_capitalised && name != b"Error";
    (is_named && place.contains(&at) && (word.ends_with(b":") || is_alone)).then_some(place)
}

/// The name of the exception that ends the traceback at `start`. This finds one that has an unusual
/// name, or a time or a logger's name before it.
pub fn ending_the_traceback(clean: &CleanText, start: &Range<usize>) -> Option<Range<usize>> {
    let rest = clean.lower.get(start.end..)?;
    let rest = rest.get(..REACH).unwrap_or(rest);
    let length = memmem::find(rest, TRACEBACK.as_bytes()).unwrap_or(rest.len());
    let words = clean.text.get(start.end..start.end + length)?;
    let (mut at, mut previous) = (start.end, &b""[..]);
    for word in words.split(|&byte| byte == b' ') {
        if word.ends_with(b":") && previous != b"except" {
            let starts_its_line = clean.line_at(at).start == at;
            if has_a_usual_name(word) || (starts_its_line && is_a_class(word)) {
                return Some(at..at + word.len());
            }
        }
        if clean.line_at(at).start == at && starting_its_line(clean, at).is_some() {
            return None;
        }
        (at, previous) = (at + word.len() + 1, word);
    }
    None
}

/// Whether the word for an error at `at` is how a program opens a complaint, as in `ERROR: ...`,
/// `app: error: ...` or `Error in ...`. A number after it is a result.
pub fn opens_a_complaint(clean: &CleanText, word: &Range<usize>) -> bool {
    let line = clean.line_at(word.start);
    if word.start - line.start > NEAR_THE_START {
        return false;
    }
    let part = |place| clean.text.get(place).unwrap_or_default();
    let (before, after): (&[u8], &[u8]) = (part(line.start..word.start), part(word.end..line.end));
    let is_joined = |byte: &u8| byte.is_ascii_alphanumeric() || b"_=.,(/".contains(byte);
    if before.last().is_some_and(is_joined) || after.first().is_some_and(is_joined) {
        return false;
    }
    if before.ends_with(b"::") || after.starts_with(b"::") {
        return false;
    }
    let mut next = after.iter().skip_while(|byte| b" :=".contains(byte));
    if next
        .next()
        .is_some_and(|byte| byte.is_ascii_digit() || *byte == b'-')
    {
        return false;
    }
    let last_before = before.trim_ascii_end().last();
    let opens_a_sentence = !last_before.is_some_and(u8::is_ascii_alphanumeric);
    match part(word.clone()) {
        b"ERROR" | b"FATAL" => true,
        b"Error" | b"Fatal" if opens_a_sentence => true,
        _ => after.starts_with(b":"),
    }
}

fn word_at(clean: &CleanText, at: usize) -> Option<&[u8]> {
    let rest = clean.text.get(at..)?;
    let rest = rest.get(..2 * NEAR_THE_START).unwrap_or(rest);
    rest.split(|&byte| byte == b' ').next()
}

/// `KeyError` of `KeyError:`, and `DistError` of `[default0]:torch.distributed.DistError:`.
fn last_part(word: &[u8]) -> &[u8] {
    let word = word.strip_suffix(b":").unwrap_or(word);
    let mut parts = word.rsplit(|&byte| byte == b':' || byte == b'.');
    parts.next().unwrap_or_default()
}

fn has_a_usual_name(word: &[u8]) -> bool {
    let name = last_part(word);
    let mut endings = ["Error", "Exception", "Interrupt"].iter();
    name.iter()
        .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && endings.any(|ending| name.ends_with(ending.as_bytes()))
}

/// `StopIteration:` or `socket.timeout:`, and not `WARNING:` or `train.py:`.
fn is_a_class(word: &[u8]) -> bool {
    let name = last_part(word);
    let is_of_a_name = |&byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    let capitals = name.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_qualified = name.len() + 1 < word.len() && name.len() > 4;
    word.iter().rev().skip(1).all(is_of_a_name)
        && !name.ends_with(b"Warning")
        && (is_qualified || (2..name.len() / 2).contains(&capitals))
}
