mod arithmetic;
mod collation;
mod keys;
mod samples;
mod validation;
