//! Holds our `.proto` files to the protocol's wire tables.

use std::{collections::BTreeSet, fs, path::Path};

use prost::Message;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::Label,
};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

fn type_of(field: &FieldDescriptorProto) -> String {
    match field.type_name().strip_prefix('.') {
        Some(name) => name.to_owned(),
        None => field.r#type().as_str_name()["TYPE_".len()..].to_lowercase(),
    }
}

fn enum_rows(scope: &str, each: &EnumDescriptorProto, rows: &mut Vec<String>) {
    for value in &each.value {
        rows.push(format!(
            "enum\t{scope}.{}\t{}\t{}\t-\t-",
            each.name(),
            value.name(),
            value.number()
        ));
    }
}

fn is_map_entry(message: &DescriptorProto) -> bool {
    message
        .options
        .as_ref()
        .is_some_and(|options| options.map_entry())
}

/// The last two columns of a field's row: its type and its label.
fn type_and_label(scope: &str, message: &DescriptorProto, field: &FieldDescriptorProto) -> String {
    let kind = type_of(field);
    let mut nested = message.nested_type.iter();
    let entry =
        nested.find(|each| is_map_entry(each) && kind == format!("{scope}.{}", each.name()));
    if let Some(entry) = entry {
        format!(
            "map<{},{}>\tmap",
            type_of(&entry.field[0]),
            type_of(&entry.field[1])
        )
    } else if field.proto3_optional() {
        format!("{kind}\toptional")
    } else if let Some(index) = field.oneof_index {
        format!(
            "{kind}\toneof:{}",
            message.oneof_decl[index as usize].name()
        )
    } else if field.label() == Label::Repeated {
        format!("{kind}\trepeated")
    } else {
        format!("{kind}\tsingular")
    }
}

fn message_rows(scope: &str, message: &DescriptorProto, rows: &mut Vec<String>) {
    let name = format!("{scope}.{}", message.name());
    rows.push(format!("message\t{name}\t-\t-\t-\t-"));
    for field in &message.field {
        rows.push(format!(
            "field\t{name}\t{}\t{}\t{}",
            field.name(),
            field.number(),
            type_and_label(&name, message, field)
        ));
    }
    for each in &message.nested_type {
        if !is_map_entry(each) {
            message_rows(&name, each, rows);
        }
    }
    for each in &message.enum_type {
        enum_rows(&name, each, rows);
    }
}

#[test]
#[ignore = "needs ../shared beside the checkout, and then `make test` runs it"]
fn with_shared_wire_tables_every_declaration_is_a_row() {
    let tables = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/protocol");
    let text = ["tfplugin6.tsv", "go-plugin.tsv"]
        .map(|name| fs::read_to_string(tables.join(name)).unwrap())
        .join("\n");
    let known: BTreeSet<String> = text
        .lines()
        .map(|row| row.split('\t').take(6).collect::<Vec<_>>().join("\t"))
        .collect();

    let mut rows = Vec::new();
    for file in FileDescriptorSet::decode(DESCRIPTORS).unwrap().file {
        let package = file.package();
        for each in &file.message_type {
            message_rows(package, each, &mut rows);
        }
        for each in &file.enum_type {
            enum_rows(package, each, &mut rows);
        }
        for service in &file.service {
            for rpc in &service.method {
                let streaming = match (rpc.client_streaming(), rpc.server_streaming()) {
                    (false, false) => "unary",
                    (false, true) => "server",
                    (true, false) => "client",
                    (true, true) => "both",
                };
                rows.push(format!(
                    "rpc\t{package}.{}\t{}\t{}\t{}\t{streaming}",
                    service.name(),
                    rpc.name(),
                    rpc.input_type().trim_start_matches('.'),
                    rpc.output_type().trim_start_matches('.')
                ));
            }
        }
    }
    assert!(rows.len() > 200, "only {} declarations", rows.len());
    rows.retain(|row| !known.contains(row));
    assert_eq!(rows, Vec::<String>::new());
}
