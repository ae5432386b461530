//! Reference pages in the registry's layout, written from the schemas and a folder of examples.
//!
//! | Page | Its examples |
//! |---|---|
//! | `index.md` | `provider/provider.tf` |
//! | `resources/<name>.md` | `resources/<type>/resource.tf`. With an identity, also `import.sh`, `import-by-string-id.tf` and `import-by-identity.tf` |
//! | `data-sources/<name>.md` | `data-sources/<type>/data-source.tf` |
//! | `actions/<name>.md` | `actions/<type>/action.tf` |
//! | `list-resources/<name>.md` | `list-resources/<type>/list-resource.tfquery.hcl` |
//! | `functions/<name>.md` | `functions/<name>/function.tf` |
//!
//! A type's `<name>` is its `<type>` without the provider's name in front.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    AnyFunction, AttributeType, Declared, Identity, Literal, Nesting, Presence, Provider, Schema,
    Shape, Type,
};

/// The folders in which every page is generated, so that any other file there is stale.
pub const FOLDERS: [&str; 5] = [
    RESOURCE.folder,
    DATA_SOURCE.folder,
    ACTION.folder,
    LIST_RESOURCE.folder,
    FUNCTIONS,
];

/// A kind of type that has a schema.
struct Kind {
    title: &'static str,
    /// Among the pages, and among the examples.
    folder: &'static str,
    example_file: &'static str,
}

const RESOURCE: Kind = Kind {
    title: "Resource",
    folder: "resources",
    example_file: "resource.tf",
};
const DATA_SOURCE: Kind = Kind {
    title: "Data Source",
    folder: "data-sources",
    example_file: "data-source.tf",
};
const ACTION: Kind = Kind {
    title: "Action",
    folder: "actions",
    example_file: "action.tf",
};
const LIST_RESOURCE: Kind = Kind {
    title: "List Resource",
    folder: "list-resources",
    example_file: "list-resource.tfquery.hcl",
};
const FUNCTIONS: &str = "functions";

/// What a project adds to its schemas.
pub struct Options<'a> {
    /// The folder of examples.
    pub examples: &'a Path,
    /// A comment at the top of each page, which tells an editor how it is generated.
    pub notice: &'a str,
    /// Markdown that follows the provider's description on the index page.
    pub introduction: &'a str,
}

/// An example that a page needs cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the example {}", path.display())]
pub struct ExampleError {
    /// Where it was looked for.
    pub path: PathBuf,
    source: io::Error,
}

/// The text of every page, by its path within the folder of docs. Nothing is written.
///
/// # Errors
/// If an example cannot be read: no page goes without one.
pub fn pages(
    provider: &impl Provider,
    options: &Options<'_>,
) -> Result<BTreeMap<String, String>, ExampleError> {
    let mut writer = Writer {
        provider: provider.schema().name,
        options,
        pages: BTreeMap::new(),
    };
    let catalog = provider.catalog();
    writer.add_index(provider.schema())?;
    for resource in &catalog.resources {
        writer.add_type(&RESOURCE, resource.schema(), resource.identity())?;
    }
    for data_source in &catalog.data_sources {
        writer.add_type(&DATA_SOURCE, data_source.schema(), None)?;
    }
    for action in &catalog.actions {
        writer.add_type(&ACTION, action.schema(), None)?;
    }
    for list in &catalog.lists {
        writer.add_type(&LIST_RESOURCE, list.schema(), None)?;
    }
    for (name, function) in &catalog.functions {
        writer.add_function(name, function.as_ref())?;
    }
    Ok(writer.pages)
}

struct Writer<'a> {
    provider: &'static str,
    options: &'a Options<'a>,
    pages: BTreeMap<String, String>,
}

/// What every page begins with.
struct Opening<'a> {
    title: &'a str,
    summary: &'a str,
    heading: &'a str,
    body: &'a str,
    example: &'a str,
}

