//! Acceptance tests: the real CLIs and the built provider against an in-process emulator.

#![cfg(test)]

mod harness;

mod action;
mod adoption;
mod batch;
mod changes;
mod command_line;
mod data_sources;
mod definition;
mod deploy;
mod doctor;
mod end_to_end;
mod engine;
mod examples;
mod faults;
mod github_action;
mod health;
mod identity;
mod images;
mod leaks;
mod limits;
mod manual;
mod masking;
mod misspelt;
mod moving;
mod network;
mod newcomers;
mod notes;
mod older_tags;
mod on_call;
mod output;
mod own_modules;
mod pausing;
mod project_keys;
mod provider;
mod readings;
mod release;
mod releases;
mod rivals;
mod runner;
mod runs_honest;
mod runs_once;
mod runs_planned;
mod same_work;
mod secrets;
mod secrets_kept;
mod state_fixtures;
mod terragrunt;
mod validation;
mod versions;
mod wiring;
mod worked_examples;
mod workload_function;
mod workload_module;
