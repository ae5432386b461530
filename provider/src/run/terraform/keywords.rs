//! The arguments that take one of a few words.

use plugin::{AttributeType, Codec, Known, Mismatch, Value, parse_text};

use crate::{rules, run::WaitUntil, terraform::Tag};

/// When a resource runs its job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunOn {
    /// On create, and when an input changes.
    Create,
    /// Only when the resource is destroyed.
    Destroy,
    /// Never: the inputs are only recorded.
    Never,
}

/// Gives an enum its words. Decoding, the error for another word, and the docs all come from this list.
macro_rules! keywords {
    ($type:ty { $($variant:ident = $word:literal, $meaning:literal;)+ }) => {
        impl $type {
            /// A sentence for each word, for the argument's description.
            pub const DESCRIPTION: &'static str =
                concat!($("`\"", $word, "\"` ", $meaning, ". "),+).trim_ascii_end();

            /// The word in a configuration and in state.
            pub const fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl Codec<Tag> for $type {
            type Item = Self;

            fn kind() -> AttributeType {
                AttributeType::String
            }

            fn decode(value: &Value) -> Result<Self, Mismatch> {
                match parse_text::<String>(value)?.as_str() {
                    $($word => Ok(Self::$variant),)+
                    other => Err(Mismatch::Invalid(expected_one_of(&[$($word),+], other))),
                }
            }

            fn encode(&self) -> Value {
                Known::Text(self.keyword().to_owned()).into()
            }
        }
    };
}

keywords!(RunOn {
    Create = "create", "runs on create and when an input changes";
    Destroy = "destroy", "runs only when the resource is destroyed";
    Never = "never", "only records the inputs, for work done elsewhere";
});

keywords!(WaitUntil {
    Ended = "ended", "waits until every replica has ended";
    Running = "running", "waits until each has started";
});

/// The complaint about a word that is not among those `allowed`.
pub fn expected_one_of(allowed: &[&str], given: &str) -> String {
    let hint = rules::did_you_mean(given, allowed.iter().copied());
    format!("Expected one of {allowed:?}, got {given:?}.{hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(word: &str) -> Value {
        Known::Text(word.to_owned()).into()
    }

    fn assert_stored_as<T: Codec<Tag>>(value: T, word: &str) {
        assert!(value.encode() == text(word), "{word}");
        assert!(T::decode(&text(word)).ok() == Some(value), "{word}");
    }

    #[test]
    fn the_words_in_stored_state_keep_their_meaning() {
        assert_stored_as(RunOn::Create, "create");
        assert_stored_as(RunOn::Destroy, "destroy");
        assert_stored_as(RunOn::Never, "never");
        assert_stored_as(WaitUntil::Ended, "ended");
        assert_stored_as(WaitUntil::Running, "running");
    }

    #[test]
    fn another_word_is_answered_with_the_allowed_ones() {
        let Err(Mismatch::Invalid(reason)) = RunOn::decode(&text("destory")) else {
            panic!("the word was not refused");
        };
        assert_eq!(
            reason,
            r#"Expected one of ["create", "destroy", "never"], got "destory". Did you mean "destroy"?"#
        );
    }
}