impl Writer<'_> {
    fn add_index(&mut self, block: &Schema) -> Result<(), ExampleError> {
        let title = format!("{} Provider", self.provider);
        let mut text = self.opening(&Opening {
            title: &title,
            summary: block.description,
            heading: &title,
            body: &format!("{}\n\n{}", block.description, self.options.introduction),
            example: "provider/provider.tf",
        })?;
        text += &attribute_sections(block);
        self.pages.insert("index.md".to_owned(), text);
        Ok(())
    }

    fn add_type(
        &mut self,
        kind: &Kind,
        schema: &Schema,
        identity: Option<&Identity>,
    ) -> Result<(), ExampleError> {
        let name = schema.name;
        let examples = format!("{}/{name}", kind.folder);
        let mut text = self.opening(&Opening {
            title: &format!("{name} {} - {}", kind.title, self.provider),
            summary: schema.description,
            heading: &format!("{name} ({})", kind.title),
            body: schema.description,
            example: &format!("{examples}/{}", kind.example_file),
        })?;
        text += &attribute_sections(schema);
        if let Some(identity) = identity {
            text += &format!(
                "\n## Import\n\n{}\n{}\nBy identity, from Terraform 1.12:\n\n{}\n{}",
                self.example(&format!("{examples}/import.sh"))?,
                self.example(&format!("{examples}/import-by-string-id.tf"))?,
                self.example(&format!("{examples}/import-by-identity.tf"))?,
                table(identity.attributes)
            );
        }
        let prefix = format!("{}_", self.provider);
        let short_name = name.strip_prefix(&prefix).unwrap_or(name);
        self.pages
            .insert(format!("{}/{short_name}.md", kind.folder), text);
        Ok(())
    }

    fn add_function(&mut self, name: &str, function: &dyn AnyFunction) -> Result<(), ExampleError> {
        let signature = function.signature();
        let mut text = self.opening(&Opening {
            title: &format!("{name} function - {}", self.provider),
            summary: &signature.summary,
            heading: &format!("{name} (function)"),
            body: &signature.description.content,
            example: &format!("{FUNCTIONS}/{name}/function.tf"),
        })?;
        let parameters = signature.parameters.iter();
        let names: Vec<_> = parameters
            .map(|parameter| parameter.name.as_str())
            .collect();
        text += &format!(
            "\n## Signature\n\n```text\nprovider::{}::{name}({}) {}\n```\n\n",
            self.provider,
            names.join(", "),
            function_type(&signature.return_type)
        );
        text += "| Argument | Type | Description |\n|---|---|---|\n";
        for parameter in &signature.parameters {
            text += &format!(
                "| `{}` | {} | {} |\n",
                parameter.name,
                function_type(&parameter.param_type),
                parameter.description.content
            );
        }
        self.pages.insert(format!("{FUNCTIONS}/{name}.md"), text);
        Ok(())
    }

    fn opening(&self, opening: &Opening<'_>) -> Result<String, ExampleError> {
        let Opening {
            title,
            summary,
            heading,
            body,
            example,
        } = opening;
        Ok(format!(
            "---\npage_title: \"{title}\"\ndescription: |-\n  {summary}\n---\n\n\
             <!-- {} -->\n\n# {heading}\n\n{body}\n\n## Example\n\n{}",
            self.options.notice,
            self.example(example)?
        ))
    }

    /// An example as a block of code.
    fn example(&self, file: &str) -> Result<String, ExampleError> {
        let language = if file.ends_with(".sh") {
            "shell"
        } else {
            "terraform"
        };
        let path = self.options.examples.join(file);
        let code = fs::read_to_string(&path).map_err(|source| ExampleError { path, source })?;
        Ok(format!("```{language}\n{code}```\n"))
    }
}

fn is_output(attribute: &dyn Declared) -> bool {
    attribute.about().presence == Presence::Output
}

fn attribute_sections(schema: &Schema) -> String {
    let attributes = schema.attributes.iter().copied();
    let (outputs, arguments): (Vec<_>, Vec<_>) = attributes.partition(|each| is_output(*each));
    section("Arguments", &arguments) + &section("Outputs", &outputs)
}

/// A table of `attributes`, and one more for each that is nested. Empty if there are none.
fn section(title: &str, attributes: &[&dyn Declared]) -> String {
    if attributes.is_empty() {
        return String::new();
    }
    let mut text = format!("\n## {title}\n\n{}", table(attributes));
    for attribute in attributes {
        if let Shape::Nested(nested) = attribute.shape() {
            let name = attribute.about().name;
            text += &format!("\n### {name}\n\n{}", table(nested.attributes));
        }
    }
    text
}

fn table(attributes: &[&dyn Declared]) -> String {
    let has_defaults = !attributes.iter().all(|each| is_output(*each));
    let mut text = if has_defaults {
        "| Name | Type | Default | Description |\n|---|---|---|---|\n".to_owned()
    } else {
        "| Name | Type | Description |\n|---|---|---|\n".to_owned()
    };
    for &attribute in attributes {
        let mut cells = vec![
            format!("`{}`", attribute.about().name),
            type_cell(attribute),
        ];
        if has_defaults {
            cells.push(default_cell(attribute.about().presence));
        }
        cells.push(description_cell(attribute));
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

fn type_cell(attribute: &dyn Declared) -> String {
    match attribute.shape() {
        Shape::Plain(kind) => attribute_type(&kind),
        Shape::Nested(nested) => {
            let noun = match nested.nesting {
                Nesting::Object => "object",
                Nesting::OutputList => "list(object)",
                Nesting::Map | Nesting::OutputMap => "map(object)",
                Nesting::Blocks => "blocks",
            };
            format!("[{noun}](#{})", attribute.about().name)
        }
    }
}

fn default_cell(presence: Presence) -> String {
    match presence {
        Presence::Required => "required".to_owned(),
        Presence::Default(Literal::Bool(flag)) => format!("`{flag}`"),
        Presence::Default(Literal::Int(number)) => format!("`{number}`"),
        Presence::Default(Literal::Ints(numbers)) => format!("`{numbers:?}`"),
        Presence::Default(Literal::Text(text)) => format!("`{text:?}`"),
        Presence::Optional | Presence::Sticky | Presence::Output => String::new(),
    }
}

fn description_cell(attribute: &dyn Declared) -> String {
    let metadata = attribute.about();
    let mut text = metadata.description.to_owned();
    if metadata.write_only {
        text += " Write-only: needs Terraform or OpenTofu 1.11.";
    } else if metadata.sensitive {
        text += " Sensitive.";
    }
    if metadata.replaces {
        text += " A change replaces the resource.";
    }
    text
}

fn attribute_type(kind: &AttributeType) -> String {
    match kind {
        AttributeType::List(item) => format!("list({})", attribute_type(item)),
        AttributeType::Set(item) => format!("set({})", attribute_type(item)),
        AttributeType::Map(item) => format!("map({})", attribute_type(item)),
        primitive => primitive.to_string().replace('"', ""),
    }
}

fn function_type(kind: &Type) -> String {
    match kind {
        Type::List(item) => format!("list({})", function_type(item)),
        Type::Object(_) => "object".to_owned(),
        other => other.to_string().replace('"', ""),
    }
}
