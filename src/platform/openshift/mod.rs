//! The rules of OpenShift.

use super::world::{Simulation, World};
use super::{Platform, Written};
use crate::model::{Cluster, Code, Now, Plan, PlatformName, Refusal, Request, Stage, Text, Time};
use crate::store::{Kind, Object, Objects};

pub struct OpenShift;

impl Platform for OpenShift {
    fn name(&self) -> PlatformName {
        PlatformName::OpenShift
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        &[]
    }

    fn codes(&self) -> &'static [&'static Code] {
        &[]
    }

    fn assess(&self, _: &Object, _: &Objects, _: &Now) -> Option<Cluster> {
        None
    }

    fn plan(&self, _: &Object, _: &Objects, _: &Request, _: &Now) -> Result<Plan, Refusal> {
        Err(Refusal::new("this platform has no actions"))
    }

    fn follow(&self, write: &Written) -> (Stage, Text) {
        (write.stage, Text::default())
    }

    fn demo(&self, _: &mut World, _: Time) -> Vec<Box<dyn Simulation>> {
        Vec::new()
    }
}
