//! Schemas in their protobuf form.

use std::collections::HashMap;

use super::pb::{self, StringKind};
use crate::{Catalog, Declared, Identity, Nesting, Presence, Schema, Shape, loose};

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
    let resources = catalog.resources.iter();
    let data_sources = catalog.data_sources.iter();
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

fn block(description: &str, attributes: &[&dyn Declared]) -> pb::schema::Block {
    let mut block = pb::schema::Block {
        description: description.to_owned(),
        description_kind: StringKind::Markdown.into(),
        ..Default::default()
    };
    for &declared in attributes {
        match declared.shape() {
            Shape::Nested(nested) if nested.nesting == Nesting::Blocks => {
                block.block_types.push(pb::schema::NestedBlock {
                    type_name: declared.about().name.to_owned(),
                    block: Some(self::block(declared.about().description, nested.attributes)),
                    nesting: pb::schema::nested_block::NestingMode::Set.into(),
                });
            }
            _ => block.attributes.push(attribute(declared)),
        }
    }
    block
}

fn attribute(declared: &dyn Declared) -> pb::schema::Attribute {
    let metadata = declared.about();
    let mut described = pb::schema::Attribute {
        name: metadata.name.to_owned(),
        r#type: Vec::new(),
        nested_type: None,
        description: metadata.description.to_owned(),
        description_kind: StringKind::Markdown.into(),
        required: metadata.presence == Presence::Required,
        optional: !matches!(metadata.presence, Presence::Required | Presence::Output),
        computed: !matches!(metadata.presence, Presence::Required | Presence::Optional),
        sensitive: metadata.sensitive,
        write_only: metadata.write_only,
    };
    match declared.shape() {
        Shape::Plain(kind) => described.r#type = kind.to_string().into_bytes(),
        Shape::Nested(nested) => {
            if let Some(kind) = loose::announced_type(nested) {
                described.r#type = kind.to_string().into_bytes();
                return described;
            }
            let nesting = match nested.nesting {
                Nesting::Object => pb::schema::object::NestingMode::Single,
                Nesting::OutputList | Nesting::Blocks => pb::schema::object::NestingMode::List,
                Nesting::Map | Nesting::OutputMap => pb::schema::object::NestingMode::Map,
            };
            described.nested_type = Some(pb::schema::Object {
                attributes: nested
                    .attributes
                    .iter()
                    .map(|inner| attribute(*inner))
                    .collect(),
                nesting: nesting.into(),
            });
        }
    }
    described
}

/// Actions and list resources have no state, so nothing in them is computed.
fn without_computed(mut schema: pb::Schema) -> pb::Schema {
    if let Some(block) = &mut schema.block {
        for attribute in &mut block.attributes {
            attribute.computed = false;
        }
    }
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
