//! Puts the values of variables in place of `${NAME}` and `${hivevar:NAME}`.

use std::collections::BTreeMap;
use std::ops::Range;

use howdah_executor::{Position, closest_name};

use super::{Kind, tokens};
use crate::diagnostic::Diagnostic;

const PREFIX: &str = "hivevar:";

pub(crate) struct Variables(BTreeMap<String, String>);

/// A statement with its variables filled in.
#[derive(Debug, Default)]
pub(crate) struct Expanded {
    pub text: String,
    /// The bytes of each value, and those of the reference that it replaced.
    values: Vec<(Range<usize>, Range<usize>)>,
}

impl Variables {
    pub fn new(variables: &[(String, String)]) -> Self {
        Variables(variables.iter().cloned().collect())
    }

    /// Carries out `statement` if it is `SET hivevar:NAME = VALUE`, and says whether it was.
    pub fn assign(&mut self, statement: &str) -> bool {
        let words = statement
            .split_once(char::is_whitespace)
            .filter(|(first, _)| first.eq_ignore_ascii_case("set"));
        let assignment =
            words.and_then(|(_, rest)| rest.trim_start().strip_prefix(PREFIX)?.split_once('='));
        assignment
            .map(|(name, value)| self.0.insert(name.trim().to_owned(), value.trim().to_owned()))
            .is_some()
    }

    /// As in Hive, this reaches into strings. It fails with the offset of a name that has no value.
    pub fn expand(&self, written: &str) -> Result<Expanded, (Diagnostic, usize)> {
        let mut expanded = Expanded::default();
        let mut copied = 0;
        for token in tokens(written) {
            let text = &written[token.bytes.clone()];
            // A file whose lines end in CR alone: the parser would let a comment run on to its end.
            if token.kind == Kind::Space && text.starts_with('\r') && !text.starts_with("\r\n") {
                expanded.text += &written[copied..token.bytes.start];
                expanded.text.push('\n');
                copied = token.bytes.start + 1;
            }
            let dollars = text
                .match_indices('$')
                .map(|(at, _)| token.bytes.start + at)
                .filter(|_| token.kind != Kind::Comment);
            for start in dollars {
                let Some(name) = reference(&written[start..]) else { continue };
                expanded.text += &written[copied..start];
                copied = start + name.len() + "${}".len();
                let value = self
                    .value(name.strip_prefix(PREFIX).unwrap_or(name))
                    .map_err(|error| (error, start))?;
                expanded
                    .values
                    .push((expanded.text.len()..expanded.text.len() + value.len(), start..copied));
                expanded.text += value;
            }
        }
        expanded.text += &written[copied..];
        Ok(expanded)
    }

    fn value(&self, name: &str) -> Result<&str, Diagnostic> {
        self.0.get(name).map(String::as_str).ok_or_else(|| {
            let near =
                closest_name(name, self.0.keys()).map(|near| format!("did you mean {near}?"));
            let hint = near.unwrap_or_else(|| format!("give it one with --hivevar {name}=VALUE"));
            Diagnostic::new(format!("variable {name} has no value")).with_hint(Some(hint))
        })
    }
}

/// The name in the `${name}` that `text` starts with.
fn reference(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let length = rest.find(|c: char| !c.is_alphanumeric() && !"_.:-".contains(c))?;
    (length > 0 && rest[length..].starts_with('}')).then(|| &rest[..length])
}

impl Expanded {
    /// Which byte of the statement as written is at this position of the expanded one.
    pub fn written_offset(&self, position: Position) -> usize {
        let offset = position.offset_in(&self.text);
        match self.values.iter().rfind(|(value, _)| value.start <= offset) {
            None => offset,
            Some((value, reference)) if value.contains(&offset) => reference.start,
            Some((value, reference)) => reference.end + offset - value.end,
        }
    }
}
