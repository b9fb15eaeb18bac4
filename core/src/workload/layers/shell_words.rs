//! A shell's words: quotes, comments and variables. Whatever else it meets is not understood.

use super::UNKNOWN;
use crate::launchers::variables::{OF_EACH_TASK, is_among};
use crate::model::environment::Environment;

/// The most text that a script's words may grow to.
const MAX_EXPANDED: usize = 1 << 20;
/// Commands that only print, and so may stand in `$(...)`.
const HARMLESS: &str = "date expr hostname id nproc pwd uname whoami";

/// What a shell knows while it reads.
pub(super) struct Variables<'a> {
    pub inherited: &'a Environment,
    /// What it has set or removed since, the latest last.
    pub own: Vec<(String, Option<String>)>,
    /// Those of which it has asked whether they are set.
    pub defaults: Vec<String>,
    /// From `$1` on.
    pub arguments: Vec<String>,
}

impl Variables<'_> {
    pub fn get(&self, name: &str) -> Option<String> {
        if let Ok(position) = name.parse::<usize>() {
            let Some(index) = position.checked_sub(1) else {
                return Some(UNKNOWN.into());
            };
            return self.arguments.get(index).cloned();
        }
        if let Some((_, value)) = self.own.iter().rfind(|(own, _)| own == name) {
            return value.clone();
        }
        if name == "PWD" {
            return Some(".".into());
        }
        if is_among(OF_EACH_TASK, name) && name != "SLURM_SUBMIT_DIR" {
            return Some(UNKNOWN.into());
        }
        self.inherited.text(name).map(String::from)
    }
}

/// A script, of which `rest` is still to be read.
pub(super) struct Reader<'a> {
    rest: &'a str,
    pub variables: Variables<'a>,
    pub has_opened_a_file: bool,
    /// The words that the present one has turned into, and the start of the next.
    fields: Vec<String>,
    field: Option<String>,
    expanded: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Splitting {
    AtBlanks,
    /// In double quotes, and in the value of an assignment.
    Never,
}

impl<'a> Reader<'a> {
    pub fn new(script: &'a str, variables: Variables<'a>) -> Self {
        Self {
            rest: script,
            variables,
            has_opened_a_file: false,
            fields: Vec::new(),
            field: None,
            expanded: 0,
        }
    }

