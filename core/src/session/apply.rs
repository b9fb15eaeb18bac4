//! Making repairs.

use crate::model::repair::Repair;
use crate::model::text::quote;

/// Where repairs go. Each method says whether the change was made.
pub trait Target {
    /// Sets a variable of the job's.
    fn set_variable(&mut self, name: &str, value: &str) -> bool;

    /// Removes one.
    fn unset_variable(&mut self, name: &str) -> bool;

    /// Replaces a word of the command. Only what executes it can.
    fn set_argument(&mut self, _index: usize, _value: &str) -> bool {
        false
    }

    /// Changes a node's address. Only srun can.
    fn set_node_address(&mut self, _node: &str, _address: &str) -> bool {
        false
    }

    /// Makes the changes in order, and logs any that fails. Limits are set on this process.
    fn apply(&mut self, repairs: &[Repair]) {
        for repair in repairs {
            let is_made = match repair {
                Repair::SetVariable { name, value } => self.set_variable(name, value),
                Repair::UnsetVariable { name } => self.unset_variable(name),
                Repair::SetSoftLimit { resource, value } => resource.set_soft_limit(*value).is_ok(),
                Repair::SetArgument { index, value } => self.set_argument(*index, value),
                Repair::SetNodeAddress { node, address } => self.set_node_address(node, address),
            };
            if !is_made {
                log::warn!(
                    "could not make this repair: {}",
                    quote(format!("{repair:?}"))
                );
            }
        }
    }
}
