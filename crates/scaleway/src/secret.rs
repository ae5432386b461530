//! Secret bytes, and keeping them out of text that a server sends back.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretSlice};
use serde::{Deserialize, Deserializer};

/// Bytes that never print, and are wiped when the last clone is dropped.
#[derive(Clone)]
pub struct Secret(Arc<SecretSlice<u8>>);

impl Secret {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(bytes.into().into()))
    }

    pub fn expose(&self) -> &[u8] {
        self.0.expose_secret()
    }

    /// For secrets that came from text.
    pub fn expose_text(&self) -> String {
        String::from_utf8_lossy(self.expose()).into_owned()
    }

    /// The ways in which a server might quote it.
    fn spellings(&self) -> [String; 3] {
        let text = self.expose_text();
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        let escaped = quoted[1..quoted.len() - 1].to_owned();
        [text, escaped, BASE64_STANDARD.encode(self.expose())]
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

const MASK: &str = "[redacted]";
/// A run of this many bytes in common with a secret is taken for a quotation of it.
const QUOTATION: usize = 8;
/// Server text is cut to this many characters.
const LONGEST: usize = 2000;

/// Text from outside, without the control characters and escape sequences that act on a terminal.
fn printable(text: &str) -> String {
    let plain = strip_ansi_escapes::strip_str(text.replace(['\t', '\n'], " "));
    plain.chars().filter(|c| !c.is_control()).collect()
}

/// The secrets that this process has sent to the API.
#[derive(Default)]
pub struct Scrubber(Mutex<Vec<Secret>>);

impl Scrubber {
    pub fn learn(&self, secret: &Secret) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains(secret) {
            known.push(secret.clone());
        }
    }

    /// Makes a server's message fit to show: masked, and of a bearable length.
    pub fn clean(&self, text: &str, carried: Option<&Secret>) -> String {
        self.mask(text, carried)
            .trim()
            .chars()
            .take(LONGEST)
            .collect()
    }

    /// Masks the end of a secret at the very start of `text`, where a cut may have gone through it.
    pub fn mask_cut_start(&self, text: &str) -> String {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let ends_a_secret = |&length: &usize| {
            text.is_char_boundary(length)
                && known
                    .iter()
                    .any(|secret| secret.expose().ends_with(&text.as_bytes()[..length]))
        };
        match (1..=text.len()).rfind(ends_a_secret) {
            Some(length) => format!("{MASK}{}", &text[length..]),
            None => text.to_owned(),
        }
    }

    /// What the request `carried` is masked even in part and however short. Other secrets are
    /// masked when whole and long enough not to match by chance.
    pub fn mask(&self, text: &str, carried: Option<&Secret>) -> String {
        printable(&self.hide(text, carried))
    }

    /// Makes text fit to show line by line. A secret may span several of them.
    pub fn mask_lines(&self, text: &str) -> Vec<String> {
        self.hide(text, None).lines().map(printable).collect()
    }

    fn hide(&self, text: &str, carried: Option<&Secret>) -> String {
        let mut hidden = vec![false; text.len()];
        for spelling in carried.iter().flat_map(|secret| secret.spellings()) {
            let width = spelling.len().clamp(1, QUOTATION);
            let pieces: HashSet<_> = spelling.as_bytes().windows(width).collect();
            for (at, piece) in text.as_bytes().windows(width).enumerate() {
                if pieces.contains(piece) {
                    hidden[at..at + width].fill(true);
                }
            }
        }
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = known
            .iter()
            .filter(|secret| (QUOTATION..=text.len()).contains(&secret.expose().len()));
        for spelling in known.flat_map(Secret::spellings) {
            for (at, found) in text.match_indices(&spelling) {
                hidden[at..at + found.len()].fill(true);
            }
        }

        let mut shown = String::new();
        for (at, c) in text.char_indices() {
            if !hidden[at..at + c.len_utf8()].contains(&true) {
                shown.push(c);
            } else if !shown.ends_with(MASK) {
                shown.push_str(MASK);
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_partial_quotation_is_masked() {
        let secret = Secret::new("postgres://app:hunter2@db/prod");
        let shown = Scrubber::default().clean("bad value postgres://app:hun...", Some(&secret));
        assert_eq!(shown, "bad value [redacted]...");
    }

    #[test]
    fn the_end_of_a_secret_is_masked_where_a_cut_went_through_it() {
        let scrubber = Scrubber::default();
        scrubber.learn(&Secret::new("first line\nhunter2-é9"));
        assert_eq!(
            scrubber.mask_cut_start("line\nhunter2-é9 and on"),
            "[redacted] and on"
        );
        assert_eq!(scrubber.mask_cut_start("other text"), "other text");
    }

    #[test]
    fn terminal_controls_are_removed() {
        assert_eq!(printable("\u{1b}[31mred\u{1b}[0m\u{7}\r\tok"), "red ok");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_spelling_of_a_sent_secret_survives(value in "[A-Z\"\\\\é\n]{8,40}", carried: bool) {
            let (scrubber, secret) = (Scrubber::default(), Secret::new(value));
            scrubber.learn(&secret);
            for spelling in secret.spellings() {
                let shown = scrubber.clean(&format!("<{spelling}>"), carried.then_some(&secret));
                prop_assert_eq!(shown, "<[redacted]>");
            }
        }
    }
}
