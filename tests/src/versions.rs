//! What only an older CLI can show. `make test-versions` runs it.

mod a_write_only_argument_is_refused {
    use crate::harness::*;

    fn test(lab: Lab) {
        lab.configure(&job(
            "secret_env_wo = { A = \"x\" }\nsecret_env_wo_version = 1",
        ));
        lab.expect_no_write(|| lab.try_apply().fails().says("use `secret_env`"));
    }

    #[test]
    #[ignore = "needs a CLI from before 1.11: `make test-versions` runs it"]
    fn terraform() {
        test(Lab::of("terraform"));
    }

    #[test]
    #[ignore = "needs a CLI from before 1.11: `make test-versions` runs it"]
    fn tofu() {
        test(Lab::of("tofu"));
    }
}
