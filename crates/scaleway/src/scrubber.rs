//! Keeps secrets, and whatever may hold one, out of text that a server sends back.

use std::{collections::HashSet, ops::Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};

use crate::{Secret, secret::MASK};

/// A run of this many bytes in common with a value is taken for a quotation of it.
const QUOTATION: usize = 8;
/// An input shorter than this is masked only where the text marks it as a value.
const SHORTEST_WORD: usize = 4;
/// Server text is cut to this many characters.
const LONGEST: usize = 2000;

/// What one request holds that its answer must not be quoted with.
#[derive(Clone, Default)]
pub struct Carried {
    /// Masked even in part, and however short.
    pub secret: Option<Secret>,
    /// Command words, arguments and variables' values, any of which may hold a secret. A long one is
    /// masked even in part. A short one, such as `1` or `sh`, only where it stands by itself.
    pub inputs: Vec<String>,
}

/// The secrets that this process has sent to the API or read from it. They are masked in every answer, and so is each of
/// their lines, since a job's output comes line by line. A short one is masked only in a job's output.
#[derive(Default)]
pub struct Scrubber {
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    secrets: Vec<Secret>,
    /// The spellings of the secrets and of their lines that are too long to match by chance.
    long: HashSet<String>,
    /// Those that are shorter, and yet more than a digit or two.
    short: HashSet<String>,
}

/// Where text comes from.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Server,
    Job,
}

impl Scrubber {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock()
    }

    pub fn learn(&self, secret: &Secret) {
        let mut known = self.known();
        if known.secrets.contains(secret) {
            return;
        }
        known.secrets.push(secret.clone());
        if secret.expose().len() >= QUOTATION {
            known.long.extend(spellings(secret));
        }
        let text = secret.expose_text();
        // A log may break a line at a carriage return too, and is shown without control characters.
        let lines = text.lines().chain(text.split(['\r', '\n']));
        for line in lines.flat_map(|line| [line.to_owned(), printable(line)]) {
            let line = line.trim();
            if line.len() >= QUOTATION {
                known.long.extend([line.to_owned(), json_escaped(line)]);
            } else if line.len() >= SHORTEST_WORD {
                known.short.insert(line.to_owned());
            }
        }
    }

    /// Makes a server's message fit to show: masked, on one line, and of a bearable length.
    pub fn clean(&self, text: &str, carried: &Carried) -> String {
        shorten(&self.make_fit(text, carried, Author::Server))
    }

    /// Masks one line of a job's output. It keeps its control characters, unless they hide a secret.
    pub fn mask_line(&self, text: &str) -> String {
        let mask = |text: &str| self.mask(text, &Carried::default(), Author::Job);
        let masked = mask(text);
        if masked.contains(char::is_control) {
            for plain in [printable, readable].map(|strip| strip(&masked)) {
                let again = mask(&plain);
                if again != plain {
                    return again;
                }
            }
        }
        masked
    }

    /// Makes one line fit to show, whole and with its indentation.
    pub fn clean_line(&self, text: &str) -> String {
        readable(&self.mask_line(text))
    }

    /// Masks twice: the removal of an escape sequence can bite into a secret, or join its parts.
    fn make_fit(&self, text: &str, carried: &Carried, author: Author) -> String {
        let masked = self.mask(text, carried, author);
        let plain = printable(&masked);
        if plain == masked {
            return plain;
        }
        self.mask(&plain, carried, author)
    }

    /// Makes text fit to show line by line. A secret may span several of them.
    pub fn clean_lines(&self, text: &str) -> Vec<String> {
        self.mask(text, &Carried::default(), Author::Job)
            .lines()
            .map(|line| self.clean_line(line))
            .collect()
    }

    /// Masks the end of a secret at the very start of `text`, where a cut may have gone through it.
    pub fn mask_cut_start(&self, text: &str) -> String {
        let known = self.known();
        for length in (1..=text.len()).rev() {
            if let Some((start, rest)) = text.split_at_checked(length)
                && known
                    .long
                    .iter()
                    .chain(&known.short)
                    .any(|spelling| spelling.ends_with(start))
            {
                return format!("{MASK}{rest}");
            }
        }
        text.to_owned()
    }

    fn mask(&self, text: &str, carried: &Carried, author: Author) -> String {
        let mut places = Vec::new();
        for spelling in carried.secret.iter().flat_map(spellings) {
            places.extend(quotations(text, &spelling));
        }
        for input in &carried.inputs {
            for spelling in [input, &json_escaped(input)] {
                if spelling.len() >= QUOTATION {
                    places.extend(quotations(text, spelling));
                } else if !spelling.is_empty() {
                    places.extend(occurrences(text, spelling).filter(|at| stands_alone(text, at)));
                }
            }
        }
        let known = self.known();
        for spelling in known.long.iter().filter(|each| each.len() <= text.len()) {
            places.extend(occurrences(text, spelling));
        }
        if author == Author::Job {
            for secret in &known.short {
                places.extend(occurrences(text, secret).filter(|at| stands_alone(text, at)));
            }
        }
        places.retain(|place| place.len() >= QUOTATION || !is_within_an_id(text, place));
        replace_with_mask(text, places)
    }
}

