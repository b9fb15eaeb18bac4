//! What `make test` tries on this machine's Slurm.

mod addresses;
mod commands;
mod contract;
mod doctor;
mod failures;
mod healthy;
mod inherited;
mod launchers;
mod limits;
mod networks;
mod options;
mod shm;
mod stuck;
mod sweep;
mod wrapper;
