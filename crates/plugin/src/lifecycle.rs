//! The rules that hold for every resource, applied around its own methods.

use crate::{
    Action, Context, Diagnostics, Failure, Object, Plan, Resource, Result, Schema, State,
    context::catch_panic, error, wire,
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

/// Refuses each write-only attribute that is set, for a CLI that would store its value.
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
    let unreadable = |cause: &str| {
        let detail = format!("The stored state {cause}. Restore the state from a backup.");
        Failure::new("Unreadable state", detail)
    };
    // An error of syntax gives a place, and quotes nothing.
    let json = serde_json::from_slice(json)
        .map_err(|error| unreadable(&format!("is not JSON: {error}")))?;
    Object::from_value(&wire::from_json(json)).ok_or_else(|| unreadable("is not a JSON object"))
}

/// Opens state that was stored under the schema `version`.
///
/// # Errors
/// If that is newer than the resource's, or the state cannot be read.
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
    schema.restore_types(&mut stored);
    if version < schema.version {
        stored = resource.upgrade(version, stored)?;
    }
    schema.fill_defaults(&mut stored);
    Ok(stored)
}

/// Refreshes a resource, keeping the stored spelling of each value that means the same.
pub async fn read<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: &Context<S>,
    state: State,
) -> Result<Option<State>> {
    let stored = state.values.clone();
    let Some(mut state) = resource.read(cx, state).await? else {
        return Ok(None);
    };
    resource.schema().keep_spelling(&mut state.values, &stored);
    resource.schema().fill_defaults(&mut state.values);
    Ok(Some(state))
}

/// Plans a create or an update from the schema, and lets the resource adjust that.
pub async fn plan<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: &Context<S>,
    prior: Option<State>,
    private: Vec<u8>,
    config: &Object,
) -> Result<Plan> {
    let schema = resource.schema();
    let stored = prior.as_ref().map(|prior| &prior.values);
    let planned = schema.propose(config, stored);
    let mut replace = Vec::new();
    for &attribute in schema.attributes {
        let has_changed = stored.is_some_and(|stored| !planned.agrees_with(stored, attribute));
        if has_changed && attribute.about().replaces {
            replace.push(attribute.path());
        }
    }
    let mut plan = Plan {
        replace,
        prior,
        config: config.clone(),
        planned,
        notes: State {
            private,
            ..State::default()
        },
    };
    resource.plan(cx, &mut plan).await?;
    if let Some(prior) = &plan.prior {
        schema.keep_form(&mut plan.planned, &prior.values);
    }
    Ok(plan)
}

/// Creates, updates or deletes. `None` stands for a resource that does not exist.
///
/// # Errors
/// The resource's. [`Failure::reached`] is then the state to save: `prior`, unless it got further.
pub async fn apply<S: Send + Sync>(
    resource: &dyn Resource<S>,
    cx: &Context<S>,
    prior: Option<State>,
    mut planned: Option<Object>,
    config: Object,
) -> Result<Option<State>> {
    let schema = resource.schema();
    if let Some(planned) = &mut planned {
        schema.copy_write_only(planned, &config);
    }
    drop(config);
    let mut result = catch_panic(async {
        match (prior.clone(), planned.clone()) {
            (None, Some(planned)) => resource.create(cx, planned).await.map(Some),
            (Some(prior), Some(planned)) => resource.update(cx, prior, planned).await.map(Some),
            (Some(prior), None) => resource.delete(cx, prior).await.map(|()| None),
            (None, None) => Ok(None),
        }
    })
    .await;

    let reached = match &mut result {
        Ok(state) => state,
        Err(failure) => &mut failure.reached,
    };
    let mut left_unknown = Vec::new();
    if let (Some(state), Some(planned)) = (reached, &planned) {
        schema.keep_spelling(&mut state.values, planned);
        left_unknown = schema.clear_unknowns(&mut state.values);
    }

    match result {
        Ok(state) if left_unknown.is_empty() => Ok(state),
        Ok(state) => {
            let names = left_unknown.join(", ");
            Err(Failure::bug(format!("The apply left {names} unknown.")).reaching(state))
        }
        Err(failure) if failure.reached.is_some() => Err(failure),
        Err(failure) => Err(failure.reaching(prior)),
    }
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
        let applied = apply(
            &Careless,
            &cx(),
            Some(prior.clone().into()),
            planned,
            prior.clone(),
        )
        .await;
        let failure = applied.unwrap_err();
        assert_eq!(failure.reached.unwrap().values, prior);
        let detail = &failure.errors[0].detail;
        assert!(detail.contains("panicked") && !detail.contains("hunter2"));
    }

    #[tokio::test]
    async fn an_unknown_left_by_apply_is_reported_and_the_resource_still_saved() {
        let config = Object::default();
        let planned = SCHEMA.propose(&config, None);
        let applied = apply(&Careless, &cx(), None, Some(planned), config).await;
        let failure = applied.unwrap_err();
        assert!(failure.reached.unwrap().values.is_null(&ID));
        assert!(failure.errors[0].detail.contains("left id unknown"));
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
