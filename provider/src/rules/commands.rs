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
const PASSING_ON: &str = r#"["sh", "-c", "program \"$@\"", "sh"]"#;

/// `$NAME` or `${NAME}` in upper case, at the start of a word or of a part of an option, a URL or a path.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[=:/@])\$\{?([A-Z_][A-Z0-9_]+)\b").expect("this pattern is valid")
});

/// The shells that take `-c SCRIPT NAME ARGUMENTS...`.
const POSIX_SHELLS: [&str; 8] = ["sh", "bash", "ash", "dash", "zsh", "ksh", "mksh", "hush"];
/// What a script reads its arguments with, or hands them to code that cannot be seen from here.
static READS_ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"\$[@*#1-9]|\$\{[#!]?[@*1-9]|\$\{[#!]#?\}|\b(?:argv|BASH_ARGV)\b",
        r"|\b(?:for|select)\s+\w+\s*(?:;|\sdo\b)",
        r"|(?:^|[;&|({\n]|\b(?:then|do|else|while|if)\s)\s*(?:\.|source|eval|getopts)\s",
        r"|^\s*\$\(\w+\)\s*$",
    );
    Regex::new(pattern).expect("this pattern is valid")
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

/// Warns of a `$$` that is no escape, such as a shell's process id or PostgreSQL's quotes.
pub fn dollars_advice(command: &[String], args: &[String]) -> Option<String> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[^$])\$\$(?:$|[^$({\w]|(?i:begin|declare|select)\b)")
            .expect("this pattern is valid")
    });

    let has_pair = command.iter().chain(args).any(|word| PAIR.is_match(word));
    has_pair.then(|| "Scaleway may turn $$ into $, as Kubernetes does. Write $$$$ for two, or put the text in `files`.".to_owned())
}

/// Tells when words after the script of `sh -c` never reach it. Give it the command and the arguments as they will
/// be run, whether they are the job's or a run's. It quotes none of them.
pub fn unseen_arguments_advice(command: &[String], args: &[String]) -> Option<String> {
    let words: Vec<&str> = command.iter().chain(args).map(String::as_str).collect();
    let place = place_of_script(&words)?;
    let script = expanded_parts(words[place]);
    let (first, rest) = words[place + 1..].split_first()?;
    // The shell takes the first word for the script's own name.
    let is_name = ["_", "-", "--"].contains(first)
        || POSIX_SHELLS.contains(&base_name(first))
        || (place + 1 < command.len() && !first.starts_with('-'));
    let reads_first = !is_name && (script.contains("$0") || script.contains("${0"));
    if is_name && rest.is_empty() {
        return None;
    }
    if !(READS_ARGUMENTS.is_match(&script) || reads_first && rest.is_empty()) {
        return Some(format!(
            "The shell gives the arguments to its script, which does not read them, so they have no effect. Put \
             them in the script, or pass them on: {PASSING_ON}."
        ));
    }
    let loses_first = !is_name && !reads_first && (rest.is_empty() || first.starts_with('-'));
    loses_first.then(|| {
        format!(
            "The shell takes the first argument for its script's name, $0, so it has no effect. Add a name after \
             the script: {PASSING_ON}."
        )
    })
}

/// The same for a run, which takes the command or the arguments `of_job` where it has none of its own.
pub fn unseen_arguments_over(
    command: &[String],
    args: &[String],
    of_job: &(Vec<String>, Vec<String>),
) -> Option<String> {
    unseen_arguments_advice(
        if command.is_empty() {
            &of_job.0
        } else {
            command
        },
        if args.is_empty() { &of_job.1 } else { args },
    )
}

/// Which word is the script of a shell's `-c`. The shell may follow a wrapper such as `tini` or `env`.
fn place_of_script(words: &[&str]) -> Option<usize> {
    let is_shell = |word: &&str| POSIX_SHELLS.contains(&base_name(word));
    let mut place = words.iter().position(is_shell)? + 1;
    let mut takes_script = false;
    loop {
        let word = *words.get(place)?;
        match word {
            "--" | "-" => return (takes_script && place + 1 < words.len()).then_some(place + 1),
            "--rcfile" | "--init-file" => place += 1,
            _ if word.starts_with("--") => {}
            _ if word.starts_with(['-', '+']) => {
                takes_script |= word.contains('c');
                place += word.matches(['o', 'O']).count();
            }
            _ => return takes_script.then_some(place),
        }
        place += 1;
    }
}

