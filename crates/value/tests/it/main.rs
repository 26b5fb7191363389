mod arithmetic;
mod collation;
mod keys;
mod layout;
mod samples;
mod validation;
