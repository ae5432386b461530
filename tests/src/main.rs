//! Acceptance tests: the real CLIs and the built provider against an in-process emulator.

#![cfg(test)]

mod harness;

mod definition;
