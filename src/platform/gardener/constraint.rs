//! Parses version constraints such as `>= 1.30, < 1.33 || ~1.28` in the way that Gardener's semver library does.
//!
//! The semver crate does not fit: it has no `||`, `!=` or `A - B`, and reads a bare version as a caret.

use std::str::FromStr;

use crate::model::Version;

/// Longer operators come first, so that `>=` is not parsed as `>`.
const OPERATORS: &[(&str, Operator)] = &[
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

/// A version is allowed if it satisfies all terms of any one of the inner lists.
#[derive(Debug)]
pub struct Constraint(Vec<Vec<Term>>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

#[derive(Debug)]
struct Term {
    operator: Operator,
    /// The numbers before the first wildcard. With fewer than three, the term matches a range of versions.
    numbers: Vec<u64>,
    pre: String,
}

impl Constraint {
    /// Returns false for text that is not a version.
    pub fn allows(&self, version: &str) -> bool {
        Version::parse(version)
            .is_some_and(|version| self.0.iter().any(|terms| terms.iter().all(|term| term.holds(&version))))
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives: Option<_> = text.split("||").map(terms).collect();
        alternatives.map(Self).ok_or_else(|| format!("`{text}` is not a version constraint"))
    }
}

fn terms(text: &str) -> Option<Vec<Term>> {
    let is_gap = |character: char| character == ',' || character.is_whitespace();
    let mut words = text.split(is_gap).filter(|word| !word.is_empty()).peekable();
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        if words.next_if_eq(&"-").is_some() {
            terms.extend([Term::new(Operator::AtLeast, word)?, Term::new(Operator::AtMost, words.next()?)?]);
            continue;
        }
        let split = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)));
        let (operator, rest) = split.unwrap_or((Operator::Equal, word));
        terms.push(Term::new(operator, if rest.is_empty() { words.next()? } else { rest })?);
    }
    (!terms.is_empty()).then_some(terms)
}

impl Term {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let is_wildcard = |part: &str| matches!(part, "x" | "X" | "*");
        let zeroed: Vec<_> = core.split('.').map(|part| if is_wildcard(part) { "0" } else { part }).collect();
        let plain = format!("v{}{suffix}", zeroed.join("."));
        let version = Version::parse(&plain)?;
        let given = core.split('.').take_while(|part| !is_wildcard(part)).count();
        let numbers = <[u64; 3]>::from(version.core()).into_iter().take(given).collect();
        Some(Self { operator, numbers, pre: version.pre.to_owned() })
    }

    fn holds(&self, version: &Version) -> bool {
        let core = <[u64; 3]>::from(version.core());
        let shares = |count: usize| core.iter().zip(&self.numbers).take(count).all(|(ours, theirs)| ours == theirs);
        let order = match self.numbers[..] {
            [major, minor, patch] => version.cmp(&Version { major, minor, patch, pre: &self.pre, ..*version }),
            _ => core.iter().take(self.numbers.len()).cmp(&self.numbers),
        };
        match self.operator {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::Below => order.is_lt(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost => order.is_le(),
            Operator::Tilde => order.is_ge() && shares(2),
            Operator::Caret => {
                let leading_zeros = self.numbers.iter().take_while(|number| **number == 0).count();
                order.is_ge() && shares(leading_zeros + 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_allow_what_gardener_allows() {
        for (text, allowed, refused) in [
            ("1.30", "1.30.0 1.30.9", "1.29.9 1.31.0"),
            ("= 1.30.x", "1.30.9", "1.31.0"),
            ("=v1.30.2", "1.30.2", "1.30.3"),
            ("!= 1.30", "1.29.9 1.31.0", "1.30.5"),
            ("<= 1.30", "1.30.9", "1.31.0"),
            ("=< 1.30.2", "1.30.2", "1.30.3"),
            ("> 1.30", "1.31.0", "1.30.9"),
            ("< 1.30", "1.29.9", "1.30.0"),
            ("=> 1.30", "1.30.0", "1.29.9"),
            (">= 1.30.0-0", "1.30.0", "1.29.9"),
            ("~1.30.2", "1.30.2 1.30.9", "1.30.1 1.31.0"),
            ("~> 1", "1.0.0 1.99.0", "2.0.0"),
            ("^1.30", "1.30.0 1.99.0", "1.29.9 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("1.29 - 1.30", "1.29.0 1.30.9", "1.28.9 1.31.0"),
            (">= 1.30, < 1.32 != 1.31.1 || 1.28.X", "1.28.4 1.31.2", "1.29.0 1.31.1 1.32.0"),
            ("*", "1.30.0", "latest"),
        ] {
            let constraint: Constraint = text.parse().unwrap();
            assert!(allowed.split(' ').all(|version| constraint.allows(version)), "{text} allows {allowed}");
            assert!(!refused.split(' ').any(|version| constraint.allows(version)), "{text} refuses {refused}");
        }
    }

    #[test]
    fn invalid_constraints_are_rejected() {
        for text in ["", ">=", "1.30 ||", "1.30 -", "- 1.30", ">= one", "1.2.3.4", ">>1", "vv1", "1.語", "> 1 - 2 - 3"]
        {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
