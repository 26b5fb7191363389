mod alone;
mod faults;
mod members;
mod readers;
mod set;
mod site;
