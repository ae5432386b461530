//! References to container images.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Verdict;

const MAX_IMAGE_BYTES: usize = 1000;
const SHA256_DIGITS: usize = 64;

/// Docker's grammar: `[host[:port]/]path[:tag][@digest]`. Crates that parse it compile a Unicode
/// regex, which costs each provider process more time and memory than all the rest of a plan.
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let host = format!(r"(?:{label}(?:\.{label})*|\[[0-9a-fA-F:]+\])(?::\d+)?");
    let tag = r"\w[\w.-]{0,127}";
    let digest = "[a-zA-Z][a-zA-Z0-9]*(?:[-_+.][a-zA-Z][a-zA-Z0-9]*)*:[0-9a-fA-F]{32,}";
    let pattern = format!("^(?:{host}/)?{part}(?:/{part})*(?::{tag})?(?:@{digest})?$");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Accepts a reference in Docker's grammar, pinned or not.
pub fn image(text: &str) -> Verdict {
    let fits = text.len() <= MAX_IMAGE_BYTES;
    if fits && IMAGE.is_match(text) {
        return Ok(());
    }
    // An "@" may mean that registry credentials were pasted in.
    let got = if fits && !text.contains('@') {
        format!(", got {text:?}")
    } else {
        String::new()
    };
    Err(format!(
        "Expected an image such as \"ghcr.io/example/tool:1.4.2\": a lower-case path with no \
         https://, then a tag or a whole digest{got}."
    ))
}

/// Warns of a digest of the wrong length. Scaleway takes any of 32 digits or more, and the run then
/// finds no image.
pub fn image_advice(image: &str) -> Option<String> {
    let (_, digest) = image.split_once("@sha256:")?;
    let digits = digest.len();
    if digits == SHA256_DIGITS {
        return None;
    }
    Some(format!(
        "A sha256 digest has {SHA256_DIGITS} digits, and this one has {digits}. Copy it again."
    ))
}

/// Whether the image has a digest, or a tag other than `latest`.
pub fn is_pinned(image: &str) -> bool {
    let last = image.rsplit('/').next().unwrap_or_default();
    last.contains('@') || last.split_once(':').is_some_and(|(_, tag)| tag != "latest")
}

/// Refuses a valid image that is not pinned. An invalid one is left for [`image`] to refuse.
pub fn pinned(text: &str) -> Verdict {
    if image(text).is_err() || is_pinned(text) {
        return Ok(());
    }
    Err(format!(
        "The image {text:?} is not pinned, so two runs may get different code. Give it a tag \
         other than \"latest\", or a digest."
    ))
}

/// Whether `text` names the repository of `image`, in full or by its last parts, and only with other tags or digests.
pub fn names_other_image(text: &str, image: &str) -> bool {
    let (named, digest) = image.split_at(image.find('@').unwrap_or(image.len()));
    let (repository, tag) = match named.rfind(':').filter(|&at| !named[at..].contains('/')) {
        Some(at) => named.split_at(at),
        None if digest.is_empty() => (named, ":latest"),
        None => (named, ""),
    };
    let shorter = repository
        .match_indices('/')
        .map(|(at, _)| &repository[at + 1..]);

    let mut versions = Vec::new();
    for name in shorter.chain([repository]) {
        for (at, _) in text.match_indices(name) {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            let is_anothers = before.ends_with(char::is_alphanumeric)
                || (before.ends_with('/') && name != repository);
            if !is_anothers && (after.starts_with(':') || after.starts_with("@sha256:")) {
                versions.push(after);
            }
        }
    }
    // Whatever can go on a tag makes it another, as in `app:1-hotfix`.
    let is_just = |version: &str, own: &str| {
        let goes_on = |next: char| next.is_alphanumeric() || (own == tag && "-._".contains(next));
        let rest = version.strip_prefix(own).filter(|_| !own.is_empty());
        rest.is_some_and(|rest| {
            !rest.starts_with(goes_on)
                && (digest.is_empty() || !rest.starts_with('@') || rest.starts_with(digest))
        })
    };
    !versions.is_empty()
        && !versions
            .iter()
            .any(|version| is_just(version, tag) || is_just(version, digest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_another_image_only_with_the_jobs_repository() {
        let tagged = "host:5000/acme/app:1";
        let pinned = "app:1@sha256:aa";
        for (key, image, is_other) in [
            ("host:5000/acme/app:2", tagged, true),
            ("eu-app:2", tagged, true),
            ("acme/app:10", tagged, true),
            ("app:1.1", tagged, true),
            ("app@sha256:bb", tagged, true),
            ("app:2", "app", true),
            ("app:1@sha256:bb", pinned, true),
            ("app:1", "app@sha256:aa", true),
            ("host:5000/acme/app:1", tagged, false),
            ("eu-host:5000/acme/app:1/eu", tagged, false),
            ("host:5000/acme/app:1-hotfix", tagged, true),
            ("app:0-to-app:1", tagged, false),
            ("other/app:2", tagged, false),
            ("webapp:2", tagged, false),
            ("app-2", tagged, false),
            ("é", tagged, false),
            ("app:latest", "app", false),
            ("app:1", pinned, false),
            ("app@sha256:aa", pinned, false),
            ("app@sha256:aa-acme", pinned, false),
            (pinned, pinned, false),
        ] {
            assert_eq!(names_other_image(key, image), is_other, "{key} on {image}");
        }
    }

    #[test]
    fn only_a_tag_other_than_latest_or_a_digest_pins_an_image() {
        let digest = format!("alpine@sha256:{}", "a".repeat(64));
        let latest_with_digest = digest.replace('@', ":latest@");
        for good in [
            "scaleway/cli:2",
            "host:5000/app:1",
            &digest,
            &latest_with_digest,
        ] {
            assert_eq!(image(good).and(pinned(good)), Ok(()), "{good}");
        }
        for loose in ["alpine", "alpine:latest", "host:5000/app"] {
            assert!(image(loose).is_ok() && pinned(loose).is_err(), "{loose}");
        }
        for bad in [
            "",
            "Alpine:3",
            "https://ghcr.io/a:1",
            "a@sha256:abc",
            "a:",
            "a b:1",
            "a:é",
        ] {
            assert!(image(bad).is_err(), "{bad}");
        }
        assert!(
            !image("user:hunter2@host/app:1")
                .unwrap_err()
                .contains("hunter2")
        );
    }
}