/// The script without its comments and what it has in single quotes, such as the `$1` of a program for `awk`. It
/// stays whole where quotes cannot be told from apostrophes.
fn expanded_parts(script: &str) -> String {
    let mut kept = String::new();
    let mut is_in_double_quotes = false;
    let mut characters = script.chars();
    while let Some(character) = characters.next() {
        let begins_word = kept.chars().next_back().is_none_or(char::is_whitespace);
        match character {
            '\\' => drop(characters.next()),
            '"' => is_in_double_quotes = !is_in_double_quotes,
            '\'' if !is_in_double_quotes => {
                let is_closed = characters.any(|next| next == '\'');
                if !is_closed || script.contains("<<") {
                    return script.to_owned();
                }
            }
            '#' if !is_in_double_quotes && begins_word => {
                characters.find(|&next| next == '\n');
                kept.push('\n');
                continue;
            }
            _ => {}
        }
        kept.push(character);
    }
    kept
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

    fn unseen(command: &[&str], args: &[&str]) -> Option<String> {
        let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
        unseen_arguments_advice(&owned(command), &owned(args))
    }

    #[test]
    fn arguments_that_a_script_does_not_read_are_pointed_out() {
        let commands: [&[&str]; 10] = [
            &["sh", "-c", "purge --all"],
            &["/bin/bash", "-ec", "purge $TABLE", "bash"],
            &["bash", "-euo", "pipefail", "-c", "purge"],
            &["bash", "--login", "-c", "-x", "--", "purge"],
            &["tini", "--", "busybox", "ash", "-c", "purge"],
            &["sh", "-c", "ls | awk '{ print $1 }' | purge"],
            &["sh", "-c", "# doesn't read $1\npurge"],
            &["sh", "-c", r"purge \$1"],
            &["sh", "-c", "purge --source . --all"],
            &["sh", "-c", "echo $0; purge", "sh"],
        ];
        for command in commands {
            let advice = unseen(command, &["--dry-run"]).unwrap_or_default();
            assert!(advice.contains("does not read them"), "{command:?}");
            assert!(!advice.contains("purge") && !advice.contains("dry-run"));
            assert_eq!(unseen(command, &[]), None, "{command:?}");
        }
        assert!(unseen(&["sh", "-c"], &["purge", "--dry-run"]).is_some());
        assert!(unseen(&["sh", "-c", "purge", "--dry-run"], &[]).is_some());
        assert!(unseen(&[], &["sh", "-c", "purge", "--dry-run"]).is_some());
    }

    #[test]
    fn an_argument_that_becomes_the_scripts_name_is_pointed_out() {
        for args in [&["--dry-run"][..], &["--dry-run", "all"], &["all"]] {
            let advice = unseen(&["sh", "-c", r#"purge "$@""#], args);
            assert!(advice.unwrap().contains("$0"), "{args:?}");
        }
    }

    #[test]
    fn a_script_that_may_read_its_arguments_gets_no_warning() {
        for script in [
            r#"purge "$@""#,
            "purge $*",
            "purge ${1:-all}",
            r#"echo "it's $1""#,
            "cat <<END\nit's $1, isn't it\nEND",
            "for each; do purge $each; done",
            "while getopts n flag; do :; done",
            ". /app/purge.sh",
            r#"eval "$SCRIPT""#,
            "$(SCRIPT)",
        ] {
            assert_eq!(
                unseen(&["sh", "-c", script, "purge"], &["-n"]),
                None,
                "{script}"
            );
            assert_eq!(
                unseen(&["sh", "-c", script], &["_", "-n"]),
                None,
                "{script}"
            );
        }
        assert_eq!(unseen(&["sh", "-c", "purge $0"], &["-n"]), None);
        assert_eq!(
            unseen(&["sh", "-c", r#"exec "$0" "$@""#], &["purge", "-n"]),
            None
        );
    }

    #[test]
    fn a_command_with_no_script_gets_no_warning() {
        let commands: [&[&str]; 5] = [
            &[],
            &["sh"],
            &["sh", "-e", "purge.sh", "-c"],
            &["psql", "-c", "x"],
            &["sh", "-c"],
        ];
        for command in commands {
            assert_eq!(unseen(command, &["purge"]), None, "{command:?}");
        }
    }
}
