//! The real engine against a model of Scaleway.
//!
//! | File | Its part |
//! |---|---|
//! | `cloud` | Runs, their retries, the quota, and a list that lags |
//! | `process` | One engine, with a driver that knows what `provider/src/run` knows |
//! | `world` | Processes and the cloud, and all that can happen next |
//! | `properties` | What must hold |
//! | `checker` | Tries every history within a bound, and finds deliberate bugs |
//! | `soak` | Draws histories beyond that bound |
//! | `rules` | Single rules, with their exact times |

#![cfg(test)]

mod checker;
mod cloud;
mod process;
mod properties;
mod rules;
mod soak;
mod world;
