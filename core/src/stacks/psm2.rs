//! PSM2, the library of Omni-Path.

use super::verbs::fabric_usage_of;
use super::{Scene, Stack};
use crate::model::observation::Usage;

/// How many ranks it can put on one hardware context.
const SHARING: u32 = 8;

pub(super) struct Psm2;

impl Stack for Psm2 {
    fn name(&self) -> &'static str {
        "PSM2"
    }

    fn owns(&self, library: &str) -> bool {
        library == "libpsm2"
    }

    fn usage(&self, scene: &Scene<'_>) -> Usage {
        scene.weigh(|_| self.fabric_usage(scene))
    }

    fn fabric_usage(&self, scene: &Scene<'_>) -> Usage {
        fabric_usage_of(scene, &["libpsm2"])
    }

    fn ranks_per_context(&self, scene: &Scene<'_>, driver: &str) -> Option<u32> {
        if driver != "hfi1" {
            return None;
        }
        let shared = scene.env().text("PSM2_SHAREDCONTEXTS").unwrap_or_default();
        if matches!(shared.to_ascii_lowercase().as_str(), "0" | "no" | "off") {
            return Some(1);
        }
        Some(SHARING)
    }
}
