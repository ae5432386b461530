//! The rules that hold for every resource, applied around its own methods.

use crate::{
    Action, Context, Diagnostics, Failure, Object, Plan, Resource, Result, Schema, State,
    context::guard, error, wire,
};

/// Checks an action's configuration, against its schema and then as a whole.
pub fn validate_action<S: Send + Sync>(
    action: &dyn Action<S>,
    config: &Object,
    diagnostics: &mut Diagnostics,
) {
    action.schema().validate(config, diagnostics);
    action.validate(config, diagnostics);
}

pub fn refuse_write_only(schema: &Schema, config: &Object, diagnostics: &mut Diagnostics) {
    for &attribute in schema.attributes {
        if attribute.about().write_only && !config.is_null(attribute) {
            let name = attribute.about().name;
            let stored = name.trim_end_matches("_wo");
            diagnostics.add_error(error(
                "Write-only attributes need a newer CLI",
                format!(
                    "`{name}` needs Terraform 1.11 or OpenTofu 1.11, or later. Upgrade, or use \
                     `{stored}`, whose value is kept in the state."
                ),
                attribute.path(),
            ));
        }
    }
}

/// Decodes state as Terraform stores it.
pub fn stored_object(json: &[u8]) -> Result<Object> {
    let value = serde_json::from_slice(json).map(wire::from_json).ok();
    value.as_ref().and_then(Object::from_value).ok_or_else(|| {
        let detail = "The stored state is not a JSON object. Restore the state from a backup.";
        Failure::new("Unreadable state", detail)
    })
}

pub fn upgrade<S: Send + Sync>(
    resource: &dyn Resource<S>,
    version: i64,
    json: &[u8],
) -> Result<Object> {
    let schema = resource.schema();
    if version > schema.version {
        return Err(Failure::new(
            "State from a newer version of the provider",
            format!(
                "This {} was stored with schema version {version}, and this release reads up to \
                 version {}. Upgrade the provider: `terraform init -upgrade`.",
                schema.name, schema.version
            ),
        ));
    }
    let mut stored = stored_object(json)?;
    if version < schema.version {
        stored = resource.upgrade(version, stored)?;
    }
    schema.fill_defaults(&mut stored);
    Ok(stored)
}

pub async fn read<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: &Context<S>,
    state: State,
) -> Result<Option<State>> {
    let stored = state.values.clone();
    let Some(mut state) = resource.read(cx, state).await? else {
        return Ok(None);
    };
    resource.schema().respell(&mut state.values, &stored);
    resource.schema().fill_defaults(&mut state.values);
    Ok(Some(state))
}

pub async fn plan<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: &Context<S>,
    prior: Option<State>,
    config: &Object,
) -> Result<Plan> {
    let schema = resource.schema();
    let stored = prior.as_ref().map(|prior| &prior.values);
    let planned = schema.propose(config, stored);
    let replace = schema.attributes.iter().filter(|attribute| {
        attribute.about().replaces
            && stored.is_some_and(|stored| !planned.agrees_with(stored, **attribute))
    });
    let mut plan = Plan {
        replace: replace.map(|attribute| attribute.path()).collect(),
        prior,
        config: config.clone(),
        planned,
    };
    resource.plan(cx, &mut plan).await?;
    Ok(plan)
}

