//! Writes the reference pages from the schemas and `examples/`, and the page of assumptions from
//! their table, or fails if they are stale.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use plugin::{
    AnyFunction, AttributeType, Declared, Literal, Nesting, Presence, Provider, Schema, Shape, Type,
};

use crate::{
    assumptions::{ASSUMPTIONS, Source},
    provider::Scwjobs,
};

const FOLDERS: [&str; 5] = [
    "resources",
    "data-sources",
    "actions",
    "list-resources",
    "functions",
];

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn example(path: &str) -> String {
    let language = if path.ends_with(".sh") {
        "shell"
    } else {
        "terraform"
    };
    let code = fs::read_to_string(repository("examples").join(path))
        .unwrap_or_else(|_| panic!("examples/{path} is missing"));
    format!("```{language}\n{code}```\n")
}

fn type_name(kind: &AttributeType) -> String {
    match kind {
        AttributeType::List(item) => format!("list({})", type_name(item)),
        AttributeType::Set(item) => format!("set({})", type_name(item)),
        AttributeType::Map(item) => format!("map({})", type_name(item)),
        primitive => primitive.to_string().replace('"', ""),
    }
}

fn row(declared: &dyn Declared) -> String {
    let about = declared.about();
    let kind = match declared.shape() {
        Shape::Plain(kind) => type_name(&kind),
        Shape::Nested(nested) => {
            let noun = match nested.nesting {
                Nesting::Object => "object",
                Nesting::OutputList => "list(object)",
                Nesting::Blocks => "blocks",
            };
            format!("[{noun}](#{})", about.name)
        }
    };
    let default = match about.presence {
        Presence::Required => "required | ".to_owned(),
        Presence::Default(Literal::Bool(flag)) => format!("`{flag}` | "),
        Presence::Default(Literal::Int(n)) => format!("`{n}` | "),
        Presence::Default(Literal::Ints(numbers)) => format!("`{numbers:?}` | "),
        Presence::Default(Literal::Text(text)) => format!("`{text:?}` | "),
        Presence::Optional | Presence::Sticky => " | ".to_owned(),
        Presence::Output => String::new(),
    };
    let notes = [
        (
            about.write_only,
            " Write-only: needs Terraform or OpenTofu 1.11.",
        ),
        (about.sensitive && !about.write_only, " Sensitive."),
        (about.replaces, " A change replaces the resource."),
    ];
    let notes: String = notes
        .iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, note)| *note)
        .collect();
    format!(
        "| `{}` | {kind} | {default}{}{notes} |\n",
        about.name, about.description
    )
}

fn table(attributes: &[&dyn Declared]) -> String {
    let head = match attributes[0].about().presence {
        Presence::Output => "| Name | Type | Description |\n|---|---|---|\n",
        _ => "| Name | Type | Default | Description |\n|---|---|---|---|\n",
    };
    attributes
        .iter()
        .fold(head.to_owned(), |table, each| table + &row(*each))
}

fn tables(schema: &Schema) -> String {
    let (outputs, arguments): (Vec<_>, Vec<_>) = schema
        .attributes
        .iter()
        .copied()
        .partition(|each| each.about().presence == Presence::Output);
    let mut text = String::new();
    for (title, attributes) in [("Arguments", arguments), ("Outputs", outputs)]
        .iter()
        .filter(|(_, all)| !all.is_empty())
    {
        text += &format!("\n## {title}\n\n{}", table(attributes));
        for declared in attributes {
            if let Shape::Nested(nested) = declared.shape() {
                text += &format!(
                    "\n### {}\n\n{}",
                    declared.about().name,
                    table(nested.attributes)
                );
            }
        }
    }
    text
}

fn opening(title: &str, heading: &str, summary: &str, body: &str, example_path: &str) -> String {
    format!(
        "---\npage_title: \"{title}\"\ndescription: |-\n  {summary}\n---\n\n\
         <!-- Written by `make docs` from the schema and examples/. Edit those instead. -->\n\n\
         # {heading}\n\n{body}\n\n## Example\n\n{}",
        example(example_path)
    )
}

fn page(folder: &str, kind: &str, file: &str, schema: &Schema) -> (String, String) {
    let (name, about) = (schema.name, schema.description);
    let example_path = format!("{folder}/{name}/{file}");
    let text = opening(
        &format!("{name} {kind} - scwjobs"),
        &format!("{name} ({kind})"),
        about,
        about,
        &example_path,
    );
    (
        format!("{folder}/{}.md", name.trim_start_matches("scwjobs_")),
        text + &tables(schema),
    )
}

fn function_page(name: &str, function: &dyn AnyFunction) -> (String, String) {
    let signature = function.signature();
    let brief = |kind: &Type| match kind {
        Type::List(item) => format!("list({})", item.to_string().replace('"', "")),
        Type::Object(_) => "object".to_owned(),
        other => other.to_string().replace('"', ""),
    };
    let (title, example_path) = (
        format!("{name} function - scwjobs"),
        format!("functions/{name}/function.tf"),
    );
    let mut text = opening(
        &title,
        &format!("{name} (function)"),
        &signature.summary,
        &signature.description.content,
        &example_path,
    );
    let names: Vec<_> = signature
        .parameters
        .iter()
        .map(|each| each.name.as_str())
        .collect();
    text += &format!(
        "\n## Signature\n\n```text\nprovider::scwjobs::{name}({}) {}\n```\n\n| Argument | Type | Description |\n|---|---|---|\n",
        names.join(", "),
        brief(&signature.return_type)
    );
    for each in &signature.parameters {
        text += &format!(
            "| `{}` | {} | {} |\n",
            each.name,
            brief(&each.param_type),
            each.description.content
        );
    }
    (format!("functions/{name}.md"), text)
}

