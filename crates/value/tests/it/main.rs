mod arithmetic;
mod keys;
mod samples;
mod validation;
