//! The runs that schedules and triggers start.

use jiff::Timestamp;
use uuid::Uuid;

use super::Cloud;
use super::run::Overrides;

impl Cloud {
    /// When the next schedule or trigger is due.
    pub fn next_firing(&self) -> Option<Timestamp> {
        let own = self.definitions.values().flat_map(|it| &it.cron_schedule);
        let of_triggers = self.triggers.values().map(|it| &it.cron_config.schedule);
        own.chain(of_triggers)
            .filter_map(|it| it.next_after(self.now))
            .min()
    }

    /// Starts a run for each definition's schedule and each trigger that is due.
    pub fn fire_schedules(&mut self) {
        let now = self.now;
        let mut due_definitions = Vec::new();
        for definition in self.definitions.values_mut() {
            if definition
                .cron_schedule
                .as_mut()
                .is_some_and(|it| it.fires(now))
            {
                due_definitions.push(definition.id);
            }
        }
        let mut due_triggers = Vec::new();
        for (id, trigger) in &mut self.triggers {
            if trigger.cron_config.schedule.fires(now) {
                due_triggers.push(*id);
            }
        }
        for id in due_definitions {
            self.start_runs(id, Overrides::default(), 1);
        }
        for id in due_triggers {
            self.fire_trigger(id);
        }
    }

    pub fn fire_trigger(&mut self, id: Uuid) {
        if let Some(trigger) = self.triggers.get(&id) {
            let overrides = trigger.cron_config.overrides(self);
            self.start_runs(trigger.job_definition_id, overrides, 1);
        }
    }
}
