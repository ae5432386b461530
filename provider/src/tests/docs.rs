//! Writes the reference pages from the schemas, `examples/` and `--help`, and the page of assumptions from
//! their table, or fails if they are stale.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use plugin::docs;

use crate::{
    assumptions::{ASSUMPTIONS, Probe, Source, Stakes},
    cli,
    provider::Scwjobs,
};

const NOTICE: &str = "Written by `make docs` from the schema and examples/. Edit those instead.";

const INTRODUCTION: &str = "\
~> The provider has been tested against an emulator and recorded traffic, not against a live \
account. Run [`doctor`](guides/doctor.md) first, which tries [what it assumes](guides/assumptions.md) on yours.

It is in no registry yet: [`make install`](https://github.com/scwjobs/terraform-provider-scwjobs/blob/main/README.md#building) in a \
checkout puts it where `init` finds it.

It reads the same [credentials](guides/permissions.md) as the official `scaleway/scaleway` provider, \
and can be used beside it. Start with [your first job](guides/first-job.md), and read [what is guaranteed](guides/guarantees.md).";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn assumptions_page() -> String {
    let mut text = "\
---
page_title: \"What the provider assumes about Scaleway\"
subcategory: \"5. Reference\"
description: |-
  The behaviour of Scaleway's API that the provider relies on without having seen it.
---

<!-- Written by `make docs` from provider/src/assumptions.rs. Edit that instead. -->

# What the provider assumes about Scaleway

You want to know how far to trust a provider that has never run against a live account. This page lists what it takes to be true of
Scaleway, and [the doctor](doctor.md) tries each point on your own account:

```shell
scwjobs doctor --live
```

If a check differs, look its name up here. Those marked **A promise is at risk** matter most.

The provider follows Scaleway's SDKs and documentation, what third parties report, and traffic recorded by the test suites of
Scaleway's own provider and CLI. No recording shows a run that got past `queued`, a start with overrides, a list of jobs or
triggers, or a job's log.

Each assumption has one or more *readings*, under which the [emulator](emulator.md) behaves as if it were false.
The tests create, rotate, run, import and destroy under every reading.
"
    .to_owned();
    for group in ASSUMPTIONS.chunk_by(|a, b| a.area == b.area) {
        text += &format!("\n## {:?}\n", group[0].area);
        for each in group {
            let source = match each.source {
                Source::Documentation => "Documented",
                Source::Sdk => "From Scaleway's code",
                Source::Reports => "Reported",
                Source::Guess => "A guess",
            };
            let stakes = match each.stakes {
                Stakes::Harmless => "Harmless",
                Stakes::Trouble => "Trouble that shows",
                Stakes::Promise => "A promise is at risk",
            };
            let probe = match each.probe {
                Probe::Tries(how) => how.to_owned(),
                Probe::None(why) => format!("**None.** {why}"),
            };
            let readings = each.readings.join("`, `");
            text += &format!(
                "\n### `{}`\n\n{}\n\n- Evidence: **{source}.** {}\n- If it is wrong: **{stakes}.** {}\n\
                 - The doctor's check: {}\n- Readings: `{readings}`\n",
                each.name, each.assumed, each.evidence, each.if_wrong, probe
            );
        }
    }
    text + "
## Images

The emulator has no registry and the doctor pushes no image, so these have no reading and no check. Your first
[release](releases.md) tries them.

| Assumed | Evidence | If it is wrong |
|---|---|---|
| Scaleway's registry names a token service at `api.scaleway.com`, which takes the user `nologin` with the secret key | The login is documented, and the service reported | The plan or the deploy fails, and the key goes nowhere else |
| A job runs an image by its digest, an index's too | Digests are in Scaleway's code, and reported. An index's is a guess | The apply or the run fails, and names the image |
| A run has the image that its job had when it was started | A guess. A run shows no image | A deploy fails if another changes the image before its run has ended, so no job moves on the strength of that run |

## Not relied on

| Unknown | Why it does not matter |
|---|---|
| Whether a request that is sent twice has its effect twice | It is always taken to |
| Which names a secret may have, and how soon one can be used again | Names have only letters, digits, `_` and `-`, and a random suffix |
| Whether a reference needs its secret to have a version | The version is made first |
| How to unset a job's timeout | The documented default of 24 hours is sent |
| How `$$` and unknown `$(NAME)`s expand, and how the deprecated command string is split | Commands are sent as they are written, and that string is left alone. Check the list that its warning suggests |
| Whether an API key can read logs | A Cockpit token is always used |
| Where long log lines are split | Each piece is shown as a line |
| What a schedule does when the clocks change | The provider fires nothing itself. `next_runs` may differ on those two days |
"
}

