//! `LIKE` with several `%` wildcards, as a search for each part in turn.
//!
//! Arrow has quick ways for a prefix, a suffix and one inner part, and a regular expression for the rest.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, Like};
use memchr::memmem::Finder;

use super::Kernel;

pub(super) fn kernel(expr: &Expr, schema: &DFSchema) -> Option<Kernel> {
    let Expr::Like(Like {
        negated,
        expr: text,
        pattern,
        escape_char: None,
        case_insensitive: false,
    }) = expr
    else {
        return None;
    };
    let (pattern, negated) = (Pattern::new(pattern.as_literal()?.try_as_str()??)?, *negated);
    let run = move |args: &[ColumnarValue]| {
        let matches = |text: &str| pattern.matches(text.as_bytes()) != negated;
        Ok(Arc::new(BooleanArray::from_unary(args[0].to_array(1)?.as_string_view(), matches)) as _)
    };
    (text.get_type(schema).ok()? == DataType::Utf8View)
        .then(|| Kernel { args: vec![(**text).clone()], run: Box::new(run) })
}

struct Pattern {
    prefix: Vec<u8>,
    inner: Vec<Finder<'static>>,
    suffix: Vec<u8>,
}

impl Pattern {
    fn new(pattern: &str) -> Option<Pattern> {
        let (prefix, rest) = pattern.split_once('%').filter(|_| !pattern.contains(['_', '\\']))?;
        let (inner, suffix) = rest.rsplit_once('%').unwrap_or(("", rest));
        let inner: Vec<Finder> = inner
            .split('%')
            .filter(|part| !part.is_empty())
            .map(|part| Finder::new(part).into_owned())
            .collect();
        let parts = inner.len() + usize::from(!prefix.is_empty()) + usize::from(!suffix.is_empty());
        (parts > 1).then(|| Pattern { prefix: prefix.into(), inner, suffix: suffix.into() })
    }

    fn matches(&self, text: &[u8]) -> bool {
        let text =
            if self.prefix.is_empty() { Some(text) } else { text.strip_prefix(&self.prefix[..]) };
        let text = if self.suffix.is_empty() {
            text
        } else {
            text.and_then(|text| text.strip_suffix(&self.suffix[..]))
        };
        let after =
            |text: &'_ [u8], part: &Finder| part.find(text).map(|at| at + part.needle().len());
        text.and_then(|text| {
            self.inner.iter().try_fold(text, |text, part| Some(&text[after(text, part)?..]))
        })
        .is_some()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;
    use arrow::compute::like;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_arrow(pattern in "[aé]{0,2}%[aé]{1,2}%[aé]{1,2}%?[aé]?", texts in prop::collection::vec("[aé\n]{0,8}", 40)) {
            let ours = Pattern::new(&pattern).expect("it has several parts");
            let expected = like(&StringArray::from(texts.clone()), &StringArray::new_scalar(&pattern)).unwrap();
            prop_assert_eq!(texts.iter().map(|text| Some(ours.matches(text.as_bytes()))).collect::<BooleanArray>(), expected);
        }
    }
}