/// Trims text, and cuts it to a bearable length.
pub fn shorten(text: &str) -> String {
    text.trim().chars().take(LONGEST).collect()
}

/// Text from outside, without the control characters and escape sequences that act on a terminal.
fn printable(text: &str) -> String {
    let plain = strip_ansi_escapes::strip_str(text.replace(['\t', '\n'], " "));
    plain.chars().filter(|c| !c.is_control()).collect()
}

/// A line of a job's output for people to read. What a carriage return would overwrite stays, with a space after it.
pub fn readable(line: &str) -> String {
    printable(&line.trim_matches('\r').replace('\r', " "))
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The ways in which a server might quote a secret.
fn spellings(secret: &Secret) -> [String; 3] {
    let text = secret.expose_text();
    [
        json_escaped(&text),
        text,
        BASE64_STANDARD.encode(secret.expose()),
    ]
}

fn occurrences(text: &str, value: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(value)
        .map(|(at, found)| at..at + found.len())
}

/// Where `text` has a run of [`QUOTATION`] bytes of `value`, or all of a shorter one.
fn quotations(text: &str, value: &str) -> Vec<Range<usize>> {
    let width = value.len().clamp(1, QUOTATION);
    let pieces: HashSet<_> = value.as_bytes().windows(width).collect();
    let mut places = Vec::new();
    for (at, piece) in text.as_bytes().windows(width).enumerate() {
        if pieces.contains(piece) {
            places.push(at..at + width);
        }
    }
    places
}

/// Whether a short input at `place` is likelier an echo than a part of the server's own sentence: it
/// is the whole text, is in quotes, follows `=`, or is a word that is not tiny.
fn stands_alone(text: &str, place: &Range<usize>) -> bool {
    let before = text[..place.start].chars().next_back();
    let after = text[place.end..].chars().next();
    let continues_word = |side: Option<char>| side.is_some_and(|c| c.is_alphanumeric() || c == '_');
    if continues_word(before) || continues_word(after) {
        return false;
    }
    // A quote within JSON has a backslash in front.
    let is_quoted =
        matches!(before, Some('"' | '\'' | '`')) && (after == before || after == Some('\\'));
    place.len() == text.len() || is_quoted || before == Some('=') || place.len() >= SHORTEST_WORD
}

/// Whether `place` is a part of a UUID, which any short value can be by chance.
fn is_within_an_id(text: &str, place: &Range<usize>) -> bool {
    const LENGTH: usize = uuid::fmt::Hyphenated::LENGTH;

    let mut starts = place.end.saturating_sub(LENGTH)..=place.start;
    starts.any(|start| {
        text.get(start..start + LENGTH)
            .is_some_and(|around| uuid::Uuid::try_parse(around).is_ok())
    })
}

/// `text` with one mask for each stretch that `places` cover. They may overlap, and split characters.
fn replace_with_mask(text: &str, places: Vec<Range<usize>>) -> String {
    let mut is_hidden = vec![false; text.len()];
    for place in places {
        is_hidden[place].fill(true);
    }
    let mut shown = String::new();
    for (at, character) in text.char_indices() {
        if !is_hidden[at..at + character.len_utf8()].contains(&true) {
            shown.push(character);
        } else if !shown.ends_with(MASK) {
            shown.push_str(MASK);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn carrying(secret: &Secret) -> Carried {
        Carried {
            secret: Some(secret.clone()),
            inputs: Vec::new(),
        }
    }

    #[test]
    fn an_input_is_masked_without_mangling_the_servers_sentence() {
        let inputs = ["1", "sh", "", "pass", "--key=a\"b-hunter2"];
        let carried = Carried {
            secret: None,
            inputs: inputs.map(str::to_owned).to_vec(),
        };
        for (text, expected) in [
            ("should be at least 1, or 10", "should be at least 1, or 10"),
            ("passwords bypass it", "passwords bypass it"),
            (
                "cannot run \"sh\" or 'sh'",
                "cannot run \"[redacted]\" or '[redacted]'",
            ),
            ("bad N=1", "bad N=[redacted]"),
            ("sh", "[redacted]"),
            ("pass is too weak", "[redacted] is too weak"),
            ("got --key=a\\\"b-hunter2.", "got [redacted]."),
            ("near b-hunter...", "near [redacted]..."),
        ] {
            assert_eq!(Scrubber::default().clean(text, &carried), expected);
        }
    }

    #[test]
    fn a_partial_quotation_is_masked() {
        let secret = Secret::new("postgres://app:hunter2@db/prod");
        let shown =
            Scrubber::default().clean("bad value postgres://app:hun...", &carrying(&secret));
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
    fn each_line_of_a_secret_is_masked_as_a_job_prints_it() {
        for (value, printed, expected) in [
            ("hunter2-x9\n", "pw hunter2-x9", "pw [redacted]"),
            (" hunter2-x9\r\n", "hunter2-x9", "[redacted]"),
            (
                "{\n  hunter2-a\n  hunter2-b\n}",
                "  hunter2-b",
                "  [redacted]",
            ),
            ("{\n  hunter2-a\n}", "{ other }", "{ other }"),
            (
                "hunter2\n",
                "pw=hunter2, hunter22",
                "pw=[redacted], hunter22",
            ),
            ("1", "exit 1", "exit 1"),
        ] {
            let scrubber = Scrubber::default();
            scrubber.learn(&Secret::new(value));
            assert_eq!(scrubber.clean_line(printed), expected);
        }
    }

    #[test]
    fn no_escape_or_control_character_unmasks_a_secret() {
        for (value, printed) in [
            ("hunter2-x9", "hunt\u{1b}[31mer2-x9"),
            ("hunter2-x9", "hunt\u{7}er2\r-x9"),
            ("hunter2-x9", "\u{1b}[1mhunter2-x9\u{1b}[0m"),
            ("hunter2", "\u{1b}[1mhunter2\u{1b}[0m"),
            ("hunt\u{1b}[31mer2-x9", "hunter2-x9"),
            ("hunt\u{1b}[31mer2-x9", "hunt\u{1b}[31mer2-x9"),
            ("hunter2\tx9", "hunter2 x9"),
            ("hunter2-x9\rmore", "hunter2-x9"),
            ("app\nhunter2", "hunter2"),
        ] {
            let scrubber = Scrubber::default();
            scrubber.learn(&Secret::new(value));
            assert_eq!(scrubber.clean_line(printed), MASK, "{printed:?}");
            assert_eq!(scrubber.clean_lines(printed), [MASK], "{printed:?}");
        }
    }

    #[test]
    fn a_short_value_never_mangles_an_id() {
        let text = "run 11111111-2222-4333-8444-555555555555";
        for secret in ["1", "4333", "-"].map(Secret::new) {
            let scrubber = Scrubber::default();
            scrubber.learn(&secret);
            assert_eq!(scrubber.clean(text, &carrying(&secret)), text);
            assert_eq!(scrubber.clean_line(text), text);
        }
    }

    #[test]
    fn terminal_controls_are_removed() {
        assert_eq!(printable("\u{1b}[31mred\u{1b}[0m\u{7}\r\tok"), "red ok");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_spelling_of_a_sent_secret_survives(value in "[A-Z\"\\\\é\n]{8,40}", is_carried: bool) {
            let scrubber = Scrubber::default();
            let secret = Secret::new(value);
            let carried = if is_carried { carrying(&secret) } else { Carried::default() };
            scrubber.learn(&secret);
            for spelling in spellings(&secret) {
                let shown = scrubber.clean(&format!("<{spelling}>"), &carried);
                prop_assert_eq!(shown, "<[redacted]>");
            }
        }
    }
}