fn commands_page() -> String {
    let mut grammar = cli::grammar()
        .name("scwjobs")
        .bin_name("scwjobs")
        .disable_help_subcommand(true);
    let mut text = format!(
        "---\npage_title: \"The command scwjobs\"\nsubcategory: \"5. Reference\"\ndescription: |-\n  Each command and flag.\n---\n\n\
         <!-- Written by `make docs` from provider/src/cli. Edit that instead. -->\n\n# The command `scwjobs`\n\n{}",
        about_command(&grammar)
    );
    let commands = Vec::from_iter(grammar.get_subcommands().cloned());
    grammar.build();
    for (command, built) in commands.iter().zip(grammar.get_subcommands_mut()) {
        let usage = built.render_usage().to_string().replace("Usage: ", "");
        text += &format!(
            "\n## scwjobs {}\n\n```text\n{usage}\n```\n\n{}",
            command.get_name(),
            about_command(command)
        );
    }
    text
}

fn about_command(command: &clap::Command) -> String {
    let mut text = format!("{}.\n", command.get_about().unwrap());
    text += "\n| Argument | Default | Meaning |\n|---|---|---|\n";
    let mut built = command
        .clone()
        .disable_help_flag(true)
        .disable_version_flag(true);
    built.build();
    for argument in built.get_arguments() {
        let short = argument
            .get_short()
            .filter(|_| argument.get_long().is_some());
        let short = short
            .map(|letter| format!("`-{letter}`, "))
            .unwrap_or_default();
        let takes_value = argument.get_action().takes_values();
        let default = argument
            .get_default_values()
            .first()
            .filter(|_| takes_value);
        let default = default
            .map(|value| format!("`{}`", value.display()))
            .unwrap_or_default();
        let help = argument
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        let values = Vec::from_iter(
            argument
                .get_possible_values()
                .iter()
                .map(|value| format!("`{}`", value.get_name())),
        );
        let values = if values.is_empty() {
            String::new()
        } else {
            format!(" ({})", values.join(", "))
        };
        text += &format!(
            "| {short}`{argument}` | {default} | {}{values} |\n",
            help.replace('<', "\\<")
        );
    }
    match command.get_after_long_help().or(command.get_after_help()) {
        Some(more) => format!("{text}\n{}\n", more.to_string().trim_end()),
        None => text,
    }
}

fn pages() -> BTreeMap<String, String> {
    let options = docs::Options {
        examples: &repository("examples"),
        notice: NOTICE,
        introduction: INTRODUCTION,
    };
    let mut pages = docs::pages(&Scwjobs, &options).unwrap();
    pages.insert("guides/assumptions.md".to_owned(), assumptions_page());
    pages.insert("guides/commands.md".to_owned(), commands_page());
    pages
}

#[test]
fn the_reference_pages_are_current() {
    let root = repository("docs");
    let pages = pages();
    for (path, text) in &pages {
        let file = root.join(path);
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, text).unwrap();
        }
        assert!(
            fs::read_to_string(file).is_ok_and(|found| found == *text),
            "docs/{path} is stale: run `make docs`"
        );
    }
    for folder in docs::FOLDERS {
        for file in fs::read_dir(root.join(folder)).unwrap() {
            let path = format!("{folder}/{}", file.unwrap().file_name().display());
            assert!(
                pages.contains_key(&path),
                "docs/{path} describes nothing: delete it"
            );
        }
    }
}
