mod alone;
mod faults;
mod members;
mod orders;
mod readers;
mod set;
mod site;
