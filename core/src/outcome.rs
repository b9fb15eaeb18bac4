//! A verdict made ready to act on, in a form that can cross from one process to another.

use crate::{Repair, Resource, Scope};

/// One line for slurmd's log or syslog.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// It belongs at debug level.
    pub routine: bool,
    /// The `key=value` line.
    pub line: String,
}

/// Everything that a front end does about a verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The launch must not go on, for a fault of this scope.
    pub refusal: Option<Scope>,
    /// The changes to make.
    pub repairs: Vec<Repair>,
    /// Text for the user.
    pub told: String,
    /// Lines for the log.
    pub records: Vec<Record>,
}

impl Outcome {
    /// As bytes: a tag and two fields for each item, each ended by NUL. No field can hold a NUL, since they are C
    /// strings or escaped text.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut put = |fields: [&str; 3]| {
            for field in fields {
                bytes.extend(field.bytes().filter(|&byte| byte != 0).chain([0]));
            }
        };
        if let Some(scope) = self.refusal {
            put(["refuse", scope.as_str(), ""]);
        }
        for repair in &self.repairs {
            match repair {
                Repair::SetVariable { name, value } => put(["set", name, value]),
                Repair::UnsetVariable { name } => put(["unset", name, ""]),
                Repair::SetSoftLimit { resource, value } => {
                    put(["limit", resource.variable(), &value.to_string()])
                }
                Repair::SetArgument { index, value } => {
                    put(["argument", &index.to_string(), value])
                }
                Repair::SetNodeAddress { node, address } => put(["address", node, address]),
            }
        }
        for record in &self.records {
            put([
                "log",
                if record.routine { "routine" } else { "" },
                &record.line,
            ]);
        }
        put(["end", &self.told, ""]);
        bytes
    }

    /// The inverse of [`Outcome::encode`]; `None` for bytes that are cut short or are something else.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = std::str::from_utf8(bytes).ok()?.split('\0');
        let mut outcome = Self::default();
        loop {
            let (tag, a, b) = (fields.next()?, fields.next()?, fields.next()?);
            match tag {
                "refuse" => {
                    outcome.refusal = [Scope::Node, Scope::Job, Scope::Site]
                        .into_iter()
                        .find(|s| s.as_str() == a);
                }
                "set" => outcome.repairs.push(Repair::set(a, b)),
                "unset" => outcome.repairs.push(Repair::unset(a)),
                "limit" => {
                    let resource = [Resource::Memlock, Resource::OpenFiles]
                        .into_iter()
                        .find(|r| r.variable() == a)?;
                    outcome.repairs.push(Repair::SetSoftLimit {
                        resource,
                        value: b.parse().ok()?,
                    });
                }
                "argument" => outcome.repairs.push(Repair::SetArgument {
                    index: a.parse().ok()?,
                    value: b.into(),
                }),
                "address" => outcome.repairs.push(Repair::SetNodeAddress {
                    node: a.into(),
                    address: b.into(),
                }),
                "log" => outcome.records.push(Record {
                    routine: !a.is_empty(),
                    line: b.into(),
                }),
                "end" => {
                    return Some(Self {
                        told: a.into(),
                        ..outcome
                    });
                }
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_crosses_whole_or_not_at_all() {
        let outcome = Outcome {
            refusal: Some(Scope::Job),
            repairs: vec![
                Repair::set("A", "b=c\n"),
                Repair::unset("D"),
                Repair::SetSoftLimit {
                    resource: Resource::OpenFiles,
                    value: u64::MAX,
                },
                Repair::SetArgument {
                    index: 2,
                    value: "x".into(),
                },
                Repair::SetNodeAddress {
                    node: "n1".into(),
                    address: "::1".into(),
                },
            ],
            told: "two\nlines\n".into(),
            records: vec![Record {
                routine: true,
                line: "k=v".into(),
            }],
        };
        let bytes = outcome.encode();
        assert_eq!(Outcome::decode(&bytes), Some(outcome));
        assert!((0..bytes.len() - 1).all(|length| Outcome::decode(&bytes[..length]).is_none()));
    }
}
