//! Schemas in their protobuf form.

use std::collections::HashMap;

use super::pb::{self, StringKind, schema as part};
use crate::{Catalog, Declared, Identity, Nesting, Presence, Schema, Shape};

pub fn provider<S: Send + Sync>(
    block: &Schema,
    catalog: &Catalog<S>,
) -> pb::get_provider_schema::Response {
    let named = |each: &Schema| (each.name.to_owned(), schema(each));
    let stateless = |each: &Schema| (each.name.to_owned(), without_computed(schema(each)));
    let actions = catalog.actions.iter().map(|action| {
        let (name, schema) = stateless(action.schema());
        let schema = Some(schema);
        (name, pb::ActionSchema { schema })
    });
    let (resources, data_sources) = (catalog.resources.iter(), catalog.data_sources.iter());
    pb::get_provider_schema::Response {
        provider: Some(schema(block)),
        resource_schemas: resources.map(|each| named(each.schema())).collect(),
        data_source_schemas: data_sources.map(|each| named(each.schema())).collect(),
        list_resource_schemas: catalog
            .lists
            .iter()
            .map(|each| stateless(each.schema()))
            .collect(),
        action_schemas: actions.collect(),
        functions: functions(catalog),
        server_capabilities: Some(pb::ServerCapabilities {
            plan_destroy: true,
            get_provider_schema_optional: true,
            move_resource_state: true,
        }),
        diagnostics: Vec::new(),
    }
}

fn schema(schema: &Schema) -> pb::Schema {
    pb::Schema {
        version: schema.version,
        block: Some(block(schema.description, schema.attributes)),
    }
}

fn block(description: &str, attributes: &[&dyn Declared]) -> part::Block {
    let mut block = part::Block {
        description: description.to_owned(),
        description_kind: StringKind::Markdown.into(),
        ..Default::default()
    };
    for &declared in attributes {
        match declared.shape() {
            Shape::Nested(nested) if nested.nesting == Nesting::Blocks => {
                block.block_types.push(part::NestedBlock {
                    type_name: declared.about().name.to_owned(),
                    block: Some(self::block(declared.about().description, nested.attributes)),
                    nesting: part::nested_block::NestingMode::Set.into(),
                });
            }
            _ => block.attributes.push(attribute(declared)),
        }
    }
    block
}

fn attribute(declared: &dyn Declared) -> part::Attribute {
    let about = declared.about();
    let (r#type, nested_type) = match declared.shape() {
        Shape::Plain(kind) => (kind.to_string().into_bytes(), None),
        Shape::Nested(nested) => {
            let nesting = match nested.nesting {
                Nesting::Object => part::object::NestingMode::Single,
                Nesting::OutputList | Nesting::Blocks => part::object::NestingMode::List,
            };
            let object = part::Object {
                attributes: nested.attributes.iter().map(|a| attribute(*a)).collect(),
                nesting: nesting.into(),
            };
            (Vec::new(), Some(object))
        }
    };
    part::Attribute {
        name: about.name.to_owned(),
        r#type,
        nested_type,
        description: about.description.to_owned(),
        description_kind: StringKind::Markdown.into(),
        required: about.presence == Presence::Required,
        optional: !matches!(about.presence, Presence::Required | Presence::Output),
        computed: !matches!(about.presence, Presence::Required | Presence::Optional),
        sensitive: about.sensitive,
        write_only: about.write_only,
    }
}

/// Actions and list resources have no state, so nothing in them is computed.
fn without_computed(mut schema: pb::Schema) -> pb::Schema {
    let attributes = schema.block.iter_mut().flat_map(|b| &mut b.attributes);
    attributes.for_each(|attribute| attribute.computed = false);
    schema
}

pub fn identity(identity: &Identity) -> pb::ResourceIdentitySchema {
    let attributes = identity.attributes.iter().map(|declared| {
        let plain = attribute(*declared);
        pb::resource_identity_schema::IdentityAttribute {
            name: plain.name,
            r#type: plain.r#type,
            required_for_import: plain.required,
            optional_for_import: !plain.required,
            description: plain.description,
        }
    });
    pb::ResourceIdentitySchema {
        version: 0,
        identity_attributes: attributes.collect(),
    }
}

pub fn functions<S>(catalog: &Catalog<S>) -> HashMap<String, pb::Function> {
    let functions = catalog.functions.iter().map(|(name, function)| {
        let signature = function.signature();
        let parameters = signature.parameters.into_iter();
        let parameters = parameters.map(|parameter| pb::function::Parameter {
            name: parameter.name,
            r#type: parameter.param_type.to_string().into_bytes(),
            allow_null_value: parameter.allow_null,
            allow_unknown_values: false,
            description: parameter.description.content,
            description_kind: StringKind::Markdown.into(),
        });
        let r#type = signature.return_type.to_string().into_bytes();
        let function = pb::Function {
            parameters: parameters.collect(),
            r#return: Some(pb::function::Return { r#type }),
            summary: signature.summary,
            description: signature.description.content,
            description_kind: StringKind::Markdown.into(),
        };
        ((*name).to_owned(), function)
    });
    functions.collect()
}
