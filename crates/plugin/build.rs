//! Generates the gRPC services, and the descriptors that a test holds to the protocol's tables.

use std::{
    env,
    error::Error,
    path::{Path, PathBuf},
};

const WIRE_TABLES: &str = "../../../shared/protocol";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=../../proto");
    // The tables are reference material beside the checkout. Without them, their test is ignored.
    println!("cargo::rustc-check-cfg=cfg(has_wire_tables)");
    if Path::new(WIRE_TABLES).exists() {
        println!("cargo::rerun-if-changed={WIRE_TABLES}");
        println!("cargo::rustc-cfg=has_wire_tables");
    }

    tonic_prost_build::configure()
        .build_client(false)
        .file_descriptor_set_path(out.join("descriptors.bin"))
        // These carry configuration and state, which hold secrets.
        .skip_debug([".tfplugin6.DynamicValue", ".tfplugin6.RawState"])
        .compile_protos(
            &["../../proto/tfplugin6.proto", "../../proto/plugin.proto"],
            &["../../proto"],
        )?;
    Ok(())
}
