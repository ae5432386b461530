//! "Did you mean", at a bounded cost.

/// A longer word is no misspelt name, and gets no suggestion.
const MAX_WORD_CHARS: usize = 100;
/// A longer candidate is passed over unread.
const MAX_CANDIDATE_BYTES: usize = 4 * MAX_WORD_CHARS;
/// The work that one search may do, in characters read or compared. It is enough for 20,000 names of ten.
const MAX_WORK: usize = 3_000_000;

/// The candidate nearest to a misspelt word, as a sentence with a leading space. Empty if none is near.
///
/// The cost is bounded whatever the input: of very many candidates, only the first are looked at.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match search(word, candidates).nearest {
        Some(nearest) => format!(" Did you mean {:?}?", nearest.candidate),
        None => String::new(),
    }
}

/// Ordered from the best match to the worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match<'a> {
    edits: usize,
    /// Whether only what follows the last `/` is that near, as "Paris" is to "Europe/Paris".
    is_partial: bool,
    length: usize,
    candidate: &'a str,
}

#[derive(Default)]
struct Search<'a> {
    nearest: Option<Match<'a>>,
    work: usize,
}

fn search<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Search<'a> {
    let mut search = Search::default();
    if word.chars().nth(MAX_WORD_CHARS).is_some() {
        return search;
    }
    let word = word.to_lowercase();
    for candidate in candidates {
        search.consider(&word, candidate);
        if search.work >= MAX_WORK {
            break;
        }
    }
    search
}

impl<'a> Search<'a> {
    /// `word` is in lower case.
    fn consider(&mut self, word: &str, candidate: &'a str) {
        self.work += 1 + candidate.len().min(MAX_CANDIDATE_BYTES);
        if candidate.len() > MAX_CANDIDATE_BYTES {
            return;
        }
        let whole = candidate.to_lowercase();
        let last_part = whole.rsplit_once('/').map(|(_, last)| last);
        for text in [Some(whole.as_str()), last_part].into_iter().flatten() {
            let Some(edits) = self.edits_if_near(word, text) else {
                continue;
            };
            let found = Match {
                edits,
                is_partial: text.len() < whole.len(),
                length: candidate.len(),
                candidate,
            };
            if self.nearest.as_ref().is_none_or(|nearest| found < *nearest) {
                self.nearest = Some(found);
            }
        }
    }

    /// The edit distance, if it is within a third of the word and no worse than the best so far.
    fn edits_if_near(&mut self, word: &str, text: &str) -> Option<usize> {
        let word_length = word.chars().count();
        let text_length = text.chars().count();
        let max_edits = match &self.nearest {
            Some(nearest) => nearest.edits,
            None => word_length.div_ceil(3),
        };
        self.work += word_length;
        if word_length.abs_diff(text_length) > max_edits {
            return None;
        }
        self.work += word_length * text_length;
        let edits = strsim::osa_distance(word, text);
        (edits <= max_edits).then_some(edits)
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn the_nearest_candidate_is_suggested_if_it_is_near_enough() {
        let candidates = ["schedule", "storage", "Etc/UTC", "UTC", "Europe/Paris"];
        for (typed, meant) in [
            ("shcedule", "schedule"),
            ("STORAGE", "storage"),
            ("utc", "UTC"),
            ("pari", "Europe/Paris"),
        ] {
            assert_eq!(
                did_you_mean(typed, candidates),
                format!(" Did you mean {meant:?}?")
            );
        }
        assert_eq!(did_you_mean("replicas", candidates), "");
        assert_eq!(did_you_mean("", candidates), "");
    }

    #[test]
    fn the_last_of_twenty_thousand_names_is_still_found() {
        let names: Vec<_> = (0..20_000).map(|n| format!("key-{n:06}")).collect();
        let hint = did_you_mean("kex-019999", names.iter().map(String::as_str));
        assert_eq!(hint, " Did you mean \"key-019999\"?");
    }

    #[test]
    fn a_search_through_endless_candidates_of_any_length_stops_at_its_budget() {
        let word = "w".repeat(MAX_WORD_CHARS);
        let costliest_candidate = 2 * MAX_CANDIDATE_BYTES * MAX_WORD_CHARS;
        for length in [0, MAX_WORD_CHARS, MAX_CANDIDATE_BYTES, 1 << 20] {
            let candidate = "c".repeat(length);
            let work = search(&word, iter::repeat(candidate.as_str())).work;
            assert!(
                work <= MAX_WORK + costliest_candidate,
                "{work} for a length of {length}"
            );
        }
    }

    #[test]
    fn a_very_long_word_is_compared_with_nothing() {
        let word = "w".repeat(1 << 20);
        assert_eq!(search(&word, [word.as_str()]).work, 0);
    }
}
