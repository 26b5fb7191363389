//! `hostInfo`. What the system does not tell is left out.

use std::time::SystemTime;

use rustix::process::{Resource, getrlimit};
use skink_value::{Doc, DocBuf, DocWriter, Result, doc};

use crate::reply::count;
use crate::reports::{date, host};
use crate::request::Call;
use crate::{config, machine};

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let kernel = rustix::system::uname();
    let memory = machine::mebibytes("/proc/meminfo", "MemTotal");
    let system = doc! {
        "currentTime": date(SystemTime::now()),
        "hostname": host(call),
        "cpuAddrSize": usize::BITS as i32,
        "memSizeMB": memory.map(count),
        "memLimitMB": memory.map(|_| count(config::available_memory() >> 20)),
        "numCores": machine::cores().map(count),
        "numCoresAvailableToProcess": std::thread::available_parallelism().ok().map(|cores| count(cores.get())),
        "cpuArch": &*kernel.machine().to_string_lossy(),
    };
    let os = doc! {
        "type": &*kernel.sysname().to_string_lossy(),
        "name": machine::fact("/etc/os-release", "NAME"),
        "version": machine::fact("/etc/os-release", "VERSION_ID"),
    };
    let extra = doc! {
        "kernelVersion": &*kernel.release().to_string_lossy(),
        "cpuString": machine::fact("/proc/cpuinfo", "model name"),
        "cpuFrequencyMHz": machine::fact("/proc/cpuinfo", "cpu MHz"),
        "maxOpenFiles": getrlimit(Resource::Nofile).current.map(count),
    };
    let known = |facts: &Doc| facts.iter().filter(|fact| !fact.value().is_nullish()).collect::<DocBuf>();
    reply.push("system", known(&system)).push("os", known(&os)).push("extra", known(&extra));
    Ok(())
}
