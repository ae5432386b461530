//! Generates the gRPC services, and the descriptors that a test holds to the protocol's tables.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=../../proto");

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