/// Creates, updates or deletes, and gives the state to save whatever happened.
pub async fn apply<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: Context<S>,
    prior: Option<State>,
    mut planned: Option<Object>,
    config: &Object,
) -> (Option<State>, Diagnostics) {
    let schema = resource.schema();
    if let Some(planned) = &mut planned {
        for &attribute in schema.attributes.iter().filter(|a| a.about().write_only) {
            planned.copy(attribute, config);
        }
    }
    let result = guard(async {
        match (prior.clone(), planned.clone()) {
            (None, Some(planned)) => resource.create(&cx, planned).await.map(Some),
            (Some(prior), Some(planned)) => resource.update(&cx, prior, planned).await.map(Some),
            (Some(prior), None) => resource.delete(&cx, prior).await.map(|()| None),
            (None, None) => Ok(None),
        }
    })
    .await;

    let mut diagnostics = cx.take_warnings();
    let mut state = match result {
        Ok(state) => state,
        Err(failure) => match failure.report(&mut diagnostics) {
            Some(reached) => Some(reached),
            None => return (prior, diagnostics),
        },
    };
    if let (Some(state), Some(planned)) = (&mut state, &planned) {
        schema.respell(&mut state.values, planned);
        let unknown = schema.clear_unknowns(&mut state.values);
        if !unknown.is_empty() && diagnostics.errors.is_empty() {
            let names = unknown.join(", ");
            Failure::bug(format!("The apply left {names} unknown.")).report(&mut diagnostics);
        }
    }
    (state, diagnostics)
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::Attribute;

    static ID: Attribute<String> = Attribute::output("id", "");
    static TOKEN: Attribute<Option<String>> = Attribute::optional("token_wo", "").write_only();
    static SCHEMA: Schema = Schema {
        name: "test_thing",
        version: 1,
        description: "",
        attributes: &[&ID, &TOKEN],
    };

    /// Forgets its output when it creates, and panics when it updates.
    struct Careless;

    #[async_trait]
    impl Resource<()> for Careless {
        fn schema(&self) -> &'static Schema {
            &SCHEMA
        }

        async fn create(&self, _: &Context<()>, planned: Object) -> Result<State> {
            Ok(planned.into())
        }

        async fn read(&self, _: &Context<()>, state: State) -> Result<Option<State>> {
            Ok(Some(state))
        }

        async fn update(&self, _: &Context<()>, _: State, _: Object) -> Result<State> {
            panic!("hunter2")
        }

        async fn delete(&self, _: &Context<()>, _: State) -> Result<()> {
            Ok(())
        }
    }

    fn cx() -> Context<()> {
        Context::new(None, CancellationToken::new())
    }

    #[tokio::test]
    async fn a_panic_becomes_an_error_and_keeps_the_prior_state() {
        let prior = stored_object(br#"{"id":"one"}"#).unwrap();
        let planned = Some(prior.clone());
        let (state, diagnostics) =
            apply(&Careless, cx(), Some(prior.clone().into()), planned, &prior).await;
        assert_eq!(state.unwrap().values, prior);
        let detail = &diagnostics.errors[0].detail;
        assert!(detail.contains("panicked") && !detail.contains("hunter2"));
    }

    #[tokio::test]
    async fn an_unknown_left_by_apply_is_reported_and_the_resource_still_saved() {
        let config = Object::default();
        let planned = SCHEMA.propose(&config, None);
        let (state, diagnostics) = apply(&Careless, cx(), None, Some(planned), &config).await;
        assert!(state.unwrap().values.is_null(&ID));
        assert!(diagnostics.errors[0].detail.contains("left id unknown"));
    }

    #[test]
    fn state_from_a_newer_version_is_refused() {
        assert!(upgrade(&Careless, 1, b"{}").is_ok());
        let failure = upgrade(&Careless, 2, b"{}").unwrap_err();
        assert!(failure.errors[0].detail.contains("Upgrade the provider"));
    }

    #[test]
    fn an_old_cli_is_told_that_write_only_needs_a_newer_one() {
        let mut diagnostics = Diagnostics::default();
        refuse_write_only(&SCHEMA, &Object::default(), &mut diagnostics);
        assert!(diagnostics.errors.is_empty());
        let config = stored_object(br#"{"token_wo":"x"}"#).unwrap();
        refuse_write_only(&SCHEMA, &config, &mut diagnostics);
        let detail = &diagnostics.errors[0].detail;
        assert!(detail.contains("Terraform 1.11") && detail.contains("use `token`"));
    }
}
