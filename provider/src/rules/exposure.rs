//! Plain variables that look like secrets.

use url::Url;

/// How the name of a secret ends.
const ENDINGS: [&str; 16] = [
    "PASSWORD",
    "PGPASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "DB_PASS",
    "SMTP_PASS",
    "SECRET",
    "TOKEN",
    "APIKEY",
    "API_KEY",
    "SECRET_KEY",
    "SECRET_KEY_BASE",
    "SECRET_ACCESS_KEY",
    "PRIVATE_KEY",
    "ENCRYPTION_KEY",
    "SIGNING_KEY",
];
/// Words that make such a name a switch, a number or a cursor.
const HARMLESS: [&str; 14] = [
    "USE",
    "ENABLE",
    "DISABLE",
    "REQUIRE",
    "ALLOW",
    "SKIP",
    "NO",
    "MAX",
    "MIN",
    "PAGE",
    "CONTINUATION",
    "EOS",
    "PAD",
    "PUBLIC",
];
const REMEDY: &str = "Anyone who can read the job or its runs can read `env`. Move it to the job's `secret_env`, or in \
                      workload.yaml to a `secretRef`.";

/// Warns of a plain variable whose name says that it is a secret.
pub fn secret_name_advice(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase().replace(['-', '.'], "_");
    let start = ENDINGS.iter().find_map(|ending| {
        name.strip_suffix(ending)
            .filter(|start| start.is_empty() || start.ends_with('_'))
    })?;
    let is_harmless = start.split('_').any(|word| HARMLESS.contains(&word));
    (!is_harmless).then(|| format!("By its name, this is a secret. {REMEDY}"))
}

/// Warns of a plain value that is a URL with a password. A reference to a variable is none.
pub fn url_password_advice(value: &str) -> Option<String> {
    let url = Url::parse(value.strip_prefix("jdbc:").unwrap_or(value)).ok()?;
    let in_query = url
        .query_pairs()
        .find(|(name, _)| name == "password")
        .map(|(_, password)| password);
    let password = url.password().or(in_query.as_deref())?;
    (!password.is_empty() && !password.starts_with("$("))
        .then(|| format!("This URL has a password in it. {REMEDY}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_a_secret_is_doubted() {
        for name in [
            "DB_PASSWORD",
            "PGPASSWORD",
            "github_token",
            "AWS_SECRET_ACCESS_KEY",
            "stripe.api-key",
            "SECRET",
        ] {
            assert!(
                secret_name_advice(name).unwrap().contains("secret_env"),
                "{name}"
            );
        }
        for name in [
            "TOKEN_TTL",
            "SORT_KEY",
            "DB_PASSWORD_FILE",
            "MAX_TOKENS",
            "NEXT_PAGE_TOKEN",
            "USE_TOKEN",
            "SECRET_NAME",
            "BYPASSWORD",
        ] {
            assert_eq!(secret_name_advice(name), None, "{name}");
        }
    }

    #[test]
    fn only_a_url_with_a_password_is_doubted() {
        for url in [
            "postgres://app:hunter2@db/x",
            "redis://:hunter2@cache",
            "jdbc:postgresql://db/x?password=hunter2",
        ] {
            assert!(
                !url_password_advice(url).unwrap().contains("hunter2"),
                "{url}"
            );
        }
        for url in [
            "postgres://app@db:5432/x",
            "postgres://app:$(PASSWORD)@db/x",
            "alpine:3@sha256:ab",
            "a:b",
            "",
        ] {
            assert_eq!(url_password_advice(url), None, "{url}");
        }
    }
}
