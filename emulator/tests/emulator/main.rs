//! The emulator, held to Scaleway's recorded traffic and to its documented behaviour.

mod replay;
mod support;