fn assumptions_page() -> String {
    let mut text = "\
---
page_title: \"What the provider assumes about Scaleway\"
description: |-
  The behaviour of Scaleway's API that the provider relies on without having seen it.
---

<!-- Written by `make docs` from provider/src/assumptions.rs. Edit that instead. -->

# What the provider assumes about Scaleway

The provider has never run against a live account. It follows Scaleway's SDKs and documentation, what third parties
report, and traffic recorded by the test suites of Scaleway's own provider and CLI. No recording shows a run that got past
`queued`, a start with overrides, a list of jobs or triggers, or a job's log.

Each assumption has one or more readings, under which the [emulator](../emulator.md#readings) behaves as if it were false.
The tests create, rotate, run, import and destroy under every reading.
"
    .to_owned();
    for group in ASSUMPTIONS.chunk_by(|a, b| a.area == b.area) {
        text += &format!(
            "\n## {:?}\n\n| Name | Assumed | Evidence | If it is wrong | Readings |\n|---|---|---|---|---|\n",
            group[0].area
        );
        for each in group {
            let source = match each.source {
                Source::Documentation => "Documented",
                Source::Sdk => "From Scaleway's code",
                Source::Reports => "Reported",
                Source::Guess => "A guess",
            };
            let readings = each.readings.join("`, `");
            text += &format!(
                "| `{}` | {} | **{source}.** {} | {} | `{readings}` |\n",
                each.name, each.assumed, each.evidence, each.if_wrong
            );
        }
    }
    text + "
## Not relied on

| Unknown | Why it does not matter |
|---|---|
| Whether a request that is sent twice has its effect twice | It is always taken to |
| Whether a list needs a project | Each names its project or its job |
| Which names a secret may have, and how soon one can be used again | Names have only letters, digits, `_` and `-`, and a random suffix |
| Whether a reference needs its secret to have a version | The version is made first |
| How to unset a job's timeout | The documented default of 24 hours is sent |
| How `$$` and unknown `$(NAME)`s expand, and how the deprecated command string is split | Commands are sent as they are written, and that string is left alone. Check the list that its warning suggests |
| Whether an API key can read logs | A Cockpit token is always used |
| Where long log lines are split | Each piece is shown as a line |
| What a schedule does when the clocks change | The provider fires nothing itself. `next_runs` may differ on those two days |
"
}

fn pages() -> BTreeMap<String, String> {
    let (block, catalog) = (Scwjobs.schema(), Scwjobs.catalog());
    let body = format!(
        "{}\n\n~> The provider has been tested against an emulator and recorded traffic, not against a live \
         account. See [what it assumes](guides/assumptions.md).\n\nIt reads the same \
         [credentials](guides/permissions.md) as the official `scaleway/scaleway` provider, and can be used \
         beside it. Start with the guides on [secrets](guides/secrets.md) and [runs](guides/runs.md).",
        block.description
    );
    let index = opening(
        "scwjobs Provider",
        "scwjobs Provider",
        block.description,
        &body,
        "provider/provider.tf",
    );
    let mut pages = BTreeMap::from([
        ("index.md".to_owned(), index + &tables(block)),
        ("guides/assumptions.md".to_owned(), assumptions_page()),
    ]);

    for resource in &catalog.resources {
        let (path, mut text) = page("resources", "Resource", "resource.tf", resource.schema());
        if let Some(identity) = resource.identity() {
            let form =
                |file: &str| example(&format!("resources/{}/{file}", resource.schema().name));
            text += &format!(
                "\n## Import\n\n{}\n{}\nBy identity, from Terraform 1.12:\n\n{}\n{}",
                form("import.sh"),
                form("import-by-string-id.tf"),
                form("import-by-identity.tf"),
                table(identity.attributes)
            );
        }
        pages.insert(path, text);
    }
    pages.extend(catalog.data_sources.iter().map(|each| {
        page(
            "data-sources",
            "Data Source",
            "data-source.tf",
            each.schema(),
        )
    }));
    pages.extend(
        catalog
            .actions
            .iter()
            .map(|each| page("actions", "Action", "action.tf", each.schema())),
    );
    pages.extend(catalog.lists.iter().map(|each| {
        page(
            "list-resources",
            "List Resource",
            "list-resource.tfquery.hcl",
            each.schema(),
        )
    }));
    pages.extend(
        catalog
            .functions
            .iter()
            .map(|(name, function)| function_page(name, &**function)),
    );
    pages
}

#[test]
fn the_reference_pages_are_current() {
    let (docs, pages) = (repository("docs"), pages());
    for (path, text) in &pages {
        let file = docs.join(path);
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, text).unwrap();
        }
        assert!(
            fs::read_to_string(file).is_ok_and(|found| found == *text),
            "docs/{path} is stale: run `make docs`"
        );
    }
    for folder in FOLDERS {
        for file in fs::read_dir(docs.join(folder)).unwrap() {
            let path = format!("{folder}/{}", file.unwrap().file_name().display());
            assert!(
                pages.contains_key(&path),
                "docs/{path} describes nothing: delete it"
            );
        }
    }
}
