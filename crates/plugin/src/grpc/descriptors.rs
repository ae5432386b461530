//! Holds our `.proto` files to the protocol's wire tables.

use std::{collections::BTreeSet, fs};

use prost::Message;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::Label,
};

use crate::testing::shared;

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

fn type_of(field: &FieldDescriptorProto) -> String {
    match field.type_name().strip_prefix('.') {
        Some(name) => name.to_owned(),
        None => field.r#type().as_str_name()["TYPE_".len()..].to_lowercase(),
    }
}

fn enum_rows(scope: &str, each: &EnumDescriptorProto, rows: &mut Vec<String>) {
    for value in &each.value {
        let (name, value, number) = (each.name(), value.name(), value.number());
        rows.push(format!("enum\t{scope}.{name}\t{value}\t{number}\t-\t-"));
    }
}

fn message_rows(scope: &str, message: &DescriptorProto, rows: &mut Vec<String>) {
    let name = format!("{scope}.{}", message.name());
    rows.push(format!("message\t{name}\t-\t-\t-\t-"));
    let (maps, nested): (Vec<_>, Vec<_>) = (message.nested_type.iter())
        .partition(|nested| nested.options.as_ref().is_some_and(|o| o.map_entry()));
    for field in &message.field {
        let kind = type_of(field);
        let map = maps.iter().find(|m| kind == format!("{name}.{}", m.name()));
        let (kind, label) = match (map, field.oneof_index) {
            (Some(map), _) => {
                let (key, value) = (type_of(&map.field[0]), type_of(&map.field[1]));
                (format!("map<{key},{value}>"), "map".to_owned())
            }
            _ if field.proto3_optional() => (kind, "optional".to_owned()),
            (_, Some(i)) => (
                kind,
                format!("oneof:{}", message.oneof_decl[i as usize].name()),
            ),
            _ if field.label() == Label::Repeated => (kind, "repeated".to_owned()),
            _ => (kind, "singular".to_owned()),
        };
        let (field, number) = (field.name(), field.number());
        rows.push(format!("field\t{name}\t{field}\t{number}\t{kind}\t{label}"));
    }
    for each in nested {
        message_rows(&name, each, rows);
    }
    for each in &message.enum_type {
        enum_rows(&name, each, rows);
    }
}

#[test]
fn every_declaration_is_a_row_of_the_wire_tables() {
    let Some(tables) = shared("protocol") else {
        return;
    };
    let text = ["tfplugin6.tsv", "go-plugin.tsv"]
        .map(|name| fs::read_to_string(tables.join(name)).unwrap())
        .join("\n");
    let known: BTreeSet<String> = (text.lines())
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
                let (service, name) = (service.name(), rpc.name());
                let (input, output) = (&rpc.input_type()[1..], &rpc.output_type()[1..]);
                rows.push(format!(
                    "rpc\t{package}.{service}\t{name}\t{input}\t{output}\t{streaming}"
                ));
            }
        }
    }
    assert!(rows.len() > 200, "only {} declarations", rows.len());
    rows.retain(|row| !known.contains(row));
    assert_eq!(rows, Vec::<String>::new());
}
