//! Commands that were written for a shell, which a job does not have.

use std::sync::LazyLock;

use regex_lite::Regex;

const SHELLS: [&str; 10] = [
    "sh",
    "bash",
    "ash",
    "dash",
    "zsh",
    "ksh",
    "fish",
    "pwsh",
    "powershell",
    "envsubst",
];
const OPERATORS: [&str; 8] = ["|", "||", "&&", ">", ">>", "<", "2>", "2>&1"];
/// Programs that take such operators, or `$NAME`, in a language of their own.
const INTERPRETERS: [&str; 5] = ["awk", "expr", "jq", "tr", "test"];
/// Options whose value is often `|`.
const SEPARATOR_OPTIONS: [&str; 6] = ["-d", "-F", "-t", "--delimiter", "--separator", "--sep"];
const UNDER_A_SHELL: &str = r#"["sh", "-c", text]"#;

/// `$NAME` or `${NAME}` in upper case, at the start of a word or of a part of an option, a URL or a path.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[=:/@])\$\{?([A-Z_][A-Z0-9_]+)\b").expect("this pattern is valid")
});

/// Warns of a command that needs a shell. Without one, the image's entrypoint may be a shell. It quotes only an
/// operator or a variable's name.
pub fn command_advice(command: &[String], args: &[String]) -> Option<String> {
    if let [only] = command
        && only.contains(' ')
    {
        return Some(format!(
            "There is no shell, so this whole text is taken for the program's name. Give each word as an item of \
             its own, or use {UNDER_A_SHELL}."
        ));
    }
    let program = base_name(command.first()?);
    let words: Vec<&str> = command.iter().chain(args).map(String::as_str).collect();
    if INTERPRETERS.contains(&program) || words.iter().any(|word| SHELLS.contains(&base_name(word)))
    {
        return None;
    }
    let is_operator =
        |pair: &&[&str]| OPERATORS.contains(&pair[1]) && !SEPARATOR_OPTIONS.contains(&pair[0]);
    if let Some(pair) = words.windows(2).find(is_operator) {
        return Some(format!(
            "There is no shell, so {:?} reaches the program as an argument. Use {UNDER_A_SHELL}.",
            pair[1]
        ));
    }
    let mut plain_words = words
        .iter()
        .filter(|word| !word.contains(char::is_whitespace));
    let name = plain_words
        .find_map(|word| VARIABLE.captures(word)?.get(1))?
        .as_str();
    Some(format!(
        "There is no shell, so ${name} reaches the program as it is. Write $({name}), or use {UNDER_A_SHELL}."
    ))
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `;` parts the words, and `;;` the command from the arguments.
    fn advice(line: &str) -> Option<String> {
        let (command, args) = line.split_once(";;").unwrap_or((line, ""));
        let words = |text: &str| {
            text.split_terminator(';')
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        command_advice(&words(command), &words(args))
    }

    #[test]
    fn what_only_a_shell_understands_is_pointed_out() {
        for (line, phrase) in [
            ("pg_dump;$DB_URL;|;gzip", "\"|\" reaches"),
            ("migrate;;up;&&;seed", "\"&&\" reaches"),
            ("psql;;--dbname=${DB_URL}", "Write $(DB_URL)"),
            ("app migrate", "this whole text"),
        ] {
            assert!(advice(line).unwrap().contains(phrase), "{line}");
        }
    }

    #[test]
    fn correct_commands_get_no_warning() {
        for line in [
            "sh;-c;;pg_dump $DB_URL | gzip",
            "tini;--;/bin/bash;-c;$SCRIPT",
            "psql;$(DB_URL);-c;select $1 || 'a'",
            "cut;-d;|;-f1",
            "awk;$NF",
            "echo;$$HOME;US$AB;$5",
            "aws;lambda;invoke;--qualifier;$$LATEST",
            ";;$DB_URL;|;gzip",
        ] {
            assert_eq!(advice(line), None, "{line}");
        }
    }
}