    fn eat(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn take_while(&mut self, fits: fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|letter| !fits(letter));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_letter(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next()?;
        self.rest = letters.as_str();
        Some(letter)
    }

    /// Goes to the next statement, and says whether there is one.
    pub fn has_a_statement(&mut self) -> bool {
        while !self.has_a_word() {
            if !(self.eat("\n") || self.eat(";") || self.eat("&&")) {
                return false;
            }
        }
        true
    }

    /// Goes to the statement's next word, and says whether there is one.
    pub fn has_a_word(&mut self) -> bool {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.eat("#") {
            self.take_while(|letter| letter != '\n');
        }
        !(self.rest.is_empty() || self.rest.starts_with(['\n', ';']) || self.rest.starts_with("&&"))
    }

    /// The name, if the next word is an assignment. Its value is then next.
    pub fn take_assigned_name(&mut self) -> Option<&'a str> {
        let end = self.rest.find(|letter| !is_in_a_name(letter))?;
        let (name, rest) = self.rest.split_at(end);
        let value = rest.strip_prefix('=')?;
        if !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return None;
        }
        self.rest = value;
        Some(name)
    }

    pub fn take_value(&mut self) -> Option<String> {
        Some(self.take(Splitting::Never)?.join(" "))
    }

    /// What the next word turns into. A redirection of a standard stream turns into nothing.
    pub fn take_word(&mut self) -> Option<Vec<String>> {
        let signs = [
            "2>&1", "1>&2", ">&2", "2>>", "1>>", ">>", "2>", "1>", ">", "<",
        ];
        let Some(sign) = signs.into_iter().find(|sign| self.eat(sign)) else {
            return self.take(Splitting::AtBlanks);
        };
        if !sign.contains('&') {
            self.has_opened_a_file = true;
            self.has_a_word().then_some(())?;
            // An empty word is the second half of a sign that is not known.
            self.take(Splitting::Never)?.first()?;
        }
        Some(Vec::new())
    }

    fn take(&mut self, splitting: Splitting) -> Option<Vec<String>> {
        if self.rest.starts_with("~/") && self.eat("~") {
            self.push(&self.variables.get("HOME")?, Splitting::Never)?;
        }
        while !self.is_at_the_end_of_a_word() {
            match self.take_letter()? {
                '\'' => {
                    let text = self.take_until("'")?;
                    self.push(text, Splitting::Never)?;
                }
                '"' => self.take_double_quoted()?,
                '$' => self.take_expansion(splitting)?,
                '\\' if self.eat("\n") => {}
                '\\' => {
                    let letter = self.take_letter()?;
                    self.push_letter(letter);
                }
                '*' | '?' | '[' if splitting == Splitting::AtBlanks => self.push_letter(UNKNOWN),
                '~' => self.push_letter(UNKNOWN),
                '|' | '&' | '<' | '>' | '(' | ')' | '{' | '}' | '`' => return None,
                letter => self.push_letter(letter),
            }
        }
        self.fields.extend(self.field.take());
        Some(std::mem::take(&mut self.fields))
    }

    fn is_at_the_end_of_a_word(&self) -> bool {
        self.rest.is_empty()
            || self.rest.starts_with([' ', '\t', '\n', ';'])
            || self.rest.starts_with("&&")
    }

    fn take_double_quoted(&mut self) -> Option<()> {
        if self.eat("$@\"") || self.eat("${@}\"") {
            return self.push_arguments(Splitting::Never);
        }
        self.field.get_or_insert_default();
        loop {
            match self.take_letter()? {
                '"' => return Some(()),
                '`' => return None,
                '$' => self.take_expansion(Splitting::Never)?,
                '\\' if self.eat("\n") => {}
                '\\' if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    let letter = self.take_letter()?;
                    self.push_letter(letter);
                }
                letter => self.push_letter(letter),
            }
        }
    }

    /// What follows a `$`.
    fn take_expansion(&mut self, splitting: Splitting) -> Option<()> {
        if ["@", "*", "{@}", "{*}"].iter().any(|all| self.eat(all)) {
            return self.push(&self.variables.arguments.join(" "), splitting);
        }
        let mut value = Some(UNKNOWN.to_string());
        if self.eat("((") {
            let sum = self.take_until("))")?;
            (!sum.contains(['=', '`', '\n']) && !sum.contains("$(")).then_some(())?;
        } else if self.eat("(") {
            is_harmless(self.take_until(")")?).then_some(())?;
        } else if self.eat("{") {
            value = self.take_braced()?;
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            let digit = self.take_letter()?;
            value = self.variables.get(&digit.to_string());
        } else if !["?", "$", "#"].iter().any(|special| self.eat(special)) {
            let name = Some(self.take_while(is_in_a_name)).filter(|name| !name.is_empty())?;
            value = self.variables.get(name);
        }
        match value {
            Some(value) => self.push(&value, splitting),
            None => Some(()),
        }
    }

    /// What follows a `${`, and the value if there is one.
    fn take_braced(&mut self) -> Option<Option<String>> {
        let name = self.take_while(is_in_a_name);
        let operation = self.take_until("}")?;
        let value = self.variables.get(name);
        if operation.is_empty() {
            return Some(value);
        }
        if operation.contains(['=', '(', '`', '"', '\'', '\\']) {
            return None;
        }
        // Such as `${A:-${B}}`.
        for _ in operation.matches('{') {
            self.eat("}").then_some(())?;
        }
        self.variables.defaults.push(name.into());
        let (default, value) = match operation.split_once('-') {
            Some((":", default)) => (default, value.filter(|value| !value.is_empty())),
            Some(("", default)) => (default, value),
            _ => return Some(Some(UNKNOWN.into())),
        };
        if default.contains(['$', '~']) {
            return Some(value.or(Some(UNKNOWN.into())));
        }
        Some(value.or(Some(default.into())))
    }

    fn push_letter(&mut self, letter: char) {
        self.field.get_or_insert_default().push(letter);
    }

    fn push(&mut self, text: &str, splitting: Splitting) -> Option<()> {
        self.expanded += text.len() + 1;
        if self.expanded > MAX_EXPANDED {
            return None;
        }
        if splitting == Splitting::Never {
            self.field.get_or_insert_default().push_str(text);
            return Some(());
        }
        for letter in text.chars() {
            match letter {
                ' ' | '\t' | '\n' => self.fields.extend(self.field.take()),
                '*' | '?' | '[' => self.push_letter(UNKNOWN),
                letter => self.push_letter(letter),
            }
        }
        Some(())
    }

    /// Each as a word of its own.
    fn push_arguments(&mut self, splitting: Splitting) -> Option<()> {
        for (index, argument) in self.variables.arguments.clone().iter().enumerate() {
            if index > 0 {
                self.fields.extend(self.field.take());
            }
            self.push(argument, splitting)?;
        }
        Some(())
    }
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_harmless(command: &str) -> bool {
    let is_plain = |letter: char| is_in_a_name(letter) || " +-%:".contains(letter);
    let program = command.split(' ').next().unwrap_or_default();
    command.chars().all(is_plain) && HARMLESS.split(' ').any(|name| name == program)
}
