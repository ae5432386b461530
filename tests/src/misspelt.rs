//! Terraform drops what an object's type does not name. The provider refuses it.

use serde_json::json;

use crate::harness::*;

on_both_clis! {
    fn a_misspelt_or_misshapen_attribute_of_an_object_fails_the_plan(lab) {
        for (resource, phrase) in [
            (batch(r#"tasks = { a = { arg = ["1"] } }"#), r#"no attribute "arg". Remove it, or use one of `command`, `args`, `env`"#),
            (batch("shards = 1\ntimeouts = { update = \"5m\" }"), r#"no attribute "update". Remove it, or use one of `create`, `delete`"#),
            (run("timeouts = { update = \"5m\" }"), r#"no attribute "update". Remove it, or use one of `create`, `delete`"#),
            (batch(&format!("tasks = {{ a = {{ envs = {{ A = {JOB}.id }} }} }}")), r#"no attribute "envs""#),
            (batch(r#"tasks = { a = { args = "1" } }"#), "Expected a list"),
            (batch(r#"tasks = { a = { env = ["A"] } }"#), "Expected a map"),
            (batch(r#"tasks = { a = { args = [["1"]] } }"#), "Expected a string"),
            (batch(r#"tasks = { a = "1" }"#), "Expected an object"),
            (batch(r#"tasks = ["a"]"#), "Expected a map of objects"),
        ] {
            lab.configure(&(job("") + &resource)).run("plan").fails().says(phrase);
        }
    }

    fn tasks_are_converted_as_terraform_would_and_another_form_of_them_is_no_change(lab) {
        let literal = "tasks = { a = { args = [1, 0.5, 0.1, true], env = { N = 4, NONE = null } }, b = {} }\ntimeouts = { create = \"1h\" }";
        lab.configure(&(job("") + &batch(literal))).apply();
        let runs = lab.runs();
        let run = runs.iter().find(|run| run["environment_variables"]["TASK_KEY"] == "a").unwrap();
        assert_eq!(run["args"], json!(["1", "0.5", "0.1", "true"]));
        assert_eq!(run["environment_variables"]["N"], "4");

        lab.write("variables.tf", r#"variable "tasks" {
            type    = map(object({ args = optional(list(string)), env = optional(map(string)) }))
            default = { a = { args = ["1", "0.5", "0.1", "true"], env = { N = "4" } }, b = {} }
        }"#);
        lab.configure(&(job("") + &batch("tasks = var.tasks\ntimeouts = { create = \"1h\", delete = null }"))).expect_empty_plan();
        lab.configure(&(job("") + &batch("tasks = var.tasks"))).apply();
        assert_eq!(lab.runs().len(), 2);
    }

    fn tasks_may_be_unknown_sensitive_or_a_null_of_some_type(lab) {
        lab.write("more.tf", r#"
            variable "none" {
              type    = map(object({ args = list(string) }))
              default = null
            }
            resource "terraform_data" "later" { input = { a = { args = ["1"] } } }"#);
        let partly = format!("tasks = {{ a = {{ args = [{JOB}.id, sensitive(\"x\")] }}, b = terraform_data.later.output.a }}");
        let batches = [&partly, "tasks = terraform_data.later.output", "tasks = var.none\nshards = 1"];
        let batches = batches.iter().enumerate().map(|(n, arguments)| {
            batch(arguments).replace("\"batch\"", &format!("\"b{n}\"")).replace("\"b\"", &format!("\"b{n}\""))
        });
        lab.configure(&(job("") + &batches.collect::<String>())).apply();
        assert_eq!(lab.run_states(), ["succeeded"; 4]);
        lab.destroy();
    }
}
